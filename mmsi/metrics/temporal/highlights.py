"""How well scored moments rank a video's two-second clips."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from mmsi.corpus.limits import MAX_CLIP_SECONDS, MAX_TIME_SECONDS
from mmsi.metrics.temporal.names import CORRECTED
from mmsi.records import Clip, Event
from mmsi.temporal.videos import CLIP_SECONDS

LEVELS = {"": 4, "_good": 3, "_fair": 2}
"""The least rating of a positive clip, by the suffix of its figures. The headline's level is called VeryGood."""
SUMMARY_SHARE = 0.15  # Of a video's length: the usual size of a summary on TVSum and SumMe.

Scores = NDArray[np.float64]


def highlight_figures(clip: Clip, gold: Sequence[Event], found: Sequence[Event]) -> dict[str, float]:
    duration, gold, found = _from_start(clip, gold, found)
    ratings = _ratings(gold, duration)
    official, aligned = (_clip_scores(found, duration, place) for place in (_clip_before, _clip_of))
    figures: dict[str, float] = {}
    for suffix, least in LEVELS.items():
        corrected = _ranking(aligned, ratings >= least) if found else (0.0, 0.0)
        for name, value, fair in zip(("map", "hit1"), _ranking(official, ratings >= least), corrected, strict=True):
            figures |= {name + suffix: value, name + suffix + CORRECTED: fair}
    return figures


def summary_figures(clip: Clip, gold: Sequence[Event], found: Sequence[Event]) -> dict[str, float]:
    """No published scorer exists to agree with, so this one has none of the highlights' quirks."""
    duration, gold, found = _from_start(clip, gold, found)
    importance = _ratings([replace(event, ratings=()) for event in gold], duration)
    least = np.sort(importance, axis=0)[-math.ceil(SUMMARY_SHARE * len(importance))]
    positive = (importance >= least) & (importance > 0)
    ranked = _ranking(_clip_scores(found, duration, _clip_of), positive) if found else (0.0, 0.0)
    return dict(zip(("map", "hit1"), ranked, strict=True))


def average_precision(scores: Scores, positive: NDArray[np.bool_]) -> float:
    """QVHighlights' own: every rise in recall weighs the same, however large it is."""
    if not positive.any():
        return 0.0
    order = np.argsort(-scores, kind="stable")
    cut_offs = np.flatnonzero(np.append(scores[order][1:] != scores[order][:-1], True))
    hits = np.cumsum(positive[order])[cut_offs]
    precision = np.maximum.accumulate((hits / (cut_offs + 1))[::-1])[::-1]
    return float(precision[np.diff(hits, prepend=0) > 0].mean())


def _ranking(scores: Scores, positive: NDArray[np.bool_]) -> tuple[float, float]:
    """mAP and HIT@1. `positive` has a row for each clip and a column for each rater."""
    count, top = len(positive), int(scores.argmax())
    fitted = np.pad(scores[:count], (0, max(0, count - len(scores))))
    return fmean(average_precision(fitted, rater) for rater in positive.T), float(top < count and positive[top].any())


def _from_start(clip: Clip, gold: Sequence[Event], found: Sequence[Event]) -> tuple[float, list[Event], list[Event]]:
    """The duration, and the events in seconds from the clip's start."""

    def moved(events: Sequence[Event]) -> list[Event]:
        return [
            replace(each, start=round(each.start - clip.start, 9), end=round(each.end - clip.start, 9))
            for each in events
            if clip.start <= each.start and each.end <= MAX_TIME_SECONDS
        ]

    gold, found = moved(gold), moved(found)
    if clip.end is not None:
        return round(clip.end - clip.start, 9), gold, found
    named = [*gold, *(each for each in found if each.end <= MAX_CLIP_SECONDS)]
    return CLIP_SECONDS * max((_covered(each, _clip_of).stop for each in named), default=1), gold, found


def _count(duration: float) -> int:
    return max(1, math.floor(duration / CLIP_SECONDS))


def _clip_of(time: float) -> int:
    return math.floor(time / CLIP_SECONDS)


def _clip_before(time: float) -> int:
    """TimeChat's rule. It sends the time at which a clip starts, which is the training target, to the clip before."""
    return max(0, math.floor((time - 1) / CLIP_SECONDS))


def _covered(event: Event, place: Callable[[float], int]) -> range:
    if event.start == event.end:
        return range(place(event.start), place(event.start) + 1)
    return range(_clip_of(event.start), math.ceil(event.end / CLIP_SECONDS))


def _ratings(gold: Sequence[Event], duration: float) -> Scores:
    """By clip and rater. A score without ratings is that of every rater."""
    ratings = np.zeros((_count(duration), max((len(event.ratings) for event in gold), default=0) or 1))
    for event in gold:
        clips = _covered(event, _clip_of)
        if event.start == event.end <= duration:  # As for a prediction, the odd end of a video joins its last clip.
            clips = range(min(clips.start, len(ratings) - 1), clips.stop)
        given = np.append(event.ratings, [event.score or 0.0] * (ratings.shape[1] - len(event.ratings)))
        ratings[clips.start : clips.stop] = np.maximum(ratings[clips.start : clips.stop], given)
    return ratings


def _clip_scores(found: Sequence[Event], duration: float, place: Callable[[float], int]) -> Scores:
    """Moments are placed in the video's clips. Scores given clip by clip are taken as they are, however many."""
    count = _count(duration)
    received: dict[int, tuple[float, int]] = {}
    for event in found:
        is_moment = event.start == event.end
        if is_moment and event.start > duration:
            continue
        for index in [min(place(event.start), count - 1)] if is_moment else _covered(event, place):
            total, number = received.get(index, (0.0, 0))
            received[index] = total + (event.score or 0.0), number + 1  # `sum` would round otherwise, and break ties.
    by_clip = found and all(event.start < event.end for event in found)
    scores = np.zeros(max(max(received, default=0) + 1, 0 if by_clip else count))
    for index, (total, number) in received.items():
        scores[index] = total / number
    return scores
