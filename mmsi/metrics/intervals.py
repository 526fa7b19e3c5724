"""Uncertainty with the scene as the unit: samples of one scene share people, microphones and often seconds."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.integer]
Values = NDArray[np.floating]

TAIL = 0.025  # On each side of a 95% interval.
ENOUGH_SCENES = 5
"""With four scenes, all favour one of two equal systems by chance in 1 case of 16, which is over 5%."""
COLLAPSE = 0.25
"""With fewer than ENOUGH_SCENES, only a change larger than this counts as real."""
_SIGN_FLIP_TAIL = 0.04  # Under 5%, and over the 1 in 32 of five scenes that all agree.
_SCENES_ENUMERATED = 12


@dataclass(frozen=True, slots=True)
class Spread:
    """How a weighted mean varies from scene to scene."""

    variance: float
    degrees_of_freedom: float

    def quantile(self, tail: float) -> float:
        from scipy.special import stdtrit  # Slow to import, and a run of one scene never comes here.

        return float(stdtrit(self.degrees_of_freedom, 1 - tail))


def task_weights(tasks: Codes) -> Values:
    """Each sample's weight in the plain mean of the tasks' accuracies."""
    counts = np.bincount(tasks)
    return 1 / (np.count_nonzero(counts) * counts[tasks])


def effective_scenes(weights: Values, scenes: Codes) -> float:
    """Kish's effective number of scenes. One huge scene among small ones gives little over one."""
    return float(1 / np.square(np.bincount(scenes, weights)).sum())


def spread(values: Values, weights: Values, scenes: Codes) -> Spread | None:
    """The leave-one-scene-out jackknife, or None for a single scene. `weights` add up to one."""
    shares = np.bincount(scenes, weights)
    present = shares > 0
    count = int(present.sum())
    if count < 2:
        return None
    residuals = np.bincount(scenes, weights * (values - weights @ values))
    moves = residuals[present] / (1 - shares[present])
    variance = float(np.square(moves).sum()) * (count - 1) / count
    return Spread(variance, max(1.0, effective_scenes(weights, scenes) - 1))


def accuracy_interval(right: Values, weights: Values, scenes: Codes) -> tuple[float, float] | None:
    """Wilson's interval at the effective sample size, given the variance between scenes. It stays within 0 and 1."""
    between = spread(right, weights, scenes)
    if between is None:
        return None
    share = min(1.0, float(weights @ right))
    effective_size = float(1 / np.square(weights).sum())
    if between.variance > 0 and 0 < right.sum() < len(right):
        effective_size = min(effective_size, share * (1 - share) / between.variance)
    shrinkage = between.quantile(TAIL) ** 2 / effective_size
    centre = (share + shrinkage / 2) / (1 + shrinkage)
    margin = math.sqrt(shrinkage * share * (1 - share) + shrinkage**2 / 4) / (1 + shrinkage)
    return max(0.0, centre - margin), min(1.0, centre + margin)


def mean_interval(values: Values, scenes: Codes, most: float = 1) -> tuple[float, float] | None:
    """Of a mean of values from 0 to `most`: Wilson's if they are hits and misses, and otherwise Student's."""
    weights = np.full(len(values), 1 / len(values))
    if most == 1 and np.isin(values, (0, 1)).all():
        return accuracy_interval(values, weights, scenes)
    between = spread(values, weights, scenes)
    if between is None:
        return None
    mean, margin = float(values.mean()), between.quantile(TAIL) * math.sqrt(between.variance)
    return max(0.0, mean - margin), min(most, mean + margin)


def paired_margin(changes: Values, weights: Values, scenes: Codes, tail: float = TAIL) -> float:
    """How far the mean of `changes` (from -1 to 1 a sample) may be from the truth: the widest of several margins."""
    one_flip = float(weights.max())
    # McNemar's: a handful of flips proves nothing, however evenly they fall over the scenes.
    margins = [NormalDist().inv_cdf(1 - tail) * math.sqrt(np.square(weights * changes).sum()) + one_flip]
    if changes.any() and (between := spread(changes, weights, scenes)):
        # Counts are whole numbers, so scenes can agree exactly by luck. The added flip keeps the variance above zero.
        margins.append(between.quantile(tail) * math.sqrt(between.variance + one_flip**2))
    if np.count_nonzero(np.bincount(scenes)) < ENOUGH_SCENES:
        margins.append(min(float(weights @ np.abs(changes)), COLLAPSE))
    change = abs(float(weights @ changes))
    if max(margins) < change <= COLLAPSE and _sign_flip_p(np.bincount(scenes, weights * changes)) > _SIGN_FLIP_TAIL:
        return change  # The interval reaches zero.
    return max(margins)


def _sign_flip_p(totals: NDArray[np.number]) -> float:
    """A one-sided sign-flip permutation test of the scenes' totals. Unlike a t-test, it does not assume normality.

    The signs of the largest scenes are enumerated, and the sum of the rest is taken as normal.
    """
    from scipy.special import ndtr

    sizes = np.sort(np.abs(totals))[::-1]
    sums = np.zeros(1)
    for size in sizes[:_SCENES_ENUMERATED]:
        sums = np.concatenate([sums - size, sums + size])
    rest = math.sqrt(np.square(sizes[_SCENES_ENUMERATED:]).sum())
    beyond = sums - abs(totals.sum())
    return float(np.mean(ndtr(beyond / rest) if rest else beyond > -1e-12))
