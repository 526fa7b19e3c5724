import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psutil
import pytest

from jobs.evaluation.evaluation import evaluate
from mmsi.errors import ModelError
from mmsi.run import ownership
from mmsi.run.failure_budget import FailureBudget
from tests.support.runs import (
    all_tables,
    by_rules,
    run_command,
    spoken_sample,
    start_command,
    stored_json,
    table,
    write_corpus,
)
from tests.support.stages import replace_operator

BY_RULES = ("--cues", "gold", "--reasoner", "turn-taking")


@pytest.fixture
def faulty(monkeypatch):
    replace_operator(monkeypatch, "reasoning", "tests.support.faulty:FaultyReason")


def corpus_of(folder, sample_ids):
    return write_corpus(folder / "corpus", [spoken_sample(number, name) for number, name in enumerate(sample_ids)])


def ids(run, name):
    return [row["sample_id"] for row in table(run, name)]


def wait_for(condition, process=None):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None, process.stderr.read()
        time.sleep(0.05)


def test_a_row_that_always_kills_its_actor_is_isolated(cluster, faulty, tmp_path):
    corpus = corpus_of(tmp_path, ["a", "b", "kill-actor", "c"])
    outcome = evaluate(by_rules(corpus, tmp_path / "run"), cluster)
    assert ids(tmp_path / "run", "answers") == ["a", "b", "c"]
    [failure] = table(tmp_path / "run", "failures")
    assert (failure["sample_id"], failure["stage"]) == ("kill-actor", "worker")
    assert outcome.metrics["accuracy"]["sti"] == 75
    assert outcome.too_many_failures


def test_failures_stay_until_they_are_retried(cluster, faulty, tmp_path, monkeypatch):
    once = f"kill-actor-once:{tmp_path / 'killed'}"
    corpus, run = corpus_of(tmp_path, ["a", once, "crash", "offline"]), tmp_path / "run"
    request = by_rules(corpus, run, overrides={"reasoning.batch_size": 1})
    evaluate(request, cluster)
    assert (ids(run, "answers"), ids(run, "failures")) == (["a", once], ["crash", "offline"])

    monkeypatch.undo()
    evaluate(request, cluster)
    assert ids(run, "failures") == ["crash"], "only a failure of the surroundings is tried again unasked"
    evaluate(by_rules(corpus, run, retry_failed=True), cluster)
    assert (len(ids(run, "answers")), ids(run, "failures")) == (4, [])


def test_a_run_that_clearly_fails_stops_early_and_can_resume(local, faulty, tmp_path, monkeypatch):
    corpus, run = corpus_of(tmp_path, [f"raise{number}" for number in range(600)]), tmp_path / "run"
    request = by_rules(corpus, run, overrides={"reasoning.batch_size": 8}, max_failures=FailureBudget.parse("20"))
    outcome = evaluate(request, local)
    assert (outcome.record.status, outcome.too_many_failures) == ("stopped", True)
    failed = len(ids(run, "failures"))
    assert 20 < failed == 600 - outcome.record.counts["not_run"] < 100

    retried = evaluate(replace(request, limit=failed, retry_failed=True), local)
    assert retried.record.status == "complete", "failures that are tried again all get their turn"

    monkeypatch.undo()
    assert evaluate(by_rules(corpus, run, retry_failed=True), local).record.counts["answered"] == 600


def test_a_model_that_cannot_load_is_refused_and_blocks_no_later_run(cluster, tmp_path, monkeypatch):
    corpus = corpus_of(tmp_path, ["a"])
    with monkeypatch.context() as patch, pytest.raises(ModelError, match="cannot load the-model"):
        replace_operator(patch, "reasoning", "tests.support.faulty:Unloadable")
        evaluate(by_rules(corpus, tmp_path / "run", overrides={"reasoning.nobody": True}), cluster)
    assert evaluate(by_rules(corpus, tmp_path / "run"), cluster).record.status == "complete"


def test_a_lost_node_loses_no_sample(ray_head, cluster, faulty, tmp_path):
    names = [f"slow{number}" for number in range(30)]
    marker = tmp_path / "under-way"
    names[8] = f"marks:{marker}"
    on_the_gpu_node = {"reasoning.gpus": 0.5, "reasoning.batch_size": 2}
    request = by_rules(corpus_of(tmp_path, names), tmp_path / "run", overrides=on_the_gpu_node)
    node = ray_head.add_node(num_cpus=1, num_gpus=1)
    with ThreadPoolExecutor(1) as background:
        job = background.submit(evaluate, request, cluster)
        wait_for(lambda: marker.exists() or job.done())
        ray_head.kill_node(node)
        node = ray_head.add_node(num_cpus=1, num_gpus=1)
    ray_head.remove_node(node)
    outcome = job.result()
    assert ids(tmp_path / "run", "answers") == names
    assert len(outcome.record.stages["reasoning"]["batches_by_node"]) == 2


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_resumable_run_and_no_process(tmp_path, number):
    corpus, run = corpus_of(tmp_path, [f"s{number}" for number in range(3000)]), tmp_path / "run"
    arguments = (corpus, "--output", run, *BY_RULES, "--set", "reasoning.batch_size=1")
    with start_command(*arguments, environment={"RAY_ADDRESS": "local"}) as job:
        wait_for(lambda: list(run.glob("_journal/*.gz")), job)
        started = psutil.Process(job.pid).children(recursive=True)
        listening = [port.laddr.ip for each in started for port in each.net_connections() if port.status == "LISTEN"]
        job.send_signal(number)
        _, errors = job.communicate(timeout=120)
    assert job.returncode == 128 + number
    assert "Traceback" not in errors
    assert stored_json(run)["status"] == "interrupted"
    assert listening and all(address.endswith("127.0.0.1") for address in listening)
    _, alive = psutil.wait_procs(started, timeout=30)
    assert [each.cmdline() for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.parametrize(("killed", "finishing"), [("ray", "local"), ("local", "ray")])
def test_a_driver_killed_under_one_executor_is_finished_by_the_other(ray_head, local, bucket, killed, finishing):
    corpus = write_corpus(
        f"{bucket}/corpus", [spoken_sample(number) for number in range(1000 if killed == "ray" else 5000)]
    )
    evaluate(by_rules(corpus, f"{bucket}/calm"), local)
    arguments = (corpus, "--output", f"{bucket}/killed", *BY_RULES)
    with start_command(*arguments, "--executor", killed, "--set", "reasoning.batch_size=1") as job:
        wait_for(lambda: ownership.journal_files(f"{bucket}/killed"), job)
        job.kill()
    assert stored_json(f"{bucket}/killed")["status"] == "running"
    resumed = run_command(*arguments, "--executor", finishing)
    assert resumed.returncode == 0, resumed.stderr
    assert "Resuming: " in resumed.stderr and "Answering: " in resumed.stderr
    assert all_tables(f"{bucket}/killed") == all_tables(f"{bucket}/calm")
