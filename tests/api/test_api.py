import json
import os
import subprocess
import sys

import pytest

import mmsi
from tests.support.runs import ROOT, spoken_sample, write_corpus

BY_RULES = {"executor": "local", "cues": "gold", "reasoner": "turn-taking"}
QUIET = {"report": {"samples": 0}, "metrics.sentence_model": None}


@pytest.fixture
def corpus(tmp_path):
    write_corpus(tmp_path / "corpus", [spoken_sample(n, split="test" if n else "train") for n in range(4)])
    return tmp_path / "corpus"


def python(*arguments, cwd=ROOT, path=()):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [*path, ROOT]))}
    return subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=cwd, env=environment, capture_output=True, text=True
    )


def test_an_evaluation_returns_a_run_that_opens_again(corpus, tmp_path):
    run = mmsi.evaluate(corpus, output=tmp_path / "run", split="test", limit=2, settings=QUIET, **BY_RULES)
    assert (run.status, run.metrics["accuracy"]["sti"], run.counts["answered"]) == ("complete", 100, 2)
    assert mmsi.open_run(tmp_path / "run").table("answers")["sample_id"].to_pylist() == ["s1", "s2"]
    assert run.table("failures").column_names == ["sample_id", "stage", "reason"]
    with pytest.raises(mmsi.Refusal, match=r"no table 'answer'\. Its tables: answers"):
        run.table("answer")


def test_an_unfinished_run_gives_no_figures(corpus, tmp_path):
    mmsi.evaluate(corpus, tmp_path / "run", settings=QUIET, **BY_RULES)
    record = tmp_path / "run" / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"status": "running"}))
    with pytest.raises(mmsi.Refusal, match="has not finished"):
        mmsi.open_run(tmp_path / "run").table("answers")


@pytest.mark.parametrize(
    ("keywords", "error", "told"),
    [
        ({"limit": 0}, mmsi.Refusal, "above zero"),
        ({"executor": "spark"}, mmsi.Refusal, "Choose ray or local"),
        ({"max_failures": "few"}, mmsi.Refusal, "neither a count"),
        ({"settings": {"asr": {"modle": "x"}}}, mmsi.Refusal, "Did you mean asr.model"),
        ({"stages": "nosuch"}, mmsi.Refusal, "--stage nosuch: no installed package"),
        ({"limt": 1}, TypeError, "limt"),
    ],
)
def test_a_wrong_keyword_raises(corpus, tmp_path, keywords, error, told):
    with pytest.raises(error, match=told):
        mmsi.evaluate(corpus, output=tmp_path / "run", **BY_RULES | keywords)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("keywords", [{"tasks": ["stl"]}, {"min_confidence": 70}, {"videos": []}])
def test_a_wrong_keyword_of_label_raises(tmp_path, keywords):
    with pytest.raises(mmsi.Refusal, match=next(iter(keywords))):
        mmsi.label(**{"videos": tmp_path, "output": tmp_path / "run"} | keywords)


def test_too_many_failures_raise_with_the_run(tmp_path):
    (tmp_path / "broken.mp4").write_text("<html>Sign in</html>")
    asked = {"executor": "local", "tasks": "dense_captioning", "reasoner": "openai", "profile": "portable"}
    asked["settings"] = QUIET | {"reasoning.url": "http://127.0.0.1:1/v1"}
    with pytest.raises(mmsi.TooManyFailures, match=r"broken\.mp4") as raised:
        mmsi.label(tmp_path / "broken.mp4", output=tmp_path / "run", **asked)
    assert raised.value.run.table("recordings").num_rows == 1
    assert mmsi.label(tmp_path / "broken.mp4", tmp_path / "run", max_failures=1, **asked).counts["failed"] == 1


def test_importing_it_imports_no_heavy_library():
    done = python("-c", "import mmsi, sys; print({'ray', 'torch', 'pyarrow', 'jobs'} & sys.modules.keys())")
    assert done.stdout == "set()\n"


@pytest.mark.slow
def test_the_example_runs_where_ray_is_not_installed(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['ray'] = None")
    done = python(ROOT / "examples" / "evaluate_demo.py", tmp_path / "run", path=[tmp_path])
    assert "werewolf-1: Player2 means Player1" in done.stdout, done.stderr
    refused = python("-m", "mmsi", "eval", "--cues", "gold", "--reasoner", "turn-taking", cwd=tmp_path, path=[tmp_path])
    assert (refused.returncode, "--executor local" in refused.stderr) == (2, True)


CALLER = """
import logging, os, signal, sys, mmsi
logging.basicConfig(filename=sys.argv[3], level=logging.INFO)
import ray, ray.data
def state():
    root, context = logging.getLogger(), ray.data.DataContext.get_current()
    loggers = [(each.level, list(each.handlers)) for each in (root, logging.getLogger("ray.data"))]
    return loggers, repr(context), dict(os.environ), signal.getsignal(signal.SIGINT), ray.is_initialized()
ray.init(log_to_driver=False)
ray.data.range(1).count()
before, job = state(), ray.get_runtime_context().get_job_id()
mmsi.evaluate(sys.argv[1], output=sys.argv[2], cues="gold", reasoner="turn-taking", profile="portable")
assert state() == before
assert ray.get_runtime_context().get_job_id() == job and ray.get(ray.put(1)) == 1
logging.info("still mine")
"""


def test_the_callers_ray_connection_context_and_logging_stay(ray_head, corpus, tmp_path):
    done = python("-c", CALLER, corpus, tmp_path / "run", tmp_path / "log")
    assert done.returncode == 0, done.stderr
    assert "still mine" in (tmp_path / "log").read_text()


SCRIPT = "import mmsi; {}; mmsi.evaluate(output='run', executor='local', cues='gold', reasoner='turn-taking')"


@pytest.mark.parametrize("theirs", ["jobs/__init__.py", "operators/__init__.py", "jobs.py"])
def test_a_users_package_of_our_name_is_named(tmp_path, theirs):
    (tmp_path / theirs).parent.mkdir(exist_ok=True)
    (tmp_path / theirs).touch()
    for arguments in (["-c", SCRIPT.format("pass")], ["-m", "mmsi", "eval"]):
        assert f"{theirs} hides a package of omni-mmsi" in python(*arguments, cwd=tmp_path).stderr


@pytest.mark.slow
def test_a_users_plain_folder_of_our_name_works_beside_ours(tmp_path):
    (tmp_path / "jobs").mkdir()
    (tmp_path / "jobs" / "nightly.py").touch()
    done = python("-c", SCRIPT.format("import jobs.nightly"), cwd=tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_the_command_works_on_ray_in_a_folder_with_packages_of_our_names(corpus, tmp_path):
    for name in ("jobs", "operators"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise SystemExit('the wrong package')")
    command = ["-P", "-m", "mmsi", "eval", corpus, "--cues", "gold", "--reasoner", "turn-taking", "--output", "run"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ADDRESS", "local")
        done = python(*command, cwd=tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_a_model_in_this_process_leaves_transformers_torch_and_the_environment_as_they_were(corpus, tmp_path):
    import torch
    from transformers import logging

    from tests.support.tiny_reasoning import build_qwen

    def state():
        return logging.get_verbosity(), torch.get_rng_state().tolist(), torch.get_num_threads(), dict(os.environ)

    model = {"reasoning.model": build_qwen(tmp_path / "qwen"), "allow_random_weights": True}
    logging.set_verbosity_warning()
    before = state()
    mmsi.evaluate(corpus, tmp_path / "run", executor="local", cues="gold", profile="portable", settings=QUIET | model)
    assert state() == before
