"""One evaluation with every model, as the release stored it: finished, and stopped half-way."""

import json
import shutil
from pathlib import Path

import pytest

from tests.releases.commands import EVALUATE, MODEL, mmsi
from tests.releases.continuing import FINISHED_EVALUATION as FINISHED
from tests.releases.continuing import STOPPED_EVALUATION as STOPPED
from tests.releases.continuing import finish_evaluation
from tests.releases.reading import document, files, like, probabilities, rows, sheet, tables

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("release")]

CORPUS = "format-1-evaluation/corpus"


def columns(run, name, *names):
    return [[row[column] for column in names] for row in rows(run, name)]


def test_the_finished_run_is_left_as_it_is():
    before = files(FINISHED)
    assert "nothing has changed" in mmsi(f"{EVALUATE} --output {FINISHED}").err
    assert files(FINISHED) == before


def test_the_stopped_run_finishes_and_equals_the_whole_one():
    run_id = document(STOPPED / "run.json")["run_id"]
    assert finish_evaluation()["run_id"] == run_id
    for wanted in (
        ("answers", "sample_id", "answer", "last_speaker"),
        ("utterances", "sample_id", "speaker", "text"),
        ("people", "sample_id", "participant"),
    ):
        assert columns(STOPPED, *wanted) == columns(FINISHED, *wanted)
    assert probabilities(STOPPED) == pytest.approx(probabilities(FINISHED), abs=1e-3)
    mmsi(f"compare {FINISHED} {STOPPED} --max-drop 0")


def test_it_is_scored_again_and_compared():
    again = shutil.copytree(FINISHED, Path("again"))
    (again / "metrics.json").unlink()
    mmsi(f"score {CORPUS} again")
    assert like(tables(again), tables(FINISHED)) == tables(FINISHED)
    accuracy = document(FINISHED / "metrics.json")["accuracy"]
    assert like(document(again / "metrics.json")["accuracy"], accuracy) == accuracy
    compared = json.loads(mmsi(f"compare {FINISHED} again --format json").out)
    assert (compared["better"], compared["worse"]) == ([], [])


def test_it_is_exported():
    for name in ("csv", "vtt"):
        mmsi(f"export {FINISHED} --format {name} --corpus {CORPUS} --output out")
    exported = [[row["sample_id"], row["answer"]] for row in sheet("out/answers.csv")]
    assert exported == columns(FINISHED, "answers", "sample_id", "answer")
    assert "<v Player2>Then why did you move the card?" in Path("out/monday.vtt").read_text()


def test_it_lends_its_cues():
    mmsi(f"eval {CORPUS} {MODEL} --cues {FINISHED} --output again --set report.samples=0 --set reasoning.prior=rules")
    cues = tables(FINISHED, ["utterances", "people"])
    assert like(tables("again", cues), cues) == cues
    assert probabilities("again") == pytest.approx(probabilities(FINISHED), abs=1e-3)


@pytest.mark.parametrize("run", [FINISHED, STOPPED], ids=lambda run: run.name)
def test_another_setting_or_model_is_refused(run):
    before, command = files(run), f"{EVALUATE} --output {run}"
    assert "asr.language was null" in mmsi(f"{command} --set asr.language=en", code=2).err
    with open("format-1-inputs/qwen/config.json", "a") as config:
        config.write("\n")
    assert "reasoning.model was" in mmsi(command, code=2).err
    assert files(run) == before
