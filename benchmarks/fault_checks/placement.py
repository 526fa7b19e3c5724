"""The `paper` profile, on small random checkpoints, across a CPU node and a node with logical GPUs."""

from pathlib import Path
from typing import Any

from tests.support import tiny_people, tiny_reasoning, tiny_speech
from tests.support.ray_cluster import RayCluster, ray_cluster
from tests.support.runs import DEMO, run_command, stored_json


def check(folder: Path) -> dict[str, Any]:
    with ray_cluster(cpus=2) as cluster:
        return check_on(cluster, folder)


def check_on(cluster: RayCluster, folder: Path) -> dict[str, Any]:
    """`cluster` has one node, with two CPUs. The run is left in `folder / "run"`."""
    settings: dict[str, object] = {"allow_random_weights": True, "cluster.pretend_gpus": True}
    for builder in (tiny_speech, tiny_people, tiny_reasoning):
        settings |= builder.paper_overrides(folder)
    # The speaker pool wants more CPUs than the GPU node has, and every other pool a GPU.
    settings |= {"speaker.gpus": 0, "speaker.cpus": 2}
    gpu_node = cluster.add_node(num_cpus=1, num_gpus=2)
    try:
        settings |= {f"{stage}.cpus": 0 for stage in ("asr", "people", "reasoning")}
        options = [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
        done = run_command(DEMO, "--output", folder / "run", *options)
    finally:
        cluster.remove_node(gpu_node)
    print(done.stderr + done.stdout)
    if done.returncode:
        return {"passed": False}
    stages = stored_json(folder / "run")["stages"]
    where = {
        stage: sorted(
            "gpu" if gpu_node.node_id.startswith(node) else "cpu" for node in stages[stage]["batches_by_node"]
        )
        for stage in ("asr", "speaker", "people", "reasoning")
    }
    return {"nodes": where, "passed": where == dict.fromkeys(where, ["gpu"]) | {"speaker": ["cpu"]}}  # noqa: RUF024
