"""A labelling run of the release, whose people were enrolled automatically."""

from pathlib import Path

import pytest

from mmsi import open_run
from tests.releases.commands import LABEL, mmsi
from tests.releases.continuing import LABELLING_RUN as RUN
from tests.releases.continuing import VIDEOS, label_another_recording
from tests.releases.copying import add_recording, blank_recording
from tests.releases.reading import document, files, like, lines, rows, sheet, tables

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("release")]


def test_a_grown_folder_is_labelled_and_finished_results_stay():
    label_another_recording()
    turns = rows(RUN, "transcripts")
    monday, tuesday = (
        [(turn["speaker"], turn["text"]) for turn in turns if turn["recording"] == name]
        for name in ("monday.mp4", "tuesday.mp4")
    )
    assert tuesday == monday, "the two recordings are the same file"


def test_the_same_command_does_no_work_again():
    before, journal, labels = tables(RUN), files(RUN / "_journal"), lines(RUN / "corpus/samples.jsonl")
    blank_recording(VIDEOS / "monday.mp4")
    mmsi(LABEL)
    assert like(tables(RUN), before) == before
    assert like(lines(RUN / "corpus/samples.jsonl"), labels) == labels
    assert files(RUN / "_journal") == journal


def test_another_threshold_chooses_from_the_stored_answers():
    labels = lines(RUN / "corpus/samples.jsonl")
    surest = max(labels, key=lambda label: float(label["label_confidence"]))
    blank_recording(VIDEOS / "monday.mp4")
    mmsi(f"{LABEL} --min-confidence {float(surest['label_confidence']) - 1e-3}")
    assert len(labels) > 1
    assert like(lines(RUN / "corpus/samples.jsonl"), [surest]) == [surest]


def test_each_table_that_it_lists_opens_from_python():
    run = open_run(RUN)
    assert {"answers", "transcripts"} <= {name for name in run.tables if run.table(name).num_rows}


def test_it_is_exported():
    for name in ("csv", "srt", "rttm"):
        mmsi(f"export {RUN} --format {name} --output out")
    turns = [(turn["speaker"], turn["text"]) for turn in rows(RUN, "transcripts")]
    assert [(turn["speaker"], turn["text"]) for turn in sheet("out/turns.csv")] == turns
    assert "Then why did you move the card?" in Path("out/monday.srt").read_text()
    assert len(Path("out/speakers.rttm").read_text().splitlines()) == len(turns)


def test_its_labels_are_a_corpus_to_score_against():
    mmsi(f"eval {RUN}/corpus --cues gold --profile portable --reasoner turn-taking --set report.samples=0 --output new")
    labelled = [label["sample_id"] for label in lines(RUN / "corpus/samples.jsonl")]
    assert [row["sample_id"] for row in rows("new", "scores")] == labelled
    assert document("new/run.json")["counts"]["answered"] == len(labelled)


@pytest.mark.parametrize("change", ["speaker.threshold=0.5", "reasoning.nobody=false"])
def test_another_setting_is_refused(change):
    add_recording(VIDEOS / "tuesday.mp4")
    before = files(RUN)
    assert f"{change.partition('=')[0]} was" in mmsi(f"{LABEL} --set {change}", code=2).err
    assert files(RUN) == before
