import datetime
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from jobs.evaluation.evaluation import evaluate
from mmsi.errors import Refusal
from operators.execution.ray_cluster import Cluster
from tests.support.runs import ROOT, by_rules, copy_demo, run_command, spoken_sample, stored_json, table, write_corpus

BY_RULES = ("--cues", "gold", "--reasoner", "turn-taking")


@pytest.mark.slow
def test_all_problems_are_reported_at_once_with_exit_2(tmp_path):
    samples = [spoken_sample(0), spoken_sample(0, task="stl"), spoken_sample(2, start=5, end=3, answer="Dee")]
    done = run_command(
        write_corpus(tmp_path / "c", samples), "--output", tmp_path / "run", *BY_RULES, "--set", "asr.modle=x"
    )
    assert done.returncode == 2
    for told in ("asr.modle. Did you mean asr.model?", "samples.jsonl, row 2", "samples.jsonl, row 3", "stl", "Dee"):
        assert told in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "run").exists()


def test_a_corpus_whose_recordings_are_mostly_missing_is_refused(tmp_path):
    samples, _ = copy_demo(tmp_path / "c")
    moved = [sample | {"video": f"elsewhere/{number}.mp4"} for number, sample in enumerate(samples[1:])]
    write_corpus(tmp_path / "c", [samples[0], *moved], references=())
    with pytest.raises(Refusal, match="2 of the 3 samples looked at are missing"):
        evaluate(by_rules(tmp_path / "c", tmp_path / "run", cues="tools"), executor=None)


def test_an_unknown_split_is_refused_with_the_known_ones(tmp_path):
    corpus = write_corpus(tmp_path / "c", [spoken_sample(0, split="train")])
    with pytest.raises(Refusal, match="Its splits: train"):
        evaluate(by_rules(corpus, tmp_path / "run", split="tset"), executor=None)


@pytest.mark.parametrize("option", ["profile", "cues", "output", "corpus"])
def test_a_store_that_cannot_be_reached_is_refused(tmp_path, option):
    request = by_rules(write_corpus(tmp_path / "c", [spoken_sample(0, video="a.mp4")]), tmp_path / "run")
    with pytest.raises(Refusal, match="Protocol not known: nosuch"):
        evaluate(replace(request, **{option: "nosuch://bucket/x"}), executor=None)


def test_a_client_address_is_refused(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "http://127.0.0.1:8265")
    with pytest.raises(Refusal, match="ray job submit"):
        Cluster().connect()


def test_the_environment_can_name_everything_and_the_log_holds_only_our_lines(ray_head, tmp_path):
    corpus = write_corpus(tmp_path / "c", [spoken_sample(number, answer=None) for number in range(3)])
    variables = {"MMSI_CORPUS": corpus, "MMSI_OUTPUT": f"{tmp_path}/{{date}}", "MMSI_PROFILE": "portable"}
    done = run_command(*BY_RULES, environment=variables)
    run = tmp_path / datetime.date.today().isoformat()
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1] == f"Output: {run}"
    assert {line.split(":")[0] for line in done.stderr.splitlines()} == {"Profile", "Pools", "Answering"}
    assert stored_json(run, "metrics.json")["accuracy"] == {"sti": None, "mean": None}


def submit(ray_head, *arguments):
    command = [Path(sys.executable).with_name("ray"), "job", "submit", "--address", ray_head.dashboard]
    command += ["--working-dir", ".", "--", sys.executable, "jobs/run_eval.py", *BY_RULES, *arguments]
    environment = os.environ | {"RAY_ADDRESS": ray_head.dashboard}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=600)


def test_under_ray_job_submit_the_demo_runs_and_its_output_outlives_the_job(ray_head):
    done = submit(ray_head)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "this is the bundled demo" in done.stdout
    [output] = [line.removeprefix("Output: ") for line in done.stdout.splitlines() if line.startswith("Output: ")]
    assert "working_dir_files" not in output
    assert len(table(output, "answers")) == 3


def test_under_ray_job_submit_an_output_in_the_working_directory_is_refused(ray_head):
    done = submit(ray_head, "--output", "here")
    assert done.returncode != 0
    assert "the working directory that Ray deletes" in done.stdout


def test_an_output_that_other_nodes_cannot_see_is_refused(cluster, tmp_path):
    corpus = write_corpus(tmp_path / "c", [spoken_sample(0)])
    with pytest.raises(Refusal, match="other nodes of the cluster cannot see:\n  the output"):
        evaluate(by_rules(corpus, "memory://only-in-the-driver"), cluster)
