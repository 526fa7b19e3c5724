"""--track mlflow, against a real server on loopback."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec

import pytest
import requests

from jobs.evaluation.evaluation import evaluate
from jobs.runner.tracking import _parameters
from mmsi.errors import Refusal
from tests.support.ray_cluster import free_port
from tests.support.runs import by_rules, spoken_sample, write_corpus

QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "no_proxy": "127.0.0.1"}


@pytest.fixture
def tracked(tmp_path, monkeypatch):
    for name, value in QUIET.items():
        monkeypatch.setenv(name, value)
    corpus = write_corpus(tmp_path / "corpus", [spoken_sample(number) for number in range(4)])
    return by_rules(corpus, tmp_path / "run", track="mlflow", overrides={"metrics.sentence_model": None})


@pytest.fixture
def server(tracked, tmp_path):
    if not all(map(find_spec, ("mlflow", "alembic", "flask_cors"))):
        pytest.skip("MLflow's server is not installed")
    port = free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    command += [f"--backend-store-uri=sqlite:///{tmp_path}/mlflow.db", f"--artifacts-destination={tmp_path}/artifacts"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            deadline = time.monotonic() + 300
            while True:
                assert process.poll() is None and time.monotonic() < deadline
                with suppress(requests.ConnectionError):
                    if requests.get(f"http://127.0.0.1:{port}/health", timeout=60).ok:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.slow
def test_a_run_is_logged_once_through_an_outage_and_resumes(server, tracked, local, monkeypatch, capsys):
    from mlflow import MlflowClient

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    assert evaluate(replace(tracked, limit=2), local).record.status == "complete"
    assert "Warning: the run is stored, but MLflow did not take it" in capsys.readouterr().err

    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    evaluate(replace(tracked, limit=2), local)
    resumed = replace(tracked, overrides={**tracked.overrides, "reasoning.batch_size": 3})
    outcome, _ = evaluate(resumed, local), evaluate(resumed, local)
    said = capsys.readouterr()
    assert (said.out, said.err.count("Logged to MLflow")) == ("", 3)
    client = MlflowClient(server)
    [run] = client.search_runs([client.get_experiment_by_name("omni-mmsi").experiment_id])
    assert (run.info.status, run.data.params["reasoning.backend"]) == ("FINISHED", "turn-taking")
    assert run.data.metrics["accuracy.mean"] == outcome.metrics["accuracy"]["mean"]
    assert [each.value for each in client.get_metric_history(run.info.run_id, "counts.samples")] == [2, 4]
    assert {each.path for each in client.list_artifacts(run.info.run_id)} == {"run.json", "metrics.json", "report.html"}


def test_model_revisions_are_among_the_parameters():
    stored = {"settings": {"asr": {"model": "a/b"}}, "models": {"asr.model": {"name": "a/b", "revision": "abc"}}}
    assert _parameters(stored).items() >= {"asr.model": "a/b", "revision.asr.model": "abc"}.items()


def test_a_tracker_without_an_address_is_refused_before_any_work(tracked, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    with pytest.raises(Refusal, match="--track mlflow needs"):
        evaluate(tracked, executor=None)
    assert not os.path.exists(tracked.output)
