"""The regression gate: the paired difference in accuracy, and the rule that turns it into a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mmsi.corpus.problems import counted
from mmsi.metrics.figures import percent, task_title
from mmsi.metrics.intervals import (
    COLLAPSE,
    ENOUGH_SCENES,
    TAIL,
    Codes,
    Values,
    effective_scenes,
    paired_margin,
    task_weights,
)

# A fall in one task can hide behind a rise in another, so tasks are tested too. With the mean's 2.5%, the chances of
# a false alarm add up to 3.5%, which leaves room under 5% for what is approximate in each test.
_TAIL_OF_ALL_TASKS = 0.01
_TAIL_BESIDE_ACCURACY = 0.01  # What the temporal tasks share where accuracy is gated too.
_PLENTY_OF_SCENES = 20


@dataclass(frozen=True, slots=True)
class Difference:
    """Figures in percent, and new minus old in points."""

    old: float
    new: float
    difference: float
    interval: tuple[float, float]
    samples: int
    scenes: int
    worse: int
    better: int
    drop_beyond_noise: bool


@dataclass(frozen=True, slots=True)
class Verdict:
    accuracy: dict[str, Difference]  # By task, then `mean`; of temporal tasks, by the title of their figure.
    reasons: list[str]  # Why it is a regression; none if it is not.
    warnings: list[str]


def decide(
    old: ArrayLike, new: ArrayLike, tasks: ArrayLike, scenes: ArrayLike, max_drop: float | None = None
) -> Verdict:
    """`old` and `new` say whether each sample was answered rightly. `max_drop` is in points."""
    was, now = np.asarray(old, dtype=float), np.asarray(new, dtype=float)
    names, task_codes = np.unique(tasks, return_inverse=True)
    scene_codes = np.unique(scenes, return_inverse=True)[1]
    weights = task_weights(task_codes)
    mean = _difference(was, now, weights, scene_codes, TAIL)
    accuracy = {str(names[0]): mean}
    reasons = [f"mean accuracy fell by {-mean.difference:.1f} points, beyond noise"] * mean.drop_beyond_noise
    for code, name in enumerate(map(str, names) if len(names) > 1 else ()):
        part = task_codes == code
        own = task_weights(task_codes[part])
        accuracy[name] = _difference(was[part], now[part], own, scene_codes[part], _TAIL_OF_ALL_TASKS / len(names))
        if accuracy[name].drop_beyond_noise:
            reasons.append(f"{task_title(name)} accuracy fell by {-accuracy[name].difference:.1f} points, beyond noise")
    if max_drop is not None and round(100 * float(weights @ (was - now)), 6) > max_drop:
        reasons.append(f"mean accuracy fell by {-mean.difference:g} points, more than --max-drop {max_drop:g}")
    return Verdict(accuracy | {"mean": mean}, reasons, _warnings(mean, effective_scenes(weights, scene_codes)))


def decide_temporal(
    tasks: Mapping[str, tuple[ArrayLike, ArrayLike, ArrayLike]], max_drop: float | None = None, *, alone: bool = True
) -> Verdict:
    """`tasks` has each sample's old and new score, from 0 to 1, and its video, under the title of their figure.

    Different metrics cannot be averaged, so each task is tested by itself. `alone` means that no accuracy is gated too.
    """
    verdict = Verdict({}, [], [])
    for title, (old, new, videos) in tasks.items():
        was, now = np.asarray(old, dtype=float), np.asarray(new, dtype=float)
        weights, codes = np.full(len(was), 1 / len(was)), np.unique(videos, return_inverse=True)[1]
        # SODA_c stays far below 1, so a flip is taken as the fall from the best score seen to nothing.
        flip = max(float(was.max()), float(now.max())) or 1.0
        tail = (TAIL if alone else _TAIL_BESIDE_ACCURACY) / len(tasks)
        found = verdict.accuracy[title] = _difference(was, now, weights, codes, tail, flip)
        if found.drop_beyond_noise:
            verdict.reasons.append(f"{title} fell by {-found.difference:.2f} points, beyond noise")
        if max_drop is not None and round(100 * float(weights @ (was - now)), 6) > max_drop:
            verdict.reasons.append(f"{title} fell by {-found.difference:g} points, more than --max-drop {max_drop:g}")
        few = _warnings(found, effective_scenes(weights, codes), "video", flip)
        verdict.warnings.extend(f"{title}: {warning}" for warning in few)
    return verdict


def _difference(was: Values, now: Values, weights: Values, scenes: Codes, tail: float, flip: float = 1) -> Difference:
    changes = now - was
    change = float(weights @ changes)
    margin = flip * paired_margin(changes / flip, weights, scenes)
    bar = margin if tail == TAIL else flip * paired_margin(changes / flip, weights, scenes, tail)
    return Difference(
        old=_points(weights @ was),
        new=_points(weights @ now),
        difference=_points(change),
        interval=(_points(max(-1, change - margin)), _points(min(1, change + margin))),
        samples=len(changes),
        scenes=int(np.count_nonzero(np.bincount(scenes))),
        worse=int((changes < 0).sum()),
        better=int((changes > 0).sum()),
        drop_beyond_noise=change + bar < -1e-9,
    )


def _points(share: ArrayLike) -> float:
    return percent(float(np.asarray(share))) or 0.0


def _warnings(mean: Difference, effective: float, unit: str = "scene", flip: float = 1) -> list[str]:
    remedy = f"Add {unit}s, or set --max-drop."
    scenes = counted(mean.scenes, unit)
    if mean.scenes < ENOUGH_SCENES:
        alone = f" The interval is over its samples, and says nothing of other {unit}s." * (mean.scenes == 1)
        return [
            f"With only {scenes} the gate can detect little: no drop of {100 * COLLAPSE * flip:.3g} points or less "
            f"counts as beyond noise.{alone} {remedy}"
        ]
    if effective < _PLENTY_OF_SCENES - 1e-6:
        uneven = f", whose uneven sizes make them worth {effective:.0f}," if round(effective) < mean.scenes else ""
        return [f"With only {scenes}{uneven} the gate can detect little: a real drop may pass as noise. {remedy}"]
    return []
