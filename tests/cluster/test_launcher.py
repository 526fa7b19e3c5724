from pathlib import Path

import pytest
import yaml

FILE = Path(__file__).parents[2] / "cluster" / "aws.yaml"


@pytest.mark.slow
def test_the_launcher_file_fits_rays_schema_and_installs_no_other_ray():
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(yaml.safe_load(FILE.read_text()))
    validate_config(config)
    assert not any("ray" in command for command in config["head_setup_commands"] + config["worker_setup_commands"])


def test_the_example_command_gives_the_size_that_the_cluster_may_reach():
    config = yaml.safe_load(FILE.read_text())
    workers = [node for name, node in config["available_node_types"].items() if name != config["head_node_type"]]
    cpus, gpus = (
        sum(node["resources"].get(key, 0) * node["max_workers"] for node in workers) for key in ("CPU", "GPU")
    )
    assert f"--set cluster.gpus={gpus} --set cluster.cpus={cpus}'" in FILE.read_text()
    assert config["max_workers"] == sum(node["max_workers"] for node in workers)


def test_no_node_gets_rays_default_image_and_containers_are_shown_the_gpus():
    config = yaml.safe_load(FILE.read_text())
    assert all(node["node_config"]["ImageId"].startswith("ami-") for node in config["available_node_types"].values())
    assert "--env NVIDIA_VISIBLE_DEVICES=all" in config["docker"]["run_options"]
