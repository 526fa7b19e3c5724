"""One run on S3 that enrols the demo's players, and runs that build on it."""

import json
import shutil

import pytest

from jobs.evaluation.evaluation import evaluate
from jobs.runner.options import Request
from mmsi import storage
from mmsi.errors import Refusal
from tests.support.runs import DEMO, PLAYERS, all_tables, copy_demo, speakers, stored_json, table
from tests.support.s3_server import SECRET
from tests.support.stages import operators_replaced

QUICK = {"people.frames": 1}


@pytest.fixture(scope="module")
def first(local, s3_server):
    corpus, run = "s3://corpora/unenrolled/corpus", "s3://corpora/unenrolled/run"
    samples, _ = copy_demo(corpus)
    storage.remove(f"{corpus}/references.jsonl")
    with operators_replaced(reasoning="tests.support.faulty:RecordingReason"):
        evaluate(Request(corpus, run, "portable", QUICK), local)
    return corpus, run, samples


def test_players_are_enrolled_and_scored_under_the_best_renaming(first):
    _, run, samples = first
    references = [json.loads(line) for line in storage.read(f"{run}/references.jsonl").splitlines()]
    assert [row["participant"] for row in references if "voice" in row] == PLAYERS
    assert [row["participant"] for row in references] == sorted(PLAYERS * 2), "a picture of the body, and of the face"
    assert all(storage.exists(f"{run}/{row[kind]}") for row in references for kind in {"voice", "image"} & row.keys())
    heard = [row for row in table(run, "utterances") if row["sample_id"] == samples[0]["sample_id"]]
    assert speakers(heard) == speakers(samples[0]["utterances"])
    renaming = stored_json(run, "metrics.json")["renaming"]
    assert renaming["scenes"] == {samples[0]["scene"]: {name: name for name in PLAYERS}}


def test_no_secret_is_stored(first):
    _, run, _ = first
    assert not any(SECRET.encode() in storage.read(f"{run}/{name}") for name in storage.files_under(run))


def test_reused_cues_give_the_reasoner_the_same_input_without_perception(first, local, bucket):
    corpus, run, _ = first
    with operators_replaced(reasoning="tests.support.faulty:RecordingReason"):
        outcome = evaluate(Request(corpus, bucket, "portable", QUICK, cues=run), local)
    assert outcome.record.stages.keys() == {"decode", "reasoning"}
    assert all_tables(bucket) == all_tables(run)
    assert not any(row["raw"].startswith("0 frames") or " 0 bytes" in row["raw"] for row in table(run, "answers"))


def test_cues_of_other_media_or_references_are_refused(first, tmp_path):
    corpus, run, _ = first
    request = Request(corpus, str(tmp_path / "run"), "portable", cues=run, references=str(DEMO))
    with pytest.raises(Refusal, match="3 samples have other references"):
        evaluate(request, executor=None)
    shutil.copytree(DEMO, tmp_path / "other")
    with pytest.raises(Refusal, match="3 samples have another recording"):
        evaluate(Request(str(tmp_path / "other"), str(tmp_path / "run"), "portable", cues=run), executor=None)
