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
"""Four scenes that each favour one of two equal systems all favour the same one in 1 case of 16, which is over 5%."""
COLLAPSE = 0.25
"""With fewer scenes, then, any flip may be the scenes' own doing, and only a change past this is taken as real."""
_COIN_TAIL = 0.04  # Under 5%, and over the 1 in 32 of five scenes that all agree.
_SCENES_TOSSED = 12


@dataclass(frozen=True, slots=True)
class Spread:
    """How a weighted mean varies from scene to scene."""

    variance: float
    freedom: float

    def quantile(self, tail: float) -> float:
        from scipy.special import stdtrit  # Slow to import, and a run of one scene never comes here.

        return float(stdtrit(self.freedom, 1 - tail))


def task_weights(tasks: Codes) -> Values:
    """Each sample's weight in the plain mean of the tasks' accuracies."""
    counts = np.bincount(tasks)
    return 1 / (np.count_nonzero(counts) * counts[tasks])


def effective_scenes(weights: Values, scenes: Codes) -> float:
    """The number of equal scenes that would tell as much (Kish). One huge scene among small ones is little over one."""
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
    """Wilson's interval at the number of independent samples that the scenes are worth, so it stays within 0 and 1."""
    between = spread(right, weights, scenes)
    if between is None:
        return None
    share = min(1.0, float(weights @ right))
    worth = float(1 / np.square(weights).sum())
    if between.variance > 0 and 0 < right.sum() < len(right):
        worth = min(worth, share * (1 - share) / between.variance)
    pull = between.quantile(TAIL) ** 2 / worth
    centre = (share + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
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
    if max(margins) < change <= COLLAPSE and _chance_by_coin_toss(np.bincount(scenes, weights * changes)) > _COIN_TAIL:
        return change  # The interval reaches zero.
    return max(margins)


def _chance_by_coin_toss(totals: NDArray[np.number]) -> float:
    """The chance of so large a sum if each scene's sign were a coin toss. Unlike t, it assumes no bell curve.

    Every toss of the largest scenes is counted, and the sum of the rest is taken as normal.
    """
    from scipy.special import ndtr

    sizes = np.sort(np.abs(totals))[::-1]
    sums = np.zeros(1)
    for size in sizes[:_SCENES_TOSSED]:
        sums = np.concatenate([sums - size, sums + size])
    rest = math.sqrt(np.square(sizes[_SCENES_TOSSED:]).sum())
    beyond = sums - abs(totals.sum())
    return float(np.mean(ndtr(beyond / rest) if rest else beyond > -1e-12))
