"""The speed benchmarks measure what they say. No test here looks at a time."""

import json
from itertools import pairwise

import numpy as np
import pytest

from benchmarks import pipeline
from benchmarks.speed import recipe, workload
from benchmarks.speed.entrant import Outcome, Stopwatch
from benchmarks.speed.standings import Standing, accuracy_change, table, verdict
from mmsi.corpus import open_corpus
from mmsi.errors import Refusal
from mmsi.media import FrameRequest
from mmsi.records import Answer, Clip, Cues, Person, Result, Sample
from mmsi.settings import loading
from operators.decode.recording import open_recording
from tests.support import tiny_speech
from tests.support.runs import DEMO, copy_demo
from tests.support.shared_data import shared_corpus

ANN = Person("Ann", (0.1, 0.1, 0.4, 0.9))
SAMPLES = [Sample(Clip(f"s{n}", "game", "sti", None), n, gold=Cues(people=(ANN,))) for n in range(5)]


def standing(seconds, first_sample=None, boxed=5, answer="Ann", asked=5):
    cues = [Cues(people=(ANN,) * (n < boxed)) for n in range(5)]
    answers = [Answer(answer if n else "Bo", confidence_source="scores" if n < asked else "prior") for n in range(5)]
    results = [Result(f"s{n}", "sti", own, answers[n]) for n, own in enumerate(cues)]
    return Standing(Outcome(results, {"people": 1.0}), seconds, None, 2048, first_sample)


def test_the_figures_compare_the_right_pairs():
    standings = {
        "product": standing(30, first_sample=20, boxed=4),
        "operators": standing(11, first_sample=3),
        "float32": standing(50, answer="Cy"),
        "cascade": standing(20, asked=3),
        "recipe": standing(120, boxed=3),
    }
    figures = verdict(standings, SAMPLES)
    assert figures == {
        "speedup": 4,
        "float32_speedup": 2.4,
        "cascade_speedup": 6,
        "cascade_asked": 60,
        "efficiency": 0.8,
        "accuracy_change": -20,
        "lead_over_recipe": 20,
        "peak_gigabytes": 2,
        "start_up": None,
        "answers_agreeing": 1,
    }
    assert verdict(standings, SAMPLES, word_errors=(45, 20))["accuracy_change"] == -25
    assert table(standings, SAMPLES).splitlines()[-1].split()[-5:] == ["5", "5", "1", "5", "5"]
    assert verdict({"product": standings["product"]}, SAMPLES) == dict.fromkeys(figures) | {"peak_gigabytes": 2}


def test_a_run_that_is_no_longer_than_its_first_sample_has_no_steady_state():
    standings = {"product": standing(19, first_sample=20), "operators": standing(11, first_sample=3)}
    assert verdict(standings, SAMPLES)["efficiency"] is None


def test_more_word_errors_are_a_loss():
    exact = {"word_speaker_accuracy": 90, "box_recall": None, "word_error_rate": 10}
    assert accuracy_change(exact | {"word_error_rate": 13, "word_speaker_accuracy": 89}, exact) == -3
    assert accuracy_change(dict.fromkeys(exact), dict.fromkeys(exact)) is None


def test_a_corpus_that_the_recipe_cannot_take_is_refused_before_any_model_loads(tmp_path):
    copy_demo(tmp_path)
    (tmp_path / "references.jsonl").unlink()
    with pytest.raises(Refusal, match="row 1: the recipe only answers"):
        pipeline.main([str(tmp_path)])


@pytest.mark.slow
def test_the_workload_has_the_benchmarks_shape_and_its_labels_fit_its_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(workload, "SCENES", 1)  # Each is built alike, and takes long to encode.
    sight = open_corpus(str(shared_corpus("pedestrians")))
    workload.build(open_corpus(str(shared_corpus("tables"))), sight, tmp_path / "built")
    corpus = open_corpus(str(tmp_path / "built"))
    samples = list(corpus.samples())
    assert len(samples) == 16
    assert all(len(corpus.participants(one.clip.scene)) == len(one.gold.utterances) == 5 for one in samples)
    following = [(one, later) for one, later in pairwise(samples) if one.clip.scene == later.clip.scene]
    assert all(one.gold.utterances[1:] == later.gold.utterances[:-1] for one, later in following)

    def shown(clip, earlier=0.0):
        with open_recording(clip.video) as recording:
            (frame,) = recording.frames([FrameRequest(clip.end - earlier, 800)]).values()
        return np.asarray(frame.image(), float)

    sources = {box.box: one.clip for one in sight.samples() for box in one.gold.people}
    for sample in [one for one in samples if one.gold.people][::5]:
        source, ours = sources[sample.gold.people[0].box], shown(sample.clip)
        errors = [((ours - shown(source, earlier)) ** 2).mean() for earlier in (0, 0.1, -0.1)]
        assert np.argmin(errors) == 0


def test_without_the_releases_commit_there_is_no_recipe(tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "RELEASE", "0" * 40)
    with pytest.raises(Refusal, match="git fetch --unshallow"):
        recipe.check_out(tmp_path / "release")


def test_the_recipe_has_its_own_releases_settings_and_the_overrides_that_it_knows(tmp_path):
    try:
        source = recipe.check_out(tmp_path / "release")
    except Refusal as refusal:
        pytest.skip(str(refusal))
    recipe.write_settings(source, "portable", {"people.frames": 2, "reasoning.cascade": 0.5}, tmp_path / "own.yaml")
    written = json.loads((tmp_path / "own.yaml").read_text())
    assert (written["people"]["frames"], written["reasoning"]["prior"]) == (2, None)
    assert "cascade" not in written["reasoning"]


@pytest.mark.slow
def test_the_operators_alone_attribute_the_demo():
    from benchmarks.speed.operators_alone import without_ray

    corpus = open_corpus(str(DEMO))
    small = {"people.frames": 1, "reasoning.max_frames": 0, "reasoning.reference_images": False}
    (result,) = without_ray(
        corpus, [next(corpus.samples()).clip], loading.load("portable", small), timed := Stopwatch()
    )
    assert "move the card" in result.cues.utterances[-1].text
    assert {person.participant for person in result.cues.people} == {"Player0", "Player1", "Player2"}
    assert result.answer.model_answer is not None
    assert timed.seconds.keys() >= {"asr", "speaker", "people", "reasoning"}


@pytest.mark.slow
def test_each_paper_model_runs_both_ways(monkeypatch, capsys):
    from benchmarks import paper_models

    narrow = {
        key: 16 if "state" in key else 2 for key in paper_models.WHISPER if key.endswith(("state", "head", "layer"))
    }
    monkeypatch.setattr(paper_models, "WHISPER", paper_models.WHISPER | narrow | {"n_text_ctx": 24})
    monkeypatch.setattr(paper_models, "ECAPA", tiny_speech.ECAPA_SIZES)
    monkeypatch.setattr(paper_models, "YOLO", "yolov8n.yaml")
    assert paper_models.main(["--batches", "1"]) == 0
    _, *rows = (json.loads(line) for line in capsys.readouterr().out.splitlines() if line.startswith("{"))
    assert [row["model"] for row in rows] == ["whisper", "ecapa", "yolo", "osnet"]
    assert all(row["batch"] > 1 for row in rows)
