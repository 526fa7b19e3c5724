"""Answers as labels for unfiltered speech: one that names somebody is a label, and a null answer is none."""

import math
from array import array
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmsi.metrics.figures import percent
from mmsi.metrics.groups import Column
from mmsi.metrics.scores import Scored

TITLES = {
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "average_precision": "Average precision",
    "yield_at_80": "Yield at 80% precision",
    "calibration_gap": "Calibration gap",
}
Outcomes = NDArray[np.float64]
"""A row for each labelled sample: its label's confidence (NaN without one), if that is right, if it has an answer."""

_YIELD_PRECISION = 0.8
_BINS = 5
_RESAMPLES = 400
_MOST_RESAMPLED = 20_000_000  # Rows in all, so that a huge run gets fewer resamples.


def outcome(answer: str | None, confidence: float | None, gold: str | None) -> tuple[float, bool, bool]:
    return math.nan if answer is None else confidence or 0.0, answer is not None and answer == gold, gold is not None


def label_figures(outcomes: Outcomes) -> dict[str, float | None]:
    """Each of TITLES, from 0 to 1."""
    labels, answerable = outcomes[~np.isnan(outcomes[:, 0])], int(outcomes[:, 2].sum())
    confidence, right = labels[np.argsort(-labels[:, 0], kind="stable"), :2].T
    ends = np.flatnonzero(np.diff(confidence, append=-1))  # Labels of one confidence are kept or dropped together.
    hits, kept, count = right.cumsum()[ends], ends + 1, len(labels)
    edges = [count * n // _BINS for n in range(1, _BINS)]
    shares = {
        "precision": (right.sum(), count),
        "recall": (right.sum(), answerable),
        "f1": (2 * right.sum(), count + answerable),
        "average_precision": (np.diff(hits, prepend=0) @ (hits / kept), answerable),
        "yield_at_80": (hits[hits >= _YIELD_PRECISION * kept].max(initial=0), answerable),
        "calibration_gap": (sum(abs(part.sum()) for part in np.split(confidence - right, edges)), count),
    }
    return {name: float(part / whole) if whole else None for name, (part, whole) in shares.items()}


def in_percent(outcomes: Outcomes) -> dict[str, Any]:
    counts = {"labels": int((~np.isnan(outcomes[:, 0])).sum()), "answerable": int(outcomes[:, 2].sum())}
    return {name: share and percent(share) for name, share in label_figures(outcomes).items()} | counts


def in_words(figures: Mapping[str, Any]) -> str:
    named = {name: title if name == "f1" else title.lower() for name, title in TITLES.items()}
    return ", ".join(f"{title} {figures[name]:.1f}" for name, title in named.items() if figures[name] is not None)


def resampled_scenes(scenes: NDArray[np.integer]) -> Iterable[NDArray[np.integer]]:
    """The rows of each bootstrap sample of whole scenes. None for a single scene."""
    order = np.argsort(scenes, kind="stable")
    rows = np.split(order, np.flatnonzero(np.diff(scenes[order])) + 1)
    random, count = np.random.default_rng(0), min(_RESAMPLES, max(40, _MOST_RESAMPLED // len(scenes)))
    for _ in range(count if len(rows) > 1 else 0):
        yield np.concatenate([rows[n] for n in random.integers(len(rows), size=len(rows))])


class Labels:
    """A streaming accumulator. It has figures only for the tasks in which some sample has `means`."""

    def __init__(self) -> None:
        self._outcomes, self._tasks, self._scenes = array("d"), Column(), Column()

    def add(self, scored: Scored) -> None:
        if (sample := scored.sample).is_labelled:
            self._outcomes.extend(outcome(scored.answer, scored.confidence, sample.answer))
            self._tasks.add(scored.result.task)
            self._scenes.add(sample.clip.scene)

    def figures(self) -> dict[str, Any]:
        found = {}
        for task, code in sorted(self._tasks.names.items()):
            part = self._tasks.codes() == code
            outcomes, scenes = np.frombuffer(self._outcomes).reshape(-1, 3)[part], self._scenes.codes()[part]
            if not outcomes[:, 2].all():
                draws = [label_figures(outcomes[rows]) for rows in resampled_scenes(scenes)]
                intervals = {name: interval_of([draw[name] for draw in draws]) for name in TITLES}
                found[task] = in_percent(outcomes) | {"samples": len(outcomes), "intervals": intervals}
        return found


def interval_of(draws: Iterable[float | None]) -> list[float | None] | None:
    known = [draw for draw in draws if draw is not None]
    return [percent(end) for end in np.quantile(known, (0.025, 0.975))] if known else None
