"""A run is continued after the code or a bundled prompt has changed, and says so. A user's change is still refused."""

import json
from pathlib import Path

import pytest

from tests.releases import continuing
from tests.releases.commands import EVALUATE, LABEL, TRAIN, mmsi
from tests.releases.continuing import LABELLING_RUN, STOPPED_EVALUATION, STOPPED_TRAINING, TRACES_RUN
from tests.releases.reading import document, files

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("release")]


def older_stages(fingerprints):
    for stage, values in fingerprints.items():
        if f"{stage} code version" in values:
            values[f"{stage} code version"] = 0


def older_prompts(fingerprints):
    if "reasoning" in fingerprints:
        fingerprints["reasoning"]["prompts"] = "0" * 16


each_change = pytest.mark.parametrize("change", [older_stages, older_prompts])


def backdate(file, *changes):
    """Makes the record look as if earlier code had written it."""
    record = document(file)
    assert not warns_of_version(record)
    for change in changes:
        change(record["fingerprints"])
        change(record.get("cues", {}).get("perceived_by", {}))
    assert record != document(file)
    Path(file).write_text(json.dumps(record))


def warns_of_version(record):
    return any("version" in warning for warning in record["warnings"])


@each_change
def test_an_evaluation_is_continued_with_a_warning(change):
    backdate(STOPPED_EVALUATION / "run.json", change)
    assert warns_of_version(continuing.finish_evaluation())


@each_change
def test_labelling_is_continued_with_a_warning(change):
    backdate(LABELLING_RUN / "run.json", change)
    assert warns_of_version(continuing.label_another_recording())
    # Publishing again must not forget that the run holds two versions' work.
    mmsi(f"{LABEL} --min-confidence 0.01")
    assert warns_of_version(document(LABELLING_RUN / "run.json"))


@each_change
def test_traces_are_continued_with_a_warning(change, teacher):
    backdate(TRACES_RUN / "run.json", change)
    assert warns_of_version(continuing.trace_another_sample(teacher))


@each_change
def test_a_training_is_continued_with_a_warning(change):
    backdate(STOPPED_TRAINING / "training.json", change)
    assert warns_of_version(continuing.finish_training())


@pytest.mark.parametrize(
    ("command", "record"),
    [
        (f"{EVALUATE} --output {STOPPED_EVALUATION}", STOPPED_EVALUATION / "run.json"),
        (LABEL, LABELLING_RUN / "run.json"),
        (None, TRACES_RUN / "run.json"),
        (f"{TRAIN} --output {STOPPED_TRAINING}", STOPPED_TRAINING / "training.json"),
    ],
    ids=["eval", "label", "traces", "train"],
)
def test_a_users_change_to_an_older_run_is_refused(command, record, teacher):
    backdate(record, older_stages, older_prompts)
    before = files(record.parent)
    printed = mmsi(f"{command or teacher.command} --set reasoning.verbal_cues=false", code=2)
    assert "reasoning.verbal_cues was true, now false" in printed.err
    assert files(record.parent) == before
