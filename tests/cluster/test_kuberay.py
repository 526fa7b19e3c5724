import math
import pkgutil
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from jobs import compare_runs
from mmsi.settings import loading
from mmsi.stages.pools import Node, plan_pools
from operators.serving.sizes import sizes_of

FOLDER = Path(__file__).parents[2] / "cluster" / "kuberay"
KUBERNETES = "1.34"


def documents(name):
    return list(yaml.safe_load_all((FOLDER / name).read_text()))


def ray_clusters():
    job, service = (documents(name)[0]["spec"] for name in ("rayjob.yaml", "rayservice.yaml"))
    return {"job": job["rayClusterSpec"], "service": service["rayClusterConfig"]}


def ray_pods():
    groups = [group for each in ray_clusters().values() for group in (each["headGroupSpec"], *each["workerGroupSpecs"])]
    return [{"apiVersion": "v1", "kind": "Pod", **group["template"]} for group in groups]


def submitter_pod():
    return {"apiVersion": "v1", "kind": "Pod", **documents("rayjob.yaml")[0]["spec"]["submitterPodTemplate"]}


def scheduled_pods():
    jobs = [each["spec"]["jobTemplate"] for each in documents("nightly.yaml") if each["kind"] == "CronJob"]
    return [job["spec"]["template"] for job in jobs]


def node_types(cluster):
    from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr

    # The autoscaler checks what it derives against its own schema.
    config = _derive_autoscaling_config_from_ray_cr(
        {"metadata": {"name": "omni-mmsi", "namespace": "default"}, "spec": ray_clusters()[cluster]}
    )
    return list(config["available_node_types"].values())


