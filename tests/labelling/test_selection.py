import random
from types import SimpleNamespace

import pytest

from jobs.labelling.publishing import warnings_of
from mmsi.labelling.labels import Labeller, verdict
from mmsi.labelling.overview import overview
from mmsi.labelling.precision import lowest_threshold
from mmsi.labelling.recordings import MediaInfo, Recording
from mmsi.labelling.tally import Tally
from mmsi.records import Answer, Clip, Cues, Event, Failure, Result, Sample, Utterance
from mmsi.settings import loading

CLIP = Clip("q", "scene", "sti", "/a.mp4", 0, 10)
CUES = Cues((Utterance("Ann", 0, 1, "Was it you?"),))


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (Answer("Bo", confidence=0.6), "label"),
        (Answer("Bo", confidence=0.59), "unsure"),
        (Answer("Bo"), "unsure"),
        (Answer("Ann", confidence=1.0), "speaker"),
        (Answer(None, "nobody", 0.99), "nobody"),
        (Answer(None, "unparsed"), "unparsed"),
        (None, "failed"),
    ],
)
def test_only_a_sure_answer_that_names_somebody_else_is_a_label(answer, expected):
    result = Result("q", "sti", CUES, answer, None if answer else Failure("decode", "broken"))
    assert verdict(CLIP, result, {"sti": 0.6}) == expected
    assert verdict(CLIP, result, {"pcr": 0.0}) != "label"


def test_a_label_names_its_model_and_the_adapter_of_its_task_without_secrets():
    settings = loading.load("portable", {"reasoning.model": "org/big", "reasoning.adapters.sti": "s3://k:secret@b/sti"})
    labelled = Labeller(settings, {"reasoning.model": "abc", "reasoning.adapters.sti": "def"})
    label = labelled(Sample(CLIP, 1), Result("q", "sti", CUES, Answer("Bo", confidence=0.75)))
    assert (label.answer, label.gold) == ("Bo", CUES)
    assert label.extra == {
        "label_source": "model-labelled",
        "label_model": "org/big",
        "label_model_revision": "abc",
        "label_adapter": "s3://b/sti",
        "label_adapter_revision": "def",
        "label_prior": "dialogue-1",
        "label_confidence": "0.7500",
    }


def test_events_are_cut_to_their_clip():
    clip = Clip("q", "scene", "grounding", "/a.mp4", 0, 10, query="a door")
    late, over = (Result("q", "grounding", answer=Answer(None, events=(Event(start, 15),))) for start in (11, 8))
    assert (verdict(clip, late, {}), verdict(clip, over, {})) == ("unparsed", "label")
    assert Labeller(loading.load("portable"), {})(Sample(clip, 1), over).events == (Event(8, 10),)


def test_a_threshold_reaches_its_target_on_other_answers_nine_times_in_ten():
    rng, reached = random.Random(0), 0
    for _ in range(100):
        # Right as often as they say, so the answers above t are right (1 + t) / 2 of the time.
        answers = [(confidence := rng.random(), rng.random() < confidence) for _ in range(400)]
        threshold = lowest_threshold(answers, 0.7)
        assert threshold.confidence < 0.7
        reached += (1 + threshold.confidence) / 2 >= 0.7
    assert reached >= 90


def test_equal_confidences_are_kept_or_dropped_together():
    answers = [(0.9, True)] * 30 + [(0.5, True)] * 10 + [(0.5, False)] * 60
    assert (lowest_threshold(answers, 0.7).kept, lowest_threshold(answers[30:], 0.7)) == (30, None)


def test_a_few_lucky_answers_set_no_threshold_and_a_narrow_one_is_flagged():
    assert lowest_threshold([(0.9, True)] * 19, 0.7) is None
    assert not lowest_threshold([(0.9, n < 15) for n in range(20)], 0.7).with_margin


def test_the_overview_draws_who_addresses_whom_and_keeps_names_as_text():
    tally, name = Tally("en"), "<img src=x>"
    turns = [Utterance("Ann", 0, 61, "..."), Utterance(name, 61, 70, "..."), Utterance(None, 70, 71, "...")]
    tally.add_recording(Recording("/a.mp4", "a", MediaInfo("<b>.mp4", duration=90)), turns, "de", failed=False)
    for judged in ("label", "label", "unsure"):
        tally.add_question("/a.mp4", Result("q", "sti", CUES, Answer(name, confidence=0.95)), judged)
    figures = tally.figures() | {"skipped_files": 0, "thresholds": {"sti": 0.5}}
    assert (figures["yield"], figures["other_languages"]) == (66.67, {"de": 1})
    page = overview(tally, figures)
    assert "Ann addresses &lt;img src=x&gt;: 2" in page
    assert "1:01" in page
    assert "<img" not in page
    assert "<b>" not in page


def test_a_recording_without_sound_is_named_as_the_reason_for_no_questions():
    measures = [
        MediaInfo("broken.mp4", failure=Failure("decode", "it is empty")),
        MediaInfo("heard.mp4", has_sound=True, has_picture=True),
        MediaInfo("mute.mp4", has_picture=True),
    ]
    recordings = [Recording(f"/{each.name}", each.name, each) for each in measures]
    hearing, watching = (SimpleNamespace(stages=[stage], watched_tasks=[]) for stage in ("asr", "reasoning"))
    [warning] = warnings_of(hearing, recordings, Tally("en"))
    assert warning == "1 of the recordings had no sound to transcribe, such as mute.mp4."
    assert list(warnings_of(watching, recordings, Tally(None))) == []
