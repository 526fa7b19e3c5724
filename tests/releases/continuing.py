"""Continuing each stored folder, and checking that its finished work stays as it is."""

import json
from pathlib import Path

from tests.releases.commands import EVALUATE, LABEL, TRAIN, mmsi
from tests.releases.copying import add_recording, blank_recording
from tests.releases.reading import document, files, like, lines, rows, tables

FINISHED_EVALUATION, STOPPED_EVALUATION = Path("format-1-evaluation/finished"), Path("format-1-evaluation/stopped")
FINISHED_TRAINING, STOPPED_TRAINING = Path("format-1-adapter/finished"), Path("format-1-adapter/stopped")
LABELLING_RUN, VIDEOS = Path("format-1-labelling/run"), Path("format-1-labelling/videos")
TRACES_RUN, TRACES_CORPUS = Path("format-1-traces/run"), Path("format-1-traces/corpus")


def finish_evaluation():
    """Monday's two samples are in the journal, and Tuesday's two remain."""
    journal = files(STOPPED_EVALUATION / "_journal")
    blank_recording(Path("format-1-evaluation/corpus/monday.mp4"))
    mmsi(f"{EVALUATE} --output {STOPPED_EVALUATION}")

    record = document(STOPPED_EVALUATION / "run.json")
    assert (record["status"], record["counts"]["answered"], record["counts"]["failed"]) == ("complete", 4, 0)
    assert like(files(STOPPED_EVALUATION / "_journal"), journal) == journal
    for name, whole in tables(FINISHED_EVALUATION).items():
        assert like(_mondays(rows(STOPPED_EVALUATION, name)), _mondays(whole)) == _mondays(whole)
    return record


def label_another_recording():
    run = LABELLING_RUN
    before = tables(run, ["answers", "utterances", "people", "transcripts", "recordings"])
    journal, references = files(run / "_journal"), files(run / "references")
    del journal[Path("enrolment.json")]  # The digest of references.jsonl, which grows.
    manifests = {name: lines(run / name) for name in ("corpus/samples.jsonl", "references.jsonl")}
    blank_recording(VIDEOS / "monday.mp4")
    add_recording(VIDEOS / "tuesday.mp4")
    mmsi(LABEL)

    record = document(run / "run.json")
    assert (record["status"], rows(run, "failures")) == ("complete", [])
    assert [row["recording"] for row in rows(run, "recordings")] == ["monday.mp4", "tuesday.mp4"]
    assert like(files(run / "_journal"), journal) == journal
    assert like(files(run / "references"), references) == references
    for name, stored in (before | manifests).items():
        now = lines(run / name) if name in manifests else rows(run, name)
        assert len(now) > len(stored), name
        assert like(now[: len(stored)], stored) == stored, name
    return record


def trace_another_sample(teacher):
    before, reviews = tables(TRACES_RUN, ["traces", "attempts"]), files(TRACES_RUN / "reviews")
    first = lines(TRACES_CORPUS / "samples.jsonl")[0]
    with (TRACES_CORPUS / "samples.jsonl").open("a") as manifest:
        print(json.dumps(first | {"sample_id": "new"}).replace("card 0", "card 9"), file=manifest)
    mmsi(teacher.command)

    assert ["card 9" in asked.text for asked in teacher.seen] == [True]
    for name, after in tables(TRACES_RUN, before).items():
        assert like([row for row in after if row["sample_id"] != "new"], before[name]) == before[name]
        assert [row["answer"] for row in after if row["sample_id"] == "new"] == ["Ann"]
    assert files(TRACES_RUN / "reviews") == reviews
    record = document(TRACES_RUN / "run.json")
    assert (record["status"], record["requests"], record["tokens"]["prompt"]) == ("complete", 8, 800)
    return record


def finish_training():
    """The `sti` adapter is finished, and `pcr` has one epoch of three."""
    # Starting afresh would give the same weights, so the first loss in the checkpoint is marked.
    checkpoint = STOPPED_TRAINING / "checkpoints" / "pcr.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes().replace(b'"losses": [8.34015', b'"losses": [9.99999'))
    first_adapter = files(STOPPED_TRAINING / "sti")
    mmsi(f"{TRAIN} --output {STOPPED_TRAINING}")

    assert files(STOPPED_TRAINING / "sti") == first_adapter
    assert document(STOPPED_TRAINING / "pcr/adapter_card.json")["history"]["losses"][0] == 9.99999
    record = document(STOPPED_TRAINING / "training.json")
    assert record["status"] == "complete"
    return record


def _mondays(table):
    return [row for row in table if row["sample_id"].startswith("monday")]
