"""The reasoning stage: questions in, answers out."""

from collections.abc import Callable, Sequence

from mmsi.chunking.chunk import Question
from mmsi.errors import SampleError
from mmsi.reasoning.conversation import Backend
from mmsi.records import Result
from mmsi.settings import Settings
from mmsi.tasks import TASKS
from operators.reasoning.choices import ChooseParticipant
from operators.reasoning.events import FindEvents
from operators.runtime import Runtime

Answerer = Callable[[Sequence[Question]], list[Result]]

_INPUTS = {
    "reference images": {"image"},
    "reference voices": {"audio"},
    "clip frames": {"image", "video"},
    "clip sound": {"audio"},
}


class Reason:
    def __init__(self, settings: Settings, runtime: Runtime, backend: Backend | None = None) -> None:
        """`backend` stands in for the one that the settings name, for a caller that has a model in memory."""
        self._settings = settings.reasoning
        self._backend = backend = backend or _open_backend(settings, runtime)
        self._choose: Answerer = ChooseParticipant(settings, runtime, backend)
        self._find: Answerer = FindEvents(settings, runtime, backend) if backend else _without_a_model

    @property
    def details(self) -> dict[str, object]:
        settings = self._settings
        prior = "fitted" if settings.prior_file else (settings.prior or "rules") if settings.uses_prior else None
        if self._backend is None:
            return {"backend": "turn-taking", "prior": prior}
        not_taken = [name for name, media in _INPUTS.items() if not media & self._backend.media]
        return {**self._backend.details, "prior": prior, "inputs_not_taken": not_taken}

    def __call__(self, questions: Sequence[Question]) -> list[Result]:
        answerers = [self._choose if TASKS[one.clip.task].has_participants else self._find for one in questions]
        results = {
            answer: iter(answer([one for one, own in zip(questions, answerers, strict=True) if own is answer]))
            for answer in dict.fromkeys(answerers)
        }
        return [next(results[answer]) for answer in answerers]


def _open_backend(settings: Settings, runtime: Runtime) -> Backend | None:
    if settings.reasoning.answerer == "openai":
        from operators.reasoning.endpoint import Endpoint

        return Endpoint(settings.reasoning)
    if settings.reasoning.answerer == "model":
        from operators.reasoning.loading import load_backend

        return load_backend(settings, runtime)
    return None


def _without_a_model(questions: Sequence[Question]) -> list[Result]:
    raise SampleError(f"the turn-taking reasoner cannot answer {questions[0].clip.task}. Choose another --reasoner.")
