"""Trainings of the release: finished, and stopped in its second adapter."""

from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.releases.commands import ASK_ADAPTER, TRAIN, TRAIN_ON_TOOL_CUES, mmsi
from tests.releases.continuing import FINISHED_TRAINING as FINISHED
from tests.releases.continuing import STOPPED_TRAINING as STOPPED
from tests.releases.continuing import finish_training
from tests.releases.reading import document, files, probabilities

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("release")]

FOLDER = Path("format-1-adapter")


def test_the_adapters_give_the_same_probabilities_and_not_the_base_models():
    printed = mmsi(f"{ASK_ADAPTER} --output again")
    found, untuned = probabilities("again"), probabilities(FOLDER / "untuned")
    assert found == pytest.approx(probabilities(FOLDER / "tuned"), abs=1e-4)
    assert all(abs(found[key] - untuned[key]) > 5e-4 for key in untuned)
    assert "was trained" not in printed.err, "its card names this very model and prompt"
    mmsi(f"compare {FOLDER}/tuned again --max-drop 0")


@pytest.mark.parametrize("command", [f"{TRAIN} --output {FINISHED}", TRAIN_ON_TOOL_CUES], ids=["gold", "tools"])
def test_a_finished_training_is_left_as_it_is(command):
    before = files(FOLDER)
    assert "training is complete" in mmsi(command).err
    assert files(FOLDER) == before


def test_a_stopped_training_goes_on_from_its_checkpoint():
    finish_training()
    losses, unbroken = (document(each / "pcr/adapter_card.json")["history"]["losses"] for each in (STOPPED, FINISHED))
    assert losses[1:] == pytest.approx(unbroken[1:], abs=1e-2)
    weights, expected = (load_file(each / "pcr/adapter_model.safetensors") for each in (STOPPED, FINISHED))
    assert weights.keys() == expected.keys()
    assert max(np.abs(weights[name] - expected[name]).max() for name in expected) < 2e-3


@pytest.mark.parametrize("output", [FINISHED, STOPPED], ids=lambda output: output.name)
def test_another_setting_or_label_is_refused(output):
    before, command = files(output), f"{TRAIN} --output {output}"
    assert "training.epochs was 3, now 4" in mmsi(f"{command} --set training.epochs=4", code=2).err
    manifest = Path("format-1-inputs/spoken/samples.jsonl")
    manifest.write_text(manifest.read_text().replace('"answer": "Ann"', '"answer": "Cy"', 1))
    assert "the samples differ" in mmsi(command, code=2).err
    assert files(output) == before
