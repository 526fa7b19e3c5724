"""The loss and the accuracy on held-out scenes, with answers given as evaluation gives them."""

import gc
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import torch

from mmsi.chunking.chunk import Question
from mmsi.grouping import groups
from mmsi.metrics.temporal.names import HEADLINES, SUBSTITUTE, figure_title
from mmsi.metrics.temporal.tally import Temporal
from mmsi.records import Clip, Failure, Result, Sample
from mmsi.settings import Settings, loading
from mmsi.tasks import TASKS
from mmsi.training.examples import ExampleWriter, TrainingSample
from operators.reasoning.operator import Reason
from operators.runtime import Runtime
from operators.training.questions import QuestionLoader, failure_from
from operators.training.trainable import Trainable
from operators.training.worker_group import WorkerGroup


class Validation:
    def __init__(
        self, trainable: Trainable[Any], settings: Settings, runtime: Runtime, questions: QuestionLoader
    ) -> None:
        self._trainable, self._runtime, self._questions = trainable, runtime, questions
        self._settings = loading.changed(settings, {"reasoning.adapter": None})
        self._write = ExampleWriter(settings, trainable.media)

    def __call__(
        self, samples: Sequence[TrainingSample], worker_group: WorkerGroup
    ) -> tuple[dict[str, Any], dict[str, list[str]]]:
        """The figures over all workers, and the samples that failed, which count as wrong."""
        self._trainable.set_training(False)
        own = self._outcomes(samples[worker_group.rank :: worker_group.size])
        self._trainable.set_training(True)
        gc.collect()
        torch.cuda.empty_cache()
        outcomes = {sample_id: each for part in worker_group.gather(own) for sample_id, each in part.items()}
        losses = [each["loss"] for each in outcomes.values() if "loss" in each]
        loss = sum(total for total, _ in losses) / sum(tokens for _, tokens in losses) if losses else math.nan
        figures = {
            "loss": round(loss, 4) if math.isfinite(loss) else None,
            "scores": _scores_by_task(samples, {name: each.get("score", 0.0) for name, each in outcomes.items()}),
        }
        return figures, {name: each["failure"] for name, each in outcomes.items() if "failure" in each}

    def _outcomes(self, samples: Sequence[TrainingSample]) -> dict[str, dict[str, Any]]:
        reason = Reason(self._settings, self._runtime, self._trainable.backend())
        stream = self._questions.each(samples, self._prepared)
        outcomes: dict[str, dict[str, Any]] = {}
        for group in groups(zip(samples, stream, strict=True), self._runtime.batch_size):
            asked = [ready[0] for _, ready in group if not isinstance(ready, Failure)]
            results = iter(_answers(reason, asked) if asked else [])
            for sample, ready in group:
                found = ready if isinstance(ready, Failure) else self._outcome(sample, *ready, next(results))
                outcomes[sample.clip.sample_id] = (
                    {"failure": [found.stage, found.reason]} if isinstance(found, Failure) else found
                )
        return outcomes

    def _prepared(self, sample: TrainingSample, question: Question) -> tuple[Question, Any]:
        return question, self._trainable.prepare(self._write(sample, question, None))

    @torch.no_grad()
    def _outcome(
        self, sample: TrainingSample, asked: Question, prepared: Any, result: Result
    ) -> dict[str, Any] | Failure:
        if result.failure:
            return result.failure
        try:
            loss, tokens = self._trainable.loss([prepared])
        except Exception as error:
            return failure_from(error)
        return {"loss": [float(loss), tokens], "score": _score(sample, asked.clip, result)}


def _answers(reason: Reason, questions: Sequence[Question]) -> list[Result]:
    try:
        return reason(questions)
    except Exception as error:
        failure = failure_from(error)
    if len(questions) > 1:
        return [result for question in questions for result in _answers(reason, [question])]
    return [Result(questions[0].clip.sample_id, questions[0].clip.task, failure=failure)]


def _score(sample: TrainingSample, decoded: Clip, result: Result) -> float:
    """Accuracy, or a temporal task's headline metric, from 0 to 1."""
    if TASKS[decoded.task].has_participants:
        answer = result.answer
        return float(answer is not None and answer.outcome != "unparsed" and answer.answer == sample.answer)
    # A worker's node need not have Java.
    return Temporal(SUBSTITUTE).add(Sample(decoded, 0, events=sample.events), result).score or 0.0


def _scores_by_task(samples: Sequence[TrainingSample], scores: Mapping[str, float]) -> dict[str, dict[str, Any]]:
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
