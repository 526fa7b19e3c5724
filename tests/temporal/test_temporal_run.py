"""All eight tasks in one run through Ray, against a scripted endpoint."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from jobs.evaluation.evaluation import evaluate
from jobs.runner.options import Request
from mmsi.errors import Refusal
from mmsi.tasks import TASKS
from mmsi.temporal.instructions import FORMS
from tests.support import media_files
from tests.support.runs import NAMES, jsonl, spoken_sample, stored_json, table
from tests.support.teacher import scripted_teacher
from tests.support.temporal_questions import REPLIES, TEMPORAL, query_for

SPEECH = [{"speaker": "Ann", "start": 1, "end": 2, "text": "Mind the lamp."}]
GOLD = [{"start": 1.0, "end": 2.5, "text": "gold caption", "score": 3}]
SAMPLES = [
    *(
        {"sample_id": task, "task": task, "video": "lamp.mp4", "end": 4, "query": query_for(task), "split": "when"}
        | {"events": GOLD, "utterances": SPEECH}
        for task in TEMPORAL
    ),
    {"sample_id": "vague", "task": "grounding", "video": "lamp.mp4", "start": 1, "query": "something vague"},
    {"sample_id": "radio", "task": "summarization", "video": "radio.m4a"},
    spoken_sample(0, "sti", split="who"),
    spoken_sample(1, "pcr", task="pcr", split="who"),
]


def script(asked):
    if "vague" in asked.text:
        return "I cannot tell."
    return next((REPLIES[kind] for kind, form in FORMS.items() if form in asked.text), "<answer>Player0</answer>")


def write(folder, samples=SAMPLES):
    (folder / "samples.jsonl").write_bytes(jsonl(samples))
    (folder / "references.jsonl").write_bytes(jsonl({"scene": "game", "participant": name} for name in NAMES))


@pytest.fixture(scope="module")
def finished(local, tmp_path_factory):
    corpus, run = tmp_path_factory.mktemp("corpus"), tmp_path_factory.mktemp("mixed") / "run"
    media_files.write(corpus / "lamp.mp4", media_files.pattern(4), media_files.warble(4))
    media_files.write(corpus / "radio.m4a", media_files.warble(2))
    write(corpus)
    with scripted_teacher(script) as server:
        temporal = {"temporal.frames": 4, "temporal.transcript": True, "temporal.sound": True}
        overrides = server.overrides | temporal | {"metrics.sentence_model": None, "metrics.meteor": "substitute"}
        request = Request(str(corpus), str(run), "portable", overrides, cues="gold")
        evaluate(request, local)
    return SimpleNamespace(corpus=corpus, run=run, request=request, seen=server.seen)


@pytest.fixture
def again(finished, tmp_path):
    """The same request, on a copy of the run."""
    yield replace(finished.request, output=str(shutil.copytree(finished.run, tmp_path / "run")))
    write(finished.corpus)


def test_every_sample_is_answered_or_failed_and_events_are_typed(finished):
    answers = {row["sample_id"]: row for row in table(finished.run, "answers")}
    assert {row["task"] for row in answers.values()} == set(TASKS)
    assert [row["sample_id"] for row in table(finished.run, "failures")] == ["radio"]
    assert (answers["vague"]["outcome"], answers["vague"]["raw"]) == ("unparsed", "I cannot tell.")
    assert answers["sti"]["answer"] == "Ann"
    events = table(finished.run, "events")
    assert {row["sample_id"] for row in events} == set(TEMPORAL)
    assert events[0] == {"sample_id": "grounding", "start": 1.0, "end": 2.5, "text": None, "score": None}
    assert {"sample_id": "highlights", "start": 3.0, "end": 3.0, "text": None, "score": 4.0} in events
    assert not (finished.run / "references.jsonl").exists()


def test_the_model_sees_no_gold_event_and_hears_nothing_for_speech_transcription(finished):
    temporal = [str(asked.body) for asked in finished.seen if "The video lasts 4.0" in asked.text]
    assert len(temporal) == 6
    assert not any("gold caption" in body for body in temporal)
    assert sorted(("Mind the lamp" in body) + ("input_audio" in body) for body in temporal) == [0, 2, 2, 2, 2, 2]
    assert "speech_transcription" not in {row["sample_id"] for row in table(finished.run, "utterances")}


def test_a_selection_without_temporal_samples_has_an_empty_table_and_forgets_nothing(again):
    import pyarrow.parquet as pq

    evaluate(replace(again, split="who"), None)
    empty = pq.read_table(f"{again.output}/events")
    assert (empty.num_rows, empty.column_names) == (0, ["sample_id", "start", "end", "text", "score"])
    with pytest.raises(Refusal, match=r"temporal\.frames was 4, now 8"):
        evaluate(replace(again, overrides=again.overrides | {"temporal.frames": 8}), None)
    evaluate(again, None)
    assert stored_json(again.output)["counts"]["answered"] == 8


def test_a_changed_query_is_not_resumed_across(finished, again):
    write(finished.corpus, [SAMPLES[0] | {"query": "a door opens"}, *SAMPLES[1:]])
    with pytest.raises(Refusal, match="query or given cues: grounding"):
        evaluate(again, None)
