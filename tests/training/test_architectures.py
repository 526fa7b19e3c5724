"""What an architecture may ask of the trainer, with TimeChat and the temporal tasks as the example."""

import pytest

from mmsi.chunking.chunk import Chunk
from mmsi.records import Clip
from mmsi.settings import loading
from tests.support.runs import DEMO, stored_json, write_corpus
from tests.support.training import assignments, card_of, train_here

pytestmark = pytest.mark.slow

VIDEO = str(DEMO / "media" / "werewolf.mp4")


def test_drawn_frames_fall_one_in_each_interval_and_follow_their_seed():
    from operators.runtime import Runtime
    from operators.training.questions import DecodeQuestions, DecodeRequest

    cut = DecodeQuestions(loading.load("portable", {"temporal.frames": 4, "temporal.frame_size": 56}), Runtime())
    chunk = Chunk(VIDEO, "scene", (), (Clip("s", "scene", "grounding", VIDEO, 1.0, 5.0, query="a card"),))
    questions = cut([DecodeRequest(chunk, draw) for draw in (None, 1, 1, 2)])
    fixed, first, again, other = ([frame.time for frame in question.frames] for question in questions)
    assert fixed == pytest.approx([1, 2, 3, 4], abs=0.1)
    assert first == again != other
    assert [int(time) for time in first] == [int(time) for time in other] == [1, 2, 3, 4]


def test_it_brings_its_own_defaults_and_is_validated_by_the_headline_metric(tmp_path):
    from jobs.assemble_timechat import main as assemble

    assert assemble(["--random", "--output", str(tmp_path / "model")]) == 0
    asked = {"video": VIDEO, "end": 2, "events": [{"start": 0.5, "end": 1.5, "text": "a card moves"}]}
    samples = [
        asked | {"sample_id": f"{scene}-{task}", "scene": scene, "task": task} | more
        for scene in ("first", "second")
        for task, more in {"grounding": {"query": "a card moves"}, "step_localization": {}}.items()
    ]
    options = assignments(
        reasoning__model=tmp_path / "model",
        allow_random_weights="true",
        temporal__frames=2,
        timechat__max_new_tokens=4,
        training__epochs=1,
    )
    assert train_here(write_corpus(tmp_path / "corpus", samples, []), "--output", tmp_path / "out", *options) == 0
    record, card = stored_json(tmp_path / "out", "training.json"), card_of(tmp_path / "out")
    assert record["adapters"]["all"]["tasks"] == ["grounding", "step_localization"]
    assert [card["settings"]["training"][name] for name in ("epochs", "batch_size", "rank")] == [1, 32, 32]
    scores = card["history"]["epochs"][0]["validation"]["scores"]
    assert [each["metric"] for each in scores.values()] == ["R@1 at IoU 0.5", "F1"]
    assert {"adapter_model.safetensors", "connector.safetensors"} < set(card["files"])
