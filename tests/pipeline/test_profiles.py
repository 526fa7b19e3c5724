"""Whole runs through Ray, with real model libraries."""

import json

from benchmarks.fault_checks import bad_files, placement
from jobs.evaluation.evaluation import evaluate
from jobs.runner.options import Request
from tests.support.runs import DEMO, PLAYERS, speakers, stored_json, table

QUICK = {"people.frames": 1}
BAD_FILES = ("rotated-90.mp4", "no-sound.mp4", "cover-art.mp3", "truncated.mp4", "sign-in-page.mp4")


def test_the_paper_profile_runs_with_each_pool_where_its_resources_say(ray_head, tmp_path):
    assert placement.check_on(ray_head, tmp_path)["passed"]
    record = stored_json(tmp_path / "run")
    assert record["profile"] == "paper", "a cluster with a GPU gets it by default"
    assert {"reasoning.adapters.sti", "reasoning.adapters.pcr", "people.appearance"} <= record["models"].keys()
    assert any("Random weights" in warning for warning in record["warnings"])
    assert [row["answer"] in PLAYERS for row in table(tmp_path / "run", "answers")] == [True] * 3


def test_the_portable_profile_attributes_the_demo_and_answers_with_its_model(local, tmp_path):
    gold = json.loads((DEMO / "samples.jsonl").read_text().splitlines()[0])
    settings = QUICK | {"reasoning.max_frames": 1, "reasoning.reference_images": False}
    outcome = evaluate(Request(None, str(tmp_path), "portable", settings, limit=1), local)
    assert speakers(table(tmp_path, "utterances")) == speakers(gold["utterances"])
    assert [row["participant"] for row in sorted(table(tmp_path, "people"), key=lambda row: row["box"])] == PLAYERS
    [answer] = table(tmp_path, "answers")
    assert (answer["answer"], answer["model_answer"] in PLAYERS) == (gold["answer"], True)
    assert all(outcome.record.stages[stage]["seconds"] > 0 for stage in ("asr", "speaker", "people", "reasoning"))
    stages, slowest = outcome.record.stages, stored_json(tmp_path)["bottleneck"]["stage"]
    assert stages[slowest]["seconds"] == max(stage["seconds"] for stage in stages.values())
    assert f"The bottleneck is {slowest}," in (tmp_path / "report.html").read_text()


def test_bad_files_get_their_cues_or_their_reason(ray_head, tmp_path):
    assert bad_files.check_files(tmp_path, BAD_FILES) == {
        "files": len(BAD_FILES) + 1,
        "meant_to_fail": 3,
        "wrong": {},
        "passed": True,
    }
