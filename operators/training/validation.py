"""The loss and the accuracy on held-out scenes, with answers given as evaluation gives them."""

import gc
import math
from collections.abc import Sequence
from typing import Any

import torch

from mmsi.grouping import groups
from mmsi.records import Failure, Result
from mmsi.settings import Settings, loading
from mmsi.stretch import Question
from mmsi.training import scores
from mmsi.training.examples import ExampleWriter, Lesson
from operators.reasoning.operator import Reason
from operators.runtime import Runtime
from operators.training.questions import Questions, failure_from
from operators.training.team import Team
from operators.training.trainee import Trainee


class Validation:
    def __init__(self, trainee: Trainee[Any], settings: Settings, runtime: Runtime, questions: Questions) -> None:
        self._trainee, self._runtime, self._questions = trainee, runtime, questions
        self._settings = loading.changed(settings, {"reasoning.adapter": None})
        self._write = ExampleWriter(settings, trainee.media)

    def __call__(self, lessons: Sequence[Lesson], team: Team) -> tuple[dict[str, Any], dict[str, list[str]]]:
        """The figures over all workers, and the samples that failed, which count as wrong."""
        self._trainee.set_training(False)
        own = self._outcomes(lessons[team.rank :: team.size])
        self._trainee.set_training(True)
        gc.collect()
        torch.cuda.empty_cache()
        outcomes = {sample_id: each for part in team.gather(own) for sample_id, each in part.items()}
        losses = [each["loss"] for each in outcomes.values() if "loss" in each]
        loss = sum(total for total, _ in losses) / sum(tokens for _, tokens in losses) if losses else math.nan
        figures = {
            "loss": round(loss, 4) if math.isfinite(loss) else None,
            "scores": scores.by_task(lessons, {name: each.get("score", 0.0) for name, each in outcomes.items()}),
        }
        return figures, {name: each["failure"] for name, each in outcomes.items() if "failure" in each}

    def _outcomes(self, lessons: Sequence[Lesson]) -> dict[str, dict[str, Any]]:
        reason = Reason(self._settings, self._runtime, self._trainee.backend())
        stream = self._questions.each(lessons, self._prepared)
        outcomes: dict[str, dict[str, Any]] = {}
        for group in groups(zip(lessons, stream, strict=True), self._runtime.batch_size):
            asked = [ready[0] for _, ready in group if not isinstance(ready, Failure)]
            results = iter(_answers(reason, asked) if asked else [])
            for lesson, ready in group:
                found = ready if isinstance(ready, Failure) else self._outcome(lesson, *ready, next(results))
                outcomes[lesson.clip.sample_id] = (
                    {"failure": [found.stage, found.reason]} if isinstance(found, Failure) else found
                )
        return outcomes

    def _prepared(self, lesson: Lesson, question: Question) -> tuple[Question, Any]:
        return question, self._trainee.prepare(self._write(lesson, question, None))

    @torch.no_grad()
    def _outcome(self, lesson: Lesson, asked: Question, prepared: Any, result: Result) -> dict[str, Any] | Failure:
        if result.failure:
            return result.failure
        try:
            loss, tokens = self._trainee.loss([prepared])
        except Exception as error:
            return failure_from(error)
        return {"loss": [float(loss), tokens], "score": scores.of_sample(lesson, asked.clip, result)}


def _answers(reason: Reason, questions: Sequence[Question]) -> list[Result]:
    try:
        return reason(questions)
    except Exception as error:
        failure = failure_from(error)
    if len(questions) > 1:
        return [result for question in questions for result in _answers(reason, [question])]
    return [Result(questions[0].clip.sample_id, questions[0].clip.task, failure=failure)]
