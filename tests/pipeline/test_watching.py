"""Filled batches, progress, the wait for resources, Prometheus's figures and a head that is gone."""

import json
import os
import re
import socket
import time
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest
import requests

from jobs.runner import console
from mmsi.errors import Stopped
from mmsi.settings import loading
from mmsi.stages.pools import Node
from operators.execution import ray_executor
from operators.execution.activity import Activity, Report, StageActivity, in_words
from operators.execution.local import LocalExecutor
from operators.execution.pipeline import Pipeline
from operators.execution.ray_cluster import Cluster, _local_environment
from operators.execution.ray_executor import RayExecutor
from tests.support.ray_cluster import free_port
from tests.support.runs import ROOT
from tests.support.timed import TimedPass

UNEVEN = [5, 11, 3, 9, 7, 13, 2]


def test_in_one_process_batches_are_filled_across_chunks():
    work = TimedPass(
        LocalExecutor(), {"asr": 0, "reasoning": 0}, UNEVEN, {"reasoning.batch_size": 16, "reasoning.gpus": 0}
    )
    work.run()
    assert Counter(work.answers.values()) == {"16": 48, "2": 2}


def test_on_ray_batches_are_filled_and_prometheus_gets_all_that_the_dashboard_asks(cluster):
    import ray

    work = TimedPass(cluster, {"asr": 0.001, "reasoning": 0.001}, UNEVEN, {"reasoning.batch_size": 16})
    work.run()
    assert Counter(work.answers.values()) == {"16": 48, "2": 2}

    panels = json.loads((ROOT / "cluster" / "grafana.json").read_text())["panels"]
    asked = {name for panel in panels for each in panel["targets"] for name in re.findall(r"ray_\w+", each["expr"])}
    asked.remove("ray_mmsi_samples_failed_total")
    [port] = [node["MetricsExportPort"] for node in ray.nodes() if node["Alive"]]
    token = {"Authorization": f"Bearer {os.environ['RAY_AUTH_TOKEN']}"}
    deadline, page = time.monotonic() + 60, ""
    while missing := asked - set(re.findall(r"(?m)^(ray_mmsi\w+)", page)):
        assert time.monotonic() < deadline, missing
        time.sleep(0.5)
        page = requests.get(f"http://127.0.0.1:{port}/metrics", headers=token, timeout=60).text
    assert re.search(r'ray_mmsi_stage_seconds_total\{.*stage="asr"', page)


@pytest.mark.parametrize("shared", [False, True])
def test_a_pool_without_its_resources_says_so_and_gives_up_at_the_limit(cluster, shared):
    declared = {"cluster.gpus": 2, "cluster.max_wait": 2}
    work = TimedPass(cluster, {"asr": 0, "speaker": 0, "reasoning": 0} if shared else {"reasoning": 0}, [1], declared)
    told = r"2 s \(cluster.max_wait\), waiting for .*1 of 1 reasoning actors .* 1 GPU each.* 0 of 0 GPUs are free"
    with pytest.raises(Stopped, match=told):
        work.run()


def test_a_pass_goes_on_with_better_pools_and_repeats_no_sample(capsys):
    class Restless(LocalExecutor):
        def better_plan(self, pipeline, samples):
            asked.append(samples)
            return replace(pipeline.plan, pools=tuple(replace(p, actors=p.actors + 1) for p in pipeline.plan.pools))

    asked = []
    work = TimedPass(Restless(), {"reasoning": 0}, [1] * 5, {"reasoning.batch_size": 1})
    assert work.run()
    assert (asked, len(work.answers), work.writer.note.call_count) == ([4, 3], 5, 5)
    assert "sized anew from the stages' times: reasoning 3 x" in capsys.readouterr().err


def test_ray_proposes_pools_once_all_have_loaded_and_every_stage_is_timed(monkeypatch):
    executor, settings = RayExecutor(), loading.load("portable")
    monkeypatch.setattr(executor, "nodes", lambda: [Node(64, 8)])
    monkeypatch.setattr(ray_executor, "_LOOK_SECONDS", 0)
    pipeline = Pipeline(settings, executor.plan(["asr", "speaker", "reasoning"], settings, 1000))

    def proposed(loaded, batches):
        seconds = {"asr": 3.1, "speaker": 0.1, "reasoning": 1.05}
        stages = [
            StageActivity(name, warm_batches=batches, warm_samples=1, warm_seconds=s) for name, s in seconds.items()
        ]
        executor._pools = SimpleNamespace(watch=SimpleNamespace(whole_since=loaded, stages=stages))
        return (plan := executor.better_plan(pipeline, 1000)) and [pool.actors for pool in plan.pools]

    assert [proposed(None, 3), proposed(60, 2), proposed(60, 3), proposed(3600, 3)] == [None, None, [6, 6, 2], None]


def test_workers_on_a_lost_node_are_missed_and_a_first_batch_is_not_timed():
    activity = Activity()
    activity.begin(["asr", "reasoning"], 10, ())
    for report in (Report("asr", "a", "n1", "idle", 4, 9.0), Report("asr", "a", "n1", "working", 2, 1.0)):
        activity.note(report)
    activity.note(Report("reasoning", "b", "n2", "loading"))
    asr, reasoning = activity.stages()
    assert (asr.queued, reasoning.queued, asr.warm_seconds / asr.warm_samples) == (4, 6, 0.5)
    assert in_words([asr, reasoning]) == "running asr (4); loading reasoning"
    assert activity.stages(lost_nodes=["n2"]) == [asr, replace(reasoning, loading=0)]


def test_a_log_names_the_stage_and_the_time_left(capsys, monkeypatch):
    monkeypatch.setattr(console, "_LOOK_SECONDS", 0.02)
    monkeypatch.setattr(console, "_LOG_EVERY_SECONDS", 0)
    monkeypatch.setattr(console, "_LOG_NEWS_SECONDS", 0)
    TimedPass(LocalExecutor(), {"asr": 0.2, "reasoning": 0.2}, [1, 1], {"reasoning.batch_size": 1}).run()
    log = capsys.readouterr().err
    assert re.search(r"0/2 samples .* running asr\n", log)
    assert re.search(r"1/2 samples .* \d\d:\d\d left.* running reasoning", log)


def test_local_workers_run_at_the_usual_priority(monkeypatch):
    monkeypatch.delenv("RAY_worker_niceness")
    assert _local_environment()["RAY_worker_niceness"] == "0"


def test_an_address_file_counts_only_while_its_head_answers(tmp_path, monkeypatch):
    monkeypatch.setattr("operators.execution.ray_cluster._is_initialised", lambda: False)
    monkeypatch.delenv("RAY_ADDRESS")
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    (tmp_path / "ray").mkdir()
    with socket.create_server(("127.0.0.1", port := free_port())):
        (tmp_path / "ray" / "ray_current_cluster").write_text(f"127.0.0.1:{port}")
        assert Cluster().is_running()
    assert not Cluster().is_running()
