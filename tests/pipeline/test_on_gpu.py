"""Whole commands on a GPU, under the local executor, with the `paper` profile's libraries on small random weights."""

import pytest

import mmsi
from tests.support.runs import DEMO, PLAYERS, stored_json
from tests.support.training import assignments, card_of, train_here

pytestmark = pytest.mark.slow
STAGES = ("asr", "speaker", "people", "reasoning")


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    import torch

    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    from tests.support import tiny_people, tiny_reasoning, tiny_speech

    folder, found = tmp_path_factory.mktemp("models"), {"allow_random_weights": True}
    for builder in (tiny_speech, tiny_people, tiny_reasoning):
        found |= builder.paper_overrides(folder)
    return found


def test_an_evaluation_runs_every_stage_there(settings, tmp_path):
    run = mmsi.evaluate(DEMO, tmp_path, executor="local", settings=settings | {"metrics.sentence_model": None})
    record = stored_json(tmp_path)
    assert record["profile"] == "paper"
    assert [record["stages"][stage]["device"][:4] for stage in STAGES] == ["cuda"] * 4
    assert [answer in PLAYERS for answer in run.table("answers")["answer"].to_pylist()] == [True] * 3


def test_labelling_loads_each_model_once(settings, tmp_path):
    mmsi.label(DEMO / "media", tmp_path, executor="local", settings=settings | {"metrics.sentence_model": None})
    stages = stored_json(tmp_path)["stages"]
    assert [(stages[stage]["device"][:4], stages[stage]["loads"]) for stage in STAGES[:3]] == [("cuda", 1)] * 3


def test_training_on_the_tools_cues_lowers_the_loss(settings, tmp_path):
    own = {key: value for key, value in settings.items() if not key.startswith("reasoning.adapter")}
    options = assignments(**own, training__epochs=4, training__learning_rate=0.01)
    assert train_here(DEMO, "--output", tmp_path, *options) == 0
    epochs = card_of(tmp_path / "sti")["history"]["epochs"]
    assert epochs[-1]["loss"] < epochs[0]["loss"]
