import json
from pathlib import Path

import pytest

from jobs.doctor import judging
from jobs.run_doctor import main
from mmsi.settings import loading
from mmsi.stages.builtin import BUILT_IN
from mmsi.stages.pools import Node, plan_pools
from operators.doctor.machine import SOURCE, Gpu
from operators.doctor.trial import Trial
from operators.execution.batch import Batch
from operators.execution.local import LocalExecutor
from tests.support.stages import replace_operator


@pytest.fixture
def doctor(capsys, monkeypatch, tmp_path):
    """With operators that load nothing, and a folder for every model."""
    (tmp_path / "config.json").write_text("{}")
    settings = loading.load("paper")
    models = [f"--set={key}={tmp_path}" for name in BUILT_IN for key in getattr(settings, name).checkpoints()]
    for name in BUILT_IN:
        replace_operator(
            monkeypatch, name, "tests.support.faulty:" + ("RecordingReason" if name == "reasoning" else "FaultyChunks")
        )
    monkeypatch.setattr(LocalExecutor, "has_gpu", lambda _: False)

    def run(*arguments, executor="local"):
        code = main([*models, *map(str, arguments), "--executor", executor, "--json"])
        found = json.loads(capsys.readouterr().out)
        assert found["ok"] == (code == 0)
        return code, found["findings"]

    return run


def errors(findings):
    return {each["check"]: each["message"] for each in findings if each["status"] == "error"}


@pytest.mark.slow
def test_a_sound_machine_passes_every_stage_and_is_left_as_it_was(doctor, tmp_path):
    code, findings = doctor(Path(judging.__file__).parents[2] / "mmsi" / "demo", "--output", tmp_path / "new" / "run")
    assert (code, errors(findings)) == (0, {})
    assert {"corpus", "output", "packages", "storage", "decode", "asr", "reasoning", "memory"} <= {
        each["check"] for each in findings if each["status"] == "ok"
    }
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("asked", ["--profile=paper", "--set=reasoning.gpus=1", "--set=cluster.gpus=8"])
def test_a_gpu_that_is_wanted_and_missing_is_named(doctor, asked):
    code, findings = doctor(asked)
    assert (code, list(errors(findings))) == (2, ["gpu"])
    assert "wants a GPU" in errors(findings)["gpu"]


def test_a_missing_model_an_unwritable_output_and_a_missing_corpus_are_told_at_once(doctor, tmp_path):
    code, findings = doctor(tmp_path / "nowhere", "--set=asr.model=/no/such", "--output", tmp_path / "config.json/run")
    told = errors(findings)
    assert (code, list(told)) == (2, ["corpus", "output", "models"])
    assert "cannot write to" in told["output"] and "--set asr.model=" in told["models"]


def test_a_bad_setting_is_a_finding_too(doctor):
    code, findings = doctor("--set=asr.modle=x")
    assert (code, "Did you mean asr.model?" in errors(findings)["setup"]) == (2, True)


@pytest.mark.slow
def test_a_stage_that_does_not_load_is_named(doctor, monkeypatch):
    replace_operator(monkeypatch, "asr", "tests.support.faulty:Unloadable")
    code, findings = doctor()
    assert (code, errors(findings)) == (2, {"asr": "cannot load the-model: get it from the-hub"})


def test_each_kind_of_node_is_visited_and_a_gpu_that_ray_only_lists_is_found(ray_head, cluster, doctor, tmp_path):
    node = ray_head.add_node(num_cpus=1, num_gpus=1)
    try:
        code, findings = doctor("--output", tmp_path / "run", executor="ray")
    finally:
        ray_head.remove_node(node)
    visited = [each["node"] for each in findings if (each["check"], each["status"]) == ("storage", "ok")]
    [error] = [each for each in findings if each["status"] == "error"]
    assert (code, len(set(visited)), error["check"]) == (2, 2, "gpu")
    assert node.node_id[:8] in error["node"] and "Ray lists a GPU here, but" in error["message"]


def test_versions_are_held_to_the_drivers():
    driver = {"torch": "2.14", "numpy": "2.4", SOURCE: "abc", "pytest": "9"}
    changes = ({}, {"torch": "2.9"}, {"numpy": "1.26", "torch": "2.9"}, {SOURCE: "def"})
    found = [judging.of_versions(driver, driver | change) for change in changes]
    assert [each.status for each in found] == ["ok", "warning", "error", "error"]
    assert "torch 2.9 (driver: 2.14)" in found[1].message


@pytest.mark.parametrize(
    ("gpus", "memory", "card", "statuses"),
    [(1, 64, 24, ["ok", "error"]), (4, 64, 24, ["ok", "warning"]), (4, 16, 48, ["error", "ok"])],
)
def test_memory_is_held_against_the_pools_of_a_node(gpus, memory, card, statuses):
    node = Node(32, gpus)
    plan = plan_pools([node], ["asr", "people", "reasoning"], loading.load("paper"), 1000)
    trials = {pool: Trial(Batch(()), 4, 20 if pool.stage == "reasoning" else 4) for pool in plan.pools}
    found = judging.of_memory(trials, node, node, memory, Gpu(memory_gib=card))
    assert [each.status for each in found] == statuses
