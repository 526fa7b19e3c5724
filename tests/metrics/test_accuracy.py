import numpy as np
import pytest

from mmsi.metrics import failures, groups
from mmsi.metrics.intervals import accuracy_interval
from mmsi.metrics.scorer import Scorer
from mmsi.metrics.scores import CueSource
from mmsi.records import Cues, Failure, Result, Utterance
from tests.support.scored_runs import answered, sample


def metrics_of(*pairs, participants=4):
    scorer = Scorer(CueSource("tools", True, True), None)
    for given, result in pairs:
        scorer.add(given, result, participants)
    return scorer.metrics()


def said(*speakers):
    return Cues(tuple(Utterance(name, place, place + 1, "Hi") for place, name in enumerate(speakers)))


def interval(right, size):
    marks = np.concatenate([np.arange(size) < count for count in right]).astype(float)
    return accuracy_interval(marks, np.full(len(marks), 1 / len(marks)), np.repeat(np.arange(len(right)), size))


def test_under_a_cascade_the_model_has_a_share_of_the_questions_and_no_accuracy_of_its_own():
    settled = sample(), answered("Ann", confidence_source="prior", prior_answer="Ann")
    asked = sample(), answered("Ann", confidence_source="scores", prior_answer="Bo", model_answer="Ann")
    found = metrics_of(settled, settled, settled, asked)
    assert (found["model_asked"], found["prior_accuracy"]["mean"], found["accuracy"]["mean"]) == (25, 75, 100)
    assert "model_accuracy" not in found
    assert "model_asked" not in metrics_of(asked) | metrics_of(settled)


def test_under_a_cascade_the_priors_nobody_counts_also_where_the_model_answered_alone():
    settled = sample(), answered("Ann", confidence_source="prior", prior_answer="Ann")
    asked = sample(None, means="group"), answered("Bo", confidence_source="direct", model_answer="Bo")
    assert metrics_of(settled, asked)["prior_accuracy"]["mean"] == 100
    assert "prior_accuracy" not in metrics_of(asked)


def test_the_mean_is_over_tasks_and_a_failed_or_unparsed_sample_is_wrong():
    found = metrics_of(
        (sample(), answered("Ann")),
        (sample(), answered("Bo")),
        (sample(), answered(None, outcome="unparsed")),
        (sample(), Result("s", "sti", failure=Failure("decode", "broken"))),
        (sample(None), answered("Ann")),
        (sample(task="pcr"), answered("Ann", task="pcr")),
    )
    assert found["accuracy"] == {"pcr": 100, "sti": 25, "mean": 62.5}
    assert found["scored"] == {"pcr": 1, "sti": 4}


def test_without_gold_answers_every_figure_is_null():
    found = metrics_of((sample(None), answered("Ann", confidence=0.5)))
    assert (
        found["accuracy"] == found["accuracy_interval"] == found["baselines"]["chance"] == {"sti": None, "mean": None}
    )
    assert (found["calibration"]["expected_error"], found["breakdowns"]) == (None, {})


def test_the_model_and_the_prior_are_scored_alone():
    found = metrics_of(
        (sample(), answered("Ann", model_answer="Bo", prior_answer="Ann")),
        (sample(), answered("Ann", model_answer="Ann", prior_answer="Ann")),
    )
    assert (found["model_accuracy"]["mean"], found["prior_accuracy"]["mean"]) == (50, 100)


def test_an_interval_worked_by_hand():
    # Scenes at 20, 40, 60 and 80%: the mean's variance is 1/60, which 15 independent samples would give.
    # With t(3) = 3.182, Wilson's half-width at one half is t / (2 sqrt(15 + t^2)) = 0.3174.
    assert interval([20, 40, 60, 80], 100) == pytest.approx((0.1826, 0.8174), abs=1e-4)


def test_scenes_that_agree_are_worth_no_more_than_their_samples():
    # t / (2 sqrt(400 + t^2)) = 0.0786
    assert interval([50] * 4, 100) == pytest.approx((0.4214, 0.5786), abs=1e-4)
    low, high = interval([5] * 4, 5)
    assert (low, high) == pytest.approx((20 / (20 + 3.1824**2), 1), abs=1e-4)


