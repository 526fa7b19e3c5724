"""How the label figures changed between two runs on the same samples, for the gate."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from mmsi.metrics.figures import percent, task_title
from mmsi.metrics.intervals import COLLAPSE, ENOUGH_SCENES
from mmsi.metrics.labels import TITLES, Outcomes, interval_of, label_figures, outcome, resampled_scenes

_TAIL = 0.01  # Small, since accuracy is gated beside it.


class Row(Protocol):
    @property
    def scene(self) -> str: ...
    @property
    def task(self) -> str: ...
    @property
    def answer(self) -> str | None: ...
    @property
    def confidence(self) -> float | None: ...
    @property
    def gold_answer(self) -> str | None: ...


def label_changes(scored: Sequence[tuple[Row, Row]], max_drop: float | None) -> tuple[dict[str, Any], list[str]]:
    """By task, for those with a sample in which nobody is meant; and the reasons for a regression."""
    found, reasons = {}, []
    for task in sorted({now.task for _, now in scored if now.gold_answer is None}):
        pairs = [pair for pair in scored if pair[1].task == task]
        old, new = (
            np.array([outcome(row.answer, row.confidence, row.gold_answer) for row in rows])
            for rows in zip(*pairs, strict=True)
        )
        names, scenes = np.unique([now.scene for _, now in pairs], return_inverse=True)
        was, now, change = label_figures(old), label_figures(new), _changes(old, new)
        draws = [_changes(old[rows], new[rows]) for rows in resampled_scenes(scenes)]
        found[task] = {
            name: {
                key: each[name] and percent(each[name] or 0)
                for key, each in (("old", was), ("new", now), ("difference", change))
            }
            | {"interval": interval_of(draw[name] for draw in draws)}
            for name in TITLES
        }
        drop = -(change["f1"] or 0)
        is_steady = not draws or np.quantile([draw["f1"] or 0 for draw in draws], 1 - _TAIL) < 0
        fell = f"{task_title(task)} label F1 fell by {100 * drop:.1f} points"
        if is_steady and drop > (0 if len(names) >= ENOUGH_SCENES else COLLAPSE):
            reasons.append(f"{fell}, beyond noise")
        if max_drop is not None and round(100 * drop, 6) > max_drop:
            reasons.append(f"{fell}, more than --max-drop {max_drop:g}")
    return found, reasons


def _changes(old: Outcomes, new: Outcomes) -> dict[str, float | None]:
    pairs = zip(TITLES, label_figures(old).values(), label_figures(new).values(), strict=True)
    return {name: None if was is None or now is None else now - was for name, was, now in pairs}
