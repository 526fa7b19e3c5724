"""Active speaker detection: whether a face's lips move, and move with the sound."""

from collections.abc import Sequence

import numpy as np

from mmsi.faces.tracks import STEP, Floats, Track

RESTING = -3.7
"""The log odds of a mouth that does not move."""

_TALKING_LIPS, _TALKING_GAP = 0.025, 0.02  # Changes from frame to frame in ordinary speech.
_MOTION_SECONDS, _PHRASE_SECONDS, _SYLLABLE_SECONDS = 0.9, 2.3, 0.56
_MOTION_WEIGHT, _PHRASE_WEIGHT, _SYLLABLE_WEIGHT = 3.0, 3.0, 4.0
_MODEL_WEIGHT, _MODEL_LIMIT = 0.5, 3.0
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
        return _running_mean(values, seen, track.times, seconds)

    def correlation(one: Floats, other: Floats) -> Floats:
        means = [mean(each, _PHRASE_SECONDS) for each in (one, other, one * other, one * one, other * other)]
        spread = np.sqrt((means[3] - means[0] ** 2).clip(0) * (means[4] - means[1] ** 2).clip(0))
        return (means[2] - means[0] * means[1]) / (spread + 1e-6)

    # The mouth starts and stops with the phrase, and opens with each syllable. Chewing and muted talk do neither.
    by_phrase = correlation(mean(motion, 3 * STEP), mean(loudness, 3 * STEP))
    by_syllable = correlation(gap - mean(gap, _SYLLABLE_SECONDS), loudness - mean(loudness, _SYLLABLE_SECONDS))
    moving = mean(motion, _MOTION_SECONDS).clip(0, 1)
    odds = RESTING + moving * (_MOTION_WEIGHT + _PHRASE_WEIGHT * by_phrase + _SYLLABLE_WEIGHT * by_syllable)
    odds = np.where(seen, odds, np.nan)
    model = _MODEL_WEIGHT * track.talking.clip(-_MODEL_LIMIT, _MODEL_LIMIT)
    odds = np.where(np.isnan(model), odds, np.nan_to_num(odds) + model)
    return np.where(track.speech > 0, odds, _UNHEARD)


def _running_mean(values: Floats, seen: np.ndarray, times: Floats, seconds: float) -> Floats:
    """Over the readings that are `seen` within a window around each."""
    first, last = np.searchsorted(times, times - seconds / 2), np.searchsorted(times, times + seconds / 2, "right")
    sums, counts = (np.r_[0, np.cumsum(each, dtype=np.float64)] for each in (values * seen, seen))
    return (sums[last] - sums[first]) / np.maximum(counts[last] - counts[first], 1)


class Evidence:
    """What some tracks of one person say about spans of speech."""

    def __init__(self, tracks: Sequence[Track]) -> None:
        self._by_video: dict[str, tuple[Floats, Floats]] = {}
        for video in {track.video for track in tracks}:
            own = [track for track in tracks if track.video == video]
            times = np.concatenate([track.times for track in own])
            odds = np.concatenate([np.where(track.speech > 0, log_odds(track), np.nan) for track in own])
            order = np.argsort(times)[~np.isnan(odds[np.argsort(times)])]
            self._by_video[video] = times[order], np.r_[0, np.cumsum(odds[order])]

    def during(self, video: str, start: float, end: float) -> tuple[float, float]:
        """The sum of the log odds times their seconds, and the seconds for which the mouth was seen."""
        if video not in self._by_video:
            return 0.0, 0.0
        times, sums = self._by_video[video]
        first, last = np.searchsorted(times, [start, end])
        return float(sums[last] - sums[first]) * STEP, float(last - first) * STEP