def test_one_scene_gives_no_interval():
    assert interval([50], 100) is None


@pytest.mark.parametrize("scenes", [4, 30])
def test_the_interval_covers_the_truth_when_scenes_differ(scenes):
    random = np.random.default_rng(0)
    spans = [interval(random.binomial(30, random.beta(3, 2, scenes)), 30) for _ in range(500)]
    assert 0.93 <= np.mean([low <= 0.6 <= high for low, high in spans]) <= 0.995


def test_baselines_worked_by_hand():
    found = metrics_of(
        (sample("Ann", gold=said("Cy", "Ann", "Bo", "Bo")), answered("Di")),
        (sample("Cy", gold=said("Cy", "Ann", "Bo")), answered("Di")),
        (sample("Bo", gold=said("Bo")), answered("Di")),  # A guess among the others cannot be right.
        (sample("Ann"), answered("Di", said("Ann", None, "Bo"))),  # No gold turns, so the run's own.
    )
    assert found["baselines"]["previous_speaker"]["sti"] == 50
    assert found["baselines"]["chance"]["sti"] == 25


def test_chance_is_null_where_nobody_knows_how_many_people_there_are():
    assert metrics_of((sample(), answered("Ann")), participants=0)["baselines"]["chance"]["mean"] is None


def test_calibration_worked_by_hand():
    given = [("Ann", 1.0), ("Bo", 0.9), ("Ann", 0.3), ("Bo", 0.3), ("Ann", None)]
    found = metrics_of(*((sample(), answered(name, confidence=sure)) for name, sure in given))["calibration"]
    assert found["expected_error"] == 32.5  # (|1 - 1.9| + |1 - 0.6|) / 4
    assert found["brier_score"] == 0.3475  # (0 + 0.81 + 0.49 + 0.09) / 4
    assert found["bins"][9] == {"range": [90, 100], "of": 2, "confidence": 95, "accuracy": 50}


def test_breakdowns_by_scene_split_and_other_columns():
    found = metrics_of(
        (sample(scene="a", split="test"), answered("Ann")),
        (sample(scene="a", split="test", extra={"light": "dim"}), answered("Bo")),
        (sample(scene="b", split="train", extra={"light": "dim"}), answered("Bo")),
        (sample(scene="b", split="train", extra={"light": "day"}), answered("Bo")),
    )["breakdowns"]
    means = {
        name: {value: each["accuracy"]["mean"] for value, each in groups.items()} for name, groups in found.items()
    }
    assert means == {
        "scene": {"a": 50, "b": 0},
        "light": {"": 100, "day": 0, "dim": 0},
        "split": {"test": 50, "train": 0},
    }
    assert found["light"]["dim"]["scored"] == {"sti": 2}
    assert found["light"]["dim"]["accuracy_interval"]["mean"][0] == 0


def test_a_column_with_a_value_for_every_sample_is_left_out_and_named():
    count = groups.MOST_VALUES + 1
    found = metrics_of(*((sample(extra={"note": str(n), "room": "a"}), answered("Ann")) for n in range(count)))
    assert list(found["breakdowns"]) == ["scene", "room"]
    assert "`note`" in found["breakdowns_left_out"][0]


def test_a_signed_link_in_a_column_loses_its_signature():
    found = metrics_of((sample(extra={"source": "s3://user:secret@bucket/a.mp4?key=secret"}), answered("Ann")))
    assert list(found["breakdowns"]["source"]) == ["s3://bucket/a.mp4"]


def test_failures_that_differ_in_a_path_or_a_number_are_one_reason():
    reasons = ["/a/1.mp4 lasts 3.5 s", "s3://b/x.mp4 lasts 12 s", *("x" * n for n in range(1, 200))]
    found = metrics_of(*((sample(), Result("s", "sti", failure=Failure("decode", why))) for why in reasons))["failures"]
    assert {"stage": "decode", "samples": 2, "first_sample": "s", "reason": reasons[0]} in found
    assert (len(found), sum(group["samples"] for group in found)) == (failures.MOST_REASONS + 1, len(reasons))
