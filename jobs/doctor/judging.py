"""From what a node has to what that means for a job."""

import math
from collections.abc import Iterator, Mapping, Sequence

from jobs.doctor.findings import Finding
from mmsi.corpus.problems import listing
from mmsi.settings import Settings, loading
from mmsi.stages import registry
from mmsi.stages.pools import Node, Pool
from operators.doctor.machine import SOURCE, Gpu
from operators.doctor.trial import Trial

_PICKLED = ("python", SOURCE, "ray", "pydantic", "numpy", "pyarrow")  # Their objects pass between nodes.
_TIGHT = 0.8  # A full batch takes more than the one sample that was measured.


def why_a_gpu(profile: str, settings: Settings, stages: Sequence[str]) -> str | None:
    """What asks for one, if anything does."""
    if settings.cluster.gpus == 0:
        return None
    sizes = {f"{name}.gpus": getattr(settings, name).gpus for name in ("cluster", *stages)}
    if asked := [f"{key}={size:g}" for key, size in sizes.items() if size]:
        return asked[0]
    paper = loading.load("paper")
    for stage in stages:
        if sizes[f"{stage}.gpus"] is None and registry.get(stage).resources_for(settings, ()).whole_gpu:
            large = getattr(paper, stage).checkpoints().items() if hasattr(paper, stage) else set()
            if profile == "paper" or large & getattr(settings, stage).checkpoints().items():
                return f"the {stage} stage of the paper profile"
    return None


def of_versions(driver: Mapping[str, str], node: Mapping[str, str]) -> Finding:
    """A package that the node lacks shows when a stage needs it."""
    shared = sorted(driver.keys() & node.keys(), key=lambda name: (name not in _PICKLED, name))
    if not (different := [name for name in shared if driver[name] != node[name]]):
        return Finding("packages", "ok", f"the source and {len(shared) - 1} versions are the driver's")
    told = listing([f"{name} {node[name]} (driver: {driver[name]})" for name in different])
    remedy = "Give every node the same image, or install the same source with -c constraints.txt."
    return Finding("packages", "error" if different[0] in _PICKLED else "warning", f"{told}. {remedy}")


def of_gpu(gpu: Gpu | None, node: Node, settings: Settings) -> Finding:
    if gpu is None:
        return Finding("gpu", "ok", "none")
    if gpu.problem and node.gpus and not settings.cluster.pretend_gpus:
        return Finding("gpu", "error", f"Ray lists a GPU here, but {gpu.problem}")
    if gpu.problem:
        return Finding("gpu", "warning", f"no GPU can be used, since {gpu.problem}")
    if not node.gpus:
        return Finding("gpu", "warning", f"{gpu.description} is unknown to Ray. Start this node with --num-gpus.")
    return Finding("gpu", "ok", gpu.description)


def of_trial(stage: str, trial: Trial) -> Iterator[Finding]:
    batch = trial.batch
    if batch.refusal:
        yield Finding(stage, "error", batch.refusal)
    elif failure := next((result.failure for result in batch.results if result.failure), None):
        remedy = "To debug it, run `mmsi eval --executor local` there with the same settings."
        yield Finding(stage, "error", f"it loads, but fails on the demo's clip: {failure.reason.rstrip('.')}. {remedy}")
    else:
        timing = batch.timings[-1]
        device = f" on {timing.details['device']}" if "device" in timing.details else ""
        memory = f"{trial.memory_gib:.1f} GiB" + (f" and {trial.gpu_gib:.1f} GiB of the GPU" if trial.gpu_gib else "")
        took = f"loaded in {timing.load_seconds:.0f} s, one sample in {timing.seconds:.1f} s"
        yield Finding(stage, "ok", f"{took}{device}, with {memory}")
        yield from (Finding(stage, "warning", warning) for warning in timing.details.get("warnings", ()))


def of_memory(
    trials: Mapping[Pool, Trial], node: Node, whole: Node, memory_gib: float, gpu: Gpu | None
) -> Iterator[Finding]:
    """A node is taken to hold its share of each pool: by GPUs, or else by CPUs. `whole` is the cluster."""

    def actors_here(pool: Pool) -> int:
        share = node.gpus / whole.gpus if pool.gpus else node.cpus / whole.cpus
        return math.ceil(pool.actors * min(1, share))

    needs = {f"{actors_here(pool)} {pool.stage}": actors_here(pool) * t.memory_gib for pool, t in trials.items()}
    yield _against("memory", needs, memory_gib, "Lower the stages' `actors`, or use nodes with more memory.")
    if gpu and gpu.memory_gib:
        cards = [{pool.stage: trial.gpu_gib} for pool, trial in trials.items() if pool.gpus >= 1]
        cards.append({pool.stage: trial.gpu_gib for pool, trial in trials.items() if 0 < pool.gpus < 1})
        remedy = "Choose a smaller model, or keep a stage on the CPU by setting its `gpus` to 0."
        yield _against("gpu memory", max(cards, key=lambda card: sum(card.values())), gpu.memory_gib, remedy)


def _against(check: str, needs: Mapping[str, float], there: float, remedy: str) -> Finding:
    total = sum(needs.values())
    told = f"{', '.join(needs) or 'the pools'} take {total:.1f} of {there:.1f} GiB on one sample"
    if total <= _TIGHT * there:
        return Finding(check, "ok", told)
    return Finding(check, "error" if total > there else "warning", f"{told}, and full batches take more. {remedy}")