def kustomized(folder):
    if not shutil.which("kubectl"):
        pytest.skip("kubectl is not installed")
    built = subprocess.run(["kubectl", "kustomize", folder], capture_output=True, text=True, check=True)
    return {(item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(built.stdout)}


@pytest.mark.slow
def test_the_resources_and_rays_pods_fit_kubernetes_schemas():
    validator = pytest.importorskip("kubernetes_validate")
    for resource in [*documents("models.yaml"), *documents("nightly.yaml"), *ray_pods(), submitter_pod()]:
        validator.validate({"metadata": {"name": "ray"}} | resource, KUBERNETES, strict=True)
    misspelt = documents("nightly.yaml")[-1]
    misspelt["spec"]["timezone"] = "Etc/UTC"
    with pytest.raises(validator.ValidationError):
        validator.validate(misspelt, KUBERNETES, strict=True)


@pytest.mark.slow
def test_the_job_is_told_the_size_that_rays_autoscaler_may_reach():
    groups = node_types("job")
    entrypoint = documents("rayjob.yaml")[0]["spec"]["entrypoint"]
    for resource, setting in (("CPU", "cpus"), ("GPU", "gpus")):
        most = sum(group["resources"].get(resource, 0) * group["max_workers"] for group in groups)
        assert re.search(rf"--set cluster\.{setting}={most}\b", entrypoint)


@pytest.mark.slow
def test_the_services_replicas_fit_its_smallest_and_its_largest_cluster():
    pytest.importorskip("python_multipart", reason="the `serve` extra is not installed")
    from ray.serve.schema import ServeDeploySchema

    from jobs.serving.ray_service import Arguments, build
    from operators.execution.ray_serve import PACKED

    spec = documents("rayservice.yaml")[0]["spec"]
    [application] = ServeDeploySchema.model_validate(yaml.safe_load(spec["serveConfigV2"])).applications
    assert pkgutil.resolve_name(application.import_path) is build
    settings = loading.load("paper", Arguments(**application.args).set)
    smallest, largest = (
        [
            Node(group["resources"].get("CPU", 0), group["resources"].get("GPU", 0))
            for group in node_types("service")
            for _ in range(group[count])
        ]
        for count in ("min_workers", "max_workers")
    )
    assert settings.cluster.cpus == sum(node.cpus for node in largest)
    plan = plan_pools(smallest, ("asr", "speaker", "people", "reasoning"), settings, settings.serve.max_requests)
    sizes = sizes_of(plan, settings, {})
    assert math.ceil(sum(size.fewest * size.gpus for size in sizes)) == sum(node.gpus for node in smallest)
    assert math.ceil(sum(size.most * size.gpus for size in sizes)) == sum(node.gpus for node in largest)
    head = spec["rayClusterConfig"]["headGroupSpec"]["template"]["spec"]["containers"][0]
    assert {"MMSI_TOKEN", *PACKED} <= {variable["name"] for variable in head["env"]}


def test_every_pod_meets_the_restricted_security_standard():
    fetch = documents("models.yaml")[1]["spec"]["template"]
    for pod in (each["spec"] for each in (*ray_pods(), submitter_pod(), *scheduled_pods(), fetch)):
        own = pod["securityContext"]
        assert (own["runAsNonRoot"], own["seccompProfile"]) == (True, {"type": "RuntimeDefault"})
        for own in (each["securityContext"] for each in (*pod.get("initContainers", ()), *pod["containers"])):
            assert (own["allowPrivilegeEscalation"], own["capabilities"]) == (False, {"drop": ["ALL"]})


def test_the_night_ends_with_the_gate_and_its_absence_is_noticed_apart():
    literals = documents("kustomization.yaml")[0]["configMapGenerator"][0]["literals"]
    variables = dict(each.split("=") for each in literals)
    assert variables["MMSI_OUTPUT"] == variables["MMSI_RUNS"] + "/{date}"

    def parsed(pod):
        [step] = pod["spec"]["containers"]
        words = [re.sub(r"\$\((\w+)\)", lambda name: variables[name[1]], w) for w in step["command"] + step["args"]]
        assert words[:2] == ["mmsi", "compare"]
        return compare_runs.parse(words[2:])

    gate, age = map(parsed, scheduled_pods())
    assert (gate.old, gate.baseline, gate.min_accuracy) == (variables["MMSI_RUNS"], variables["MMSI_BASELINE"], 30)
    assert gate.max_age.days == age.max_age.days == 2


def test_the_cluster_names_the_ray_version_that_the_project_needs():
    from importlib.metadata import version

    for cluster in ray_clusters().values():
        assert cluster["rayVersion"].split(".")[:2] == version("ray").split(".")[:2]


def test_models_are_fetched_by_the_same_image_into_the_volume_that_ray_mounts():
    claim, job = documents("models.yaml")
    fetch = job["spec"]["template"]["spec"]
    assert fetch["volumes"][0]["persistentVolumeClaim"]["claimName"] == claim["metadata"]["name"]
    for pod in ray_pods():
        assert pod["spec"]["volumes"] == fetch["volumes"]
        for key in ("image", "envFrom", "volumeMounts"):
            assert pod["spec"]["containers"][0][key] == fetch["containers"][0][key]


@pytest.mark.slow
def test_the_schedule_starts_the_one_job_that_its_role_allows(tmp_path):
    installed = kustomized(FOLDER)
    for name, content in installed["ConfigMap", "omni-mmsi-nightly"]["data"].items():
        (tmp_path / name).write_text(content)
    [((kind, name), job)] = kustomized(tmp_path).items()
    by_hand = documents("rayjob.yaml")[0]
    assert (kind, job["spec"]) == ("RayJob", by_hand["spec"])
    assert name != by_hand["metadata"]["name"]
    assert [rule["resourceNames"] for rule in installed["Role", name]["rules"]] == [[name]]
    pod = installed["CronJob", name]["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    arguments = [argument for step in pod["initContainers"] + pod["containers"] for argument in step["args"]]
    assert {argument for argument in arguments if argument.startswith("rayjob/")} == {f"rayjob/{name}"}
