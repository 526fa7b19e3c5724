"""Active speaker detection: whether a face's lips move, and move with the sound."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmsi.faces.tracks import STEP, Floats, Track, clarity

RESTING = -3.7
"""The log odds of a mouth that does not move."""

_TALKING_LIPS, _TALKING_GAP = 0.025, 0.02  # Changes from frame to frame in ordinary speech.
_MOTION_SECONDS, _PHRASE_SECONDS, _SYLLABLE_SECONDS = 0.9, 2.3, 0.56
_MOTION_WEIGHT, _PHRASE_WEIGHT, _SYLLABLE_WEIGHT = 3.7, 2.5, 4.0
_LEAST_CORRELATION, _LATE_COST = -0.1, 0.1
_MODEL_WEIGHT, _MODEL_LIMIT = 0.5, 3.0
_STEADY = 5  # Readings.
_UNHEARD = -6.0


def log_odds(track: Track) -> Floats:
    """At each reading, that this face is the one heard. NaN where speech is heard and the mouth cannot be seen."""
    seen = ~np.isnan(track.lips)
    gap = np.nan_to_num(track.mouths)
    # Each is capped, so that one jolt does not pass for talk.
    by_pixels = (np.nan_to_num(track.lips) / _TALKING_LIPS).clip(0, 4)
    by_mesh = (np.abs(np.diff(gap, prepend=gap[0])) / _TALKING_GAP).clip(0, 2.5)
    motion, loudness = (by_pixels + by_mesh) / 2, np.nan_to_num(track.loudness)

    def mean(values: Floats, seconds: float) -> Floats:
        return _running_sum(values * seen, track.times, seconds) / _running_sum(seen, track.times, seconds).clip(1)

    def correlation(one: Floats, other: Floats) -> Floats:
        means = [mean(each, _PHRASE_SECONDS) for each in (one, other, one * other, one * one, other * other)]
        spread = np.sqrt((means[3] - means[0] ** 2).clip(0) * (means[4] - means[1] ** 2).clip(0))
        return ((means[2] - means[0] * means[1]) / (spread + 1e-6)).clip(_LEAST_CORRELATION)

    # The mouth starts and stops with the phrase, and opens with each syllable. Chewing and muted talk do neither.
    by_phrase = correlation(mean(motion, 3 * STEP), mean(loudness, 3 * STEP))
    opening, swell = (each - mean(each, _SYLLABLE_SECONDS) for each in (gap, loudness))
    # A recording's sound is often a frame or two late.
    by_syllable = np.maximum(correlation(opening, swell), correlation(opening, np.r_[swell[1:], 0]) - _LATE_COST)
    moving = mean(motion, _MOTION_SECONDS).clip(0, 1)
    odds = RESTING + moving * (_MOTION_WEIGHT + _PHRASE_WEIGHT * by_phrase + _SYLLABLE_WEIGHT * by_syllable)
    # A mesh that comes and goes, as in profile, jumps about whatever the mouth does.
    odds = np.where(seen & (_running_sum(seen, track.times, _MOTION_SECONDS) >= _STEADY), odds, np.nan)
    model = _MODEL_WEIGHT * track.talking.clip(-_MODEL_LIMIT, _MODEL_LIMIT)
    odds = np.where(np.isnan(model), odds, np.nan_to_num(odds) + model)
    return np.where(track.speech > 0, odds, _UNHEARD)


def _running_sum(values: np.ndarray, times: Floats, seconds: float) -> Floats:
    """Over a window around each reading."""
    first, last = np.searchsorted(times, times - seconds / 2), np.searchsorted(times, times + seconds / 2, "right")
    sums = np.r_[0, np.cumsum(values, dtype=np.float64)]
    return sums[last] - sums[first]


class Seen(NamedTuple):
    """What a mouth did during some speech. Each moment is weighed by how nearly the face is seen from the front."""

    odds: float = 0.0  # The weighed sum of the log odds, times their seconds.
    weight: float = 0.0
    seconds: float = 0.0


class Evidence:
    """The tracks of one person, to be asked about spans of speech."""

    def __init__(self, tracks: Sequence[Track]) -> None:
        rows: dict[str, list[Floats]] = defaultdict(list)
        for track in tracks:
            odds, weights = log_odds(track), _frontal(track)
            own = np.column_stack([track.times, odds * weights, weights, np.ones(len(odds))])
            rows[track.video].append(own[(track.speech > 0) & ~np.isnan(odds)])
        self._by_video: dict[str, tuple[Floats, Floats]] = {}
        for video, table in ((video, np.concatenate(own)) for video, own in rows.items()):
            table = table[table[:, 0].argsort()]
            self._by_video[video] = table[:, 0], np.vstack([np.zeros(3), table[:, 1:].cumsum(axis=0) * STEP])

    def during(self, video: str, start: float, end: float) -> Seen:
        if video not in self._by_video:
            return Seen()
        times, sums = self._by_video[video]
        first, last = np.searchsorted(times, [start, end])
        return Seen(*(sums[last] - sums[first]).tolist())


def _frontal(track: Track) -> Floats:
    """A model reads a profile too, but the mesh guesses at half of the mouth."""
    posed = ~np.isnan(track.poses[:, 0])
    if not posed.any():
        return np.ones(len(posed))
    return np.where(np.isnan(track.talking), np.interp(track.times, track.times[posed], clarity(track.poses[posed])), 1)
