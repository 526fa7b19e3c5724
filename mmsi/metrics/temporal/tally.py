"""`temporal` in metrics.json: each task's figures, from one pass over its samples."""

import math
from array import array
from collections import Counter, defaultdict
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmsi.metrics.groups import Groups
from mmsi.metrics.intervals import mean_interval
from mmsi.metrics.scores import Scored
from mmsi.metrics.temporal import captioning, grounding, highlights, java_meteor
from mmsi.metrics.temporal.meteor import Meteor, MeteorError
from mmsi.metrics.temporal.names import BY_METEOR, COUNT, HEADLINES, JAVA, SUBSTITUTE, Figures
from mmsi.metrics.temporal.substitute_meteor import SubstituteMeteor
from mmsi.records import Event, Result, Sample
from mmsi.run.warning_kinds import ScoringWarning
from mmsi.tasks import TASKS

_DECIMALS = 6  # SODA_c is often under 1%.


class Temporal:
    def __init__(self, meteor: str) -> None:
        """`meteor` is the setting of that name."""
        self._choice = meteor
        self._meteor_error: str | None = None
        self._tasks: dict[str, _Task] = defaultdict(_Task)
        self._without_duration = 0

    def add(self, sample: Sample, result: Result) -> Scored:
        """A sample that failed is scored as one whose reply was not understood."""
        task, found = TASKS[result.task], result.answer.events if result.answer and not result.failure else ()
        scored = Scored(sample, result, None)
        if sample.events:
            meteor = self._meteor.name if task.answer == "events" else None
            scored = Scored(sample, result, None if found else "failed", self._figures(sample, found), meteor)
        self._tasks[task.name].add(scored)
        return scored

    def close(self) -> None:
        if "_meteor" in vars(self):
            self._meteor.close()

    def figures(self) -> dict[str, Any]:
        return {name: task.figures(HEADLINES[name]) for name, task in sorted(self._tasks.items())}

    def warnings(self) -> dict[ScoringWarning, str]:
        found: dict[ScoringWarning, str] = {}
        if self._meteor_error:
            found["no_meteor"] = (
                f"METEOR and SODA_c were not measured: {self._meteor_error} Then run `mmsi score` on this run."
            )
        if any(task.meteor == SUBSTITUTE for task in self._tasks.values()):
            remedy = "Set metrics.meteor=java" if self._choice == SUBSTITUTE else java_meteor.INSTALL
            found["substitute_meteor"] = (
                "METEOR and SODA_c come from a substitute that knows no synonyms or paraphrases, so they are not "
                f"comparable with published figures. {remedy} for the real program."
            )
        if self._without_duration:
            found["no_duration"] = (
                f"The length of the video is unknown for {self._without_duration:,} samples with scored moments, so "
                "clips are counted up to the last moment named, which can flatter mAP. Give each sample its `end`."
            )
        return found

    @cached_property
    def _meteor(self) -> Meteor:
        is_java = self._choice == JAVA or (self._choice != SUBSTITUTE and not java_meteor.lacking())
        return java_meteor.JavaMeteor() if is_java else SubstituteMeteor()

    def _figures(self, sample: Sample, found: tuple[Event, ...]) -> Figures:
        task = TASKS[sample.clip.task]
        if task.answer == "span":
            return grounding.figures(sample.events, found)
        if task.answer == "moments":
            self._without_duration += sample.clip.end is None
            rank = highlights.highlight_figures if task.rates_clips else highlights.summary_figures
            return rank(sample.clip, sample.events, found)
        video = captioning.Video(sample.events, found)
        if not self._meteor_error:
            try:
                return video.meteor_figures(self._meteor) | video.figures()
            except MeteorError as error:
                self._meteor_error = str(error)
        return {**dict.fromkeys(BY_METEOR), **video.figures()}


class _Task:
    """A streaming accumulator of one task's figures."""

    def __init__(self) -> None:
        self.meteor: str | None = None
        self._values: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._groups = Groups()
        self._counts = Counter(samples=0, scored=0, unparsed=0, failed=0)

    def add(self, scored: Scored) -> None:
        failed = scored.outcome == "failed"
        unparsed = not failed and not (scored.result.answer and scored.result.answer.events)
        self._counts.update(samples=1, scored=int(bool(scored.figures)), unparsed=int(unparsed), failed=int(failed))
        if scored.figures:
            self.meteor = scored.meteor
            self._groups.add(scored.sample)
            for name, value in scored.figures.items():
                self._values[name].append(math.nan if value is None else value)

    def figures(self, headline: str) -> dict[str, Any]:
        everything = np.arange(self._counts["scored"])
        found = {name: self._of(name, everything) for name in self._values}
        return {
            "headline": headline,
            **self._counts,
            "scored_videos": len(self._groups.scenes.names),
            "meteor": self.meteor,
            "figures": {name: each["value"] for name, each in found.items()},
            "intervals": {name: each["interval"] for name, each in found.items()},
            **self._groups.breakdowns(lambda rows: self._of(headline, rows), by_scene=False),
        }

    def _of(self, name: str, rows: NDArray[np.integer]) -> dict[str, Any]:
        values = np.frombuffer(self._values[name])[rows]
        if np.isnan(values).any():  # A mean over the other samples would be misleading.
            return {"value": None, "interval": None, "scored": len(rows)}
        scale, most = (1, math.inf) if name == COUNT else (100, 10 if name == "cider" else 1)
        interval = mean_interval(values, self._groups.scenes.codes()[rows], most)
        return {
            "value": round(scale * float(values.mean()), _DECIMALS),
            "interval": interval and [round(scale * end, _DECIMALS) for end in interval],
            "scored": len(rows),
        }
