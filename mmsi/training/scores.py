"""The figure by which a task is validated."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from mmsi.records import Result
from mmsi.tasks import TASKS
from mmsi.training.examples import Lesson


def of_sample(lesson: Lesson, result: Result) -> float:
    """From 0 to 1."""
    return float(result.answer is not None and result.answer.answer == lesson.answer)


def by_task(lessons: Sequence[Lesson], scores: Mapping[str, float]) -> dict[str, dict[str, Any]]:
    found = defaultdict(list)
    for lesson in lessons:
        found[lesson.clip.task].append(scores[lesson.clip.sample_id])
    return {
        task: {"metric": "accuracy", "percent": round(100 * fmean(each), 2), "samples": len(each)}
        for task, each in found.items()
        if TASKS[task].has_participants
    }
