"""Accuracy of the answers, beside baselines and by group. A sample that failed, or was not understood, is wrong."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmsi.metrics.figures import percent
from mmsi.metrics.groups import Column, Groups
from mmsi.metrics.intervals import accuracy_interval, task_weights
from mmsi.metrics.scores import Scored
from mmsi.records import Utterance

_COMPONENTS = {"model_accuracy": "model_answer", "prior_accuracy": "prior_answer"}


class Accuracy:
    """A streaming accumulator, which keeps a few bytes a sample."""

    def __init__(self) -> None:
        self._scored: Counter[str] = Counter()
        self._right = array("b")
        self._tasks, self._groups = Column(), Groups()
        self._others: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self._without_chance: set[str] = set()
        self._by_model = self._by_prior_alone = 0
        self._unweighed_nobody: Counter[str] = Counter()  # The prior's right nulls, if a cascade shows that it ran.

    def add(self, scored: Scored, participants: int) -> None:
        sample, task = scored.sample, scored.result.task
        self._scored[task] += sample.is_labelled
        if answered := scored.result.answer:
            self._by_prior_alone += answered.confidence_source == "prior"
            self._by_model += answered.confidence_source != "prior"
            if sample.means and answered.prior_answer is None and not _has_part(scored, "prior_accuracy"):
                self._unweighed_nobody[task] += 1
        given = {name: getattr(scored.result.answer, field, None) for name, field in _COMPONENTS.items()}
        given["previous_speaker"] = _previous_speaker(sample.gold.utterances or scored.result.cues.utterances)
        for name, answer in given.items():
            # Where a model or a prior may answer nobody, its null is that answer.
            if answer is not None or (sample.means and name in _COMPONENTS and _has_part(scored, name)):
                self._others[name][task] += sample.is_labelled and answer == sample.answer
        if not sample.is_labelled:
            return
        if participants:
            # The chance of guessing right among everybody but the last speaker.
            can_be_guessed = sample.answer not in (None, sample.gold.last_speaker)
            self._others["chance"][task] += can_be_guessed / max(1, participants - 1)
        else:
            self._without_chance.add(task)
        self._groups.add(sample)
        self._tasks.add(task)
        self._right.append(bool(scored.correct))

    def figures(self) -> dict[str, Any]:
        overall = self._of(np.arange(len(self._right)))
        unknown = dict.fromkeys([*sorted(self._scored), "mean"])
        others = {name: self._percentages(right) for name, right in self._others.items()}
        chance = others.get("chance", unknown)
        if self._without_chance:
            chance = chance | dict.fromkeys([*self._without_chance, "mean"])
        cascade = {}
        if self._by_model and self._by_prior_alone:
            # The model saw only the hard questions, so it has no accuracy of its own over all.
            others.pop("model_accuracy", None)
            others["prior_accuracy"] = self._percentages(
                Counter(self._others.get("prior_accuracy", {})) + self._unweighed_nobody
            )
            cascade["model_asked"] = percent(self._by_model, self._by_model + self._by_prior_alone)
        return {
            **cascade,
            "accuracy": unknown | overall["accuracy"],
            "accuracy_interval": unknown | overall["accuracy_interval"],
            **{name: others[name] for name in _COMPONENTS if name in others},
            "scored": dict(sorted(self._scored.items())),
            "scored_scenes": len(self._groups.scenes.names),
            "baselines": {"chance": chance, "previous_speaker": others.get("previous_speaker", unknown)},
        }

    def breakdowns(self) -> dict[str, Any]:
        return self._groups.breakdowns(self._of)

    def _of(self, rows: NDArray[np.integer]) -> dict[str, Any]:
        right = np.frombuffer(self._right, dtype=np.int8)[rows].astype(float)
        tasks, scenes = self._tasks.codes()[rows], self._groups.scenes.codes()[rows]
        parts = {task: tasks == code for task, code in sorted(self._tasks.names.items())}
        found: dict[str, Any] = {"accuracy": {}, "accuracy_interval": {}, "scored": {}}
        for name, part in (parts | {"mean": np.ones(len(rows), dtype=bool)}).items():
            if part.any():
                weights = task_weights(tasks[part])
                interval = accuracy_interval(right[part], weights, scenes[part])
                found["accuracy"][name] = percent(weights @ right[part])
                found["accuracy_interval"][name] = interval and [percent(end) for end in interval]
                if name != "mean":
                    found["scored"][name] = int(part.sum())
        return found

    def _percentages(self, right: Mapping[str, float]) -> dict[str, float | None]:
        shares = {task: right.get(task, 0) / count for task, count in self._scored.items() if count}
        by_task = {task: percent(right.get(task, 0), count) for task, count in sorted(self._scored.items())}
        return by_task | {"mean": percent(fmean(shares.values())) if shares else None}


def _has_part(scored: Scored, component: str) -> bool:
    source = (scored.result.answer and scored.result.answer.confidence_source) or ""
    return source.endswith("prior") if component == "prior_accuracy" else source not in ("", "prior", "predictions")


def _previous_speaker(utterances: Sequence[Utterance]) -> str | None:
    """Whoever, other than the last speaker, began a turn last."""
    if not utterances:
        return None
    last = max(utterances, key=lambda turn: turn.end)
    others = [turn for turn in utterances if turn.speaker not in (None, last.speaker)]
    return sorted(others, key=lambda turn: turn.start)[-1].speaker if others else None
