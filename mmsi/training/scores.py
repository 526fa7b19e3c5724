"""The figure by which a task is validated: accuracy, or a temporal task's headline metric."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from mmsi.metrics.temporal.names import HEADLINES, SUBSTITUTE, figure_title
from mmsi.metrics.temporal.tally import Temporal
from mmsi.records import Clip, Result, Sample
from mmsi.tasks import TASKS
from mmsi.training.examples import TrainingSample


def of_sample(sample: TrainingSample, decoded: Clip, result: Result) -> float:
    """From 0 to 1."""
    if TASKS[decoded.task].has_participants:
        return float(result.answer is not None and result.answer.answer == sample.answer)
    # A worker's node need not have Java.
    return Temporal(SUBSTITUTE).add(Sample(decoded, 0, events=sample.events), result).score or 0.0


def by_task(samples: Sequence[TrainingSample], scores: Mapping[str, float]) -> dict[str, dict[str, Any]]:
    found = defaultdict(list)
    for sample in samples:
        found[sample.clip.task].append(scores[sample.clip.sample_id])
    return {
        task: {
            "metric": "accuracy" if TASKS[task].has_participants else figure_title(HEADLINES[task], SUBSTITUTE),
            "percent": round(100 * fmean(each), 2),
            "samples": len(each),
        }
        for task, each in found.items()
    }
