"""Each figure on data small enough to work out by hand."""

import math

import numpy as np
import pytest

from mmsi.comparison.gate import decide_temporal
from mmsi.metrics.intervals import mean_interval
from mmsi.metrics.temporal import grounding, meteor
from mmsi.metrics.temporal.captioning import Video
from mmsi.metrics.temporal.cider import cider
from mmsi.metrics.temporal.highlights import average_precision, highlight_figures, summary_figures
from mmsi.metrics.temporal.substitute_meteor import SubstituteMeteor
from mmsi.metrics.temporal.tokens import tokens
from mmsi.records import Clip, Event

approx = pytest.approx


def clip(end, start=0.0):
    return Clip("s", "video", "highlights", None, start, end)


def moment(time, score):
    return Event(time, time, score=score)


def rated(index, *ratings, start=0):
    return Event(start + 2 * index, start + 2 * index + 2, score=sum(ratings) / len(ratings), ratings=ratings)


def substitute(hypothesis, reference):
    return SubstituteMeteor().align(tokens(hypothesis), tokens(reference))


def test_an_iou_on_the_threshold_counts_in_grounding_but_not_in_captioning():
    gold, found = [Event(0, 10, "a")], [Event(0, 5, "a")]
    assert grounding.figures(gold, found) == {"r1_at_0.3": 1, "r1_at_0.5": 1, "r1_at_0.7": 0, "mean_iou": 0.5}
    figures = Video(gold, found).figures()
    assert (figures["recall_at_0.3"], figures["recall_at_0.5"]) == (1, 0)


def test_grounding_takes_the_best_gold_span_and_survives_empty_ones():
    assert grounding.figures([Event(0, 1), Event(4, 8)], [Event(5, 8), Event(0, 1)])["mean_iou"] == 0.75
    assert grounding.figures([Event(3, 3)], [Event(3, 3)])["mean_iou"] == 0


def test_average_precision_weighs_every_rise_in_recall_alike():
    # The cut-offs give 1/1, 1/2 and then, with two tied positives, 3/4.
    assert average_precision(np.array([3, 2, 1, 1, 0.0]), np.array([1, 0, 1, 1, 0], bool)) == approx((1 + 3 / 4) / 2)
    # 1/2 is raised to the 2/3 that follows it.
    assert average_precision(np.array([3, 2, 1.0]), np.array([0, 1, 1], bool)) == approx(2 / 3)


@pytest.mark.parametrize("start", [0, 100.1])
def test_the_start_of_a_clip_lands_in_the_one_before_unless_corrected(start):
    figures = highlight_figures(clip(start + 8, start), [rated(2, 4, 4, 2, start=start)], [moment(start + 4, 3)])
    assert (figures["hit1"], figures["hit1_corrected"]) == (0, 1)
    assert figures["map"] == approx((1 / 4 + 1 / 4 + 0) / 3)
    assert (figures["map_corrected"], figures["map_fair_corrected"]) == approx((2 / 3, 1))


def test_no_answer_picks_the_first_clip_unless_corrected():
    figures = highlight_figures(clip(8), [rated(0, 4)], [])
    assert [figures[name] for name in ("hit1", "map", "hit1_corrected", "map_corrected")] == [1, 1 / 4, 0, 0]


def test_moments_in_one_clip_are_averaged_and_those_past_the_end_dropped():
    found = [moment(1, 5), moment(2, 1), moment(7, 3.5), moment(7.1, -9)]
    assert highlight_figures(clip(7), [rated(2, 4)], found)["hit1"] == 1


def test_scores_by_clip_are_ranked_before_they_are_cut_or_padded():
    def figures(*scores):
        found = [Event(2 * index, 2 * index + 2, score=score) for index, score in enumerate(scores)]
        ranked = highlight_figures(clip(6), [rated(1, 4)], found)
        return ranked["hit1"], ranked["map"]

    assert figures(0, 1, 0, 2) == (0, 1)
    assert figures(-2, -1) == (1, 1 / 2)


def test_a_summary_is_judged_on_the_best_of_its_gold_moments():
    gold = [moment(0, 2), moment(4, 5), moment(10, 4)]  # Of ten clips, the best two are positive.
    assert summary_figures(clip(20), gold, gold) == {"map": 1, "hit1": 1}
    assert summary_figures(clip(20), gold, [moment(0, 5), moment(5, 3)]) == {
        "map": approx((1 / 2 + 2 / 10) / 2),
        "hit1": 0,
    }
    assert summary_figures(clip(None), gold, []) == {"map": 0, "hit1": 0}


def test_precision_and_recall_are_not_one_to_one():
    figures = Video([Event(0, 10), Event(20, 30)], [Event(0, 10), Event(0, 8), Event(50, 60), Event(70, 80)]).figures()
    assert (figures["precision"], figures["recall"]) == approx((7 / 16, 1 / 2))
    assert (figures["f1"], figures["events_predicted"]) == approx((7 / 15, 4))


def test_cider():
    pair = ("cut", "onions"), ("cut", "onions")
    assert cider([pair]) == 0
    assert cider([pair, (("stir",), None)]) == approx(10 * (1 + 1 + 0 + 0) / 4 / 2)
    longer = ("cut", "red", "onions"), ("cut", "onions")
    assert cider([longer, (("stir",), None)]) == approx(10 * 2 / math.sqrt(6) / 4 * math.exp(-1 / 72) / 2)


def test_tokens_are_those_of_stanfords_tokenizer():
    caption = (
        "He can't (really) add 1/2 cup & 1,000.5 g at 9:30... "
        'Mr. Smith\u2019s dogs\' stir-fry: "gonna" be 50%; e.g. café!'
    )
    assert " ".join(tokens(caption)) == (
        "he ca n't -lrb- really -rrb- add 1/2 cup & 1,000.5 g at 9:30 "
        "mr. smith 's dogs stir-fry gon na be 50 % e.g. café"
    )


def test_the_substitute_follows_meteors_formula():
    assert meteor.score([substitute("Cut the onion.", "cut the onion")]) == 1
    precision, recall = (0.75 + 0.6 * 0.75) / 1.5, (0.75 + 0.6 * 0.75) / 1.75
    mean = precision * recall / (0.85 * precision + 0.15 * recall)
    assert meteor.score([substitute("cut onions", "cut the onion")]) == approx(mean * (1 - 0.6))
    assert meteor.score([substitute("stir", "stir"), substitute("fry", "boil")]) == approx(0.5)


def test_soda_keeps_the_order_and_the_official_misalignment_of_over_ten_predictions():
    def figures(gold, found):
        return Video(gold, found).meteor_figures(SubstituteMeteor())

    events = [Event(10 * place, 10 * place + 10, f"word{place}") for place in range(11)]
    assert figures(events[:2], events[1::-1])["soda_c"] == approx(1 / 2)
    eleven = figures(events, events)
    assert [eleven[name] for name in ("soda_c", "soda_c_columns_in_order", "meteor")] == approx([2 / 11, 1, 1])
    short = figures([Event(0, 10, "stir sauce")], [Event(0, 10, "stir")])
    assert (short["soda_c"], short["soda_c_corrected"]) == approx((0.4 * 0.5 / 0.575, 0.4 * 0.5 / 0.925))


@pytest.mark.slow
def test_an_interval_is_students_over_videos():
    values = np.array([0.1, 0.1, 0.2, 0.2, 0.3, 0.3])
    assert mean_interval(values, np.array([0, 0, 1, 1, 2, 2])) == approx((0, 0.2 + 4.302653 * 0.1 / math.sqrt(3)))
    assert mean_interval(values, np.zeros(6, int)) is None


@pytest.mark.slow
def test_the_gate_sees_a_drop_in_a_small_figure_and_seldom_cries_wolf():
    random, videos = np.random.default_rng(0), np.arange(200) // 4

    def fires(factor):
        old, new = (random.exponential(0.01, 50)[videos] * random.random(200) for _ in range(2))
        return bool(decide_temporal({"SODA_c": (old, factor * new, videos)}).reasons)

    assert sum(fires(1) for _ in range(200)) <= 10
    assert sum(fires(0.3) for _ in range(50)) >= 45
