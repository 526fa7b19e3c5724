"""The teacher's stage: questions in, attempts to the judge, and a result for each sample that needs no more."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

from mmsi.errors import Refusal, SampleError
from mmsi.fingerprint import digest
from mmsi.reasoning.conversation import Backend, Request, Response
from mmsi.reasoning.inputs import shown
from mmsi.reasoning.players import number_players
from mmsi.reasoning.prompts import PromptWriter
from mmsi.records import Failure, Result
from mmsi.settings import Settings
from mmsi.stretch import Question
from mmsi.traces.trace import Attempt, Trace
from operators.reasoning.chat_client import Rejected
from operators.reasoning.operator import Reason
from operators.runtime import Runtime
from operators.teacher.endpoint import MeteredEndpoint
from operators.teacher.line import Address, Line, dial


@dataclass(frozen=True, slots=True)
class TeacherRuntime(Runtime):
    judge: Address = field(kw_only=True)


class _BudgetSpent(Exception):
    pass


@dataclass(slots=True)
class _Lesson:
    """One sample while it is being tried."""

    question: Question
    trace: Trace  # Without a reply.
    request: Request
    number: int = 0
    prompt_tokens: int | None = None
    result: Result | None = None

    def end(self, failure: Failure | None = None) -> None:
        self.result = Result(self.trace.sample_id, self.trace.task, self.question.cues, failure=failure)


class Teach(Reason):
    _line: Line

    def __init__(self, settings: Settings, runtime: TeacherRuntime, backend: Backend | None = None) -> None:
        self._judge = runtime.judge
        try:
            with dial(self._judge):
                pass
        except OSError as error:
            raise Refusal(
                f"the teacher cannot reach the job's driver at {self._judge.host}, port {self._judge.port} ({error}). "
                "Let the cluster's nodes connect to the driver's node on any port."
            ) from error
        self._remote = settings.reasoning.answerer == "openai"
        self._write_prompt = PromptWriter(settings.reasoning)
        super().__init__(settings, runtime, MeteredEndpoint(settings.reasoning, self._pay) if self._remote else backend)

    def __call__(self, questions: Sequence[Question]) -> list[Result]:
        """A sample that the budget cuts short gets no result, and so stays to be done."""
        lessons = [self._lesson(question) for question in questions]
        with dial(self._judge) as self._line:
            if self._remote:  # Each at its own pace, so that a reply is stored as soon as it comes.
                with ThreadPoolExecutor(self._settings.concurrency) as workers:
                    list(workers.map(self._teach, ([lesson] for lesson in lessons)))
            else:
                self._teach(lessons)
        return [lesson.result for lesson in lessons if lesson.result]

    def _lesson(self, question: Question) -> _Lesson:
        assert self._backend is not None
        clip, cues = question.clip, shown(self._settings).cues(question.cues)
        players = number_players(question.participants, question.cues.people)
        cues = replace(cues, utterances=tuple(replace(turn, words=()) for turn in cues.utterances))
        prompt = self._write_prompt(question, players, self._backend.media)
        request = Request(prompt, self._settings.adapter_for(clip.task))
        return _Lesson(question, Trace(clip.sample_id, clip.task, "", players, cues), request)

    def _teach(self, lessons: list[_Lesson]) -> None:
        assert self._backend is not None
        while lessons := [lesson for lesson in lessons if self._goes_on(lesson)]:
            requests = [replace(lesson.request, seeds=(_seed(lesson),)) for lesson in lessons]
            try:
                responses = self._backend(requests)
            except _BudgetSpent:
                return
            for lesson, response in zip(lessons, responses, strict=True):
                if isinstance(response, SampleError):
                    # An endpoint that was busy or out of quota says nothing about the sample.
                    lesson.end(Failure("reasoning", str(response), self._remote and not isinstance(response, Rejected)))
                else:
                    self._line.submit(self._attempt(lesson, response))

    def _goes_on(self, lesson: _Lesson) -> bool:
        if lesson.result:
            return False
        number = self._line.next_try(lesson.trace.sample_id)
        if number is None:
            lesson.end()
            return False
        lesson.number = number
        return self._remote or self._line.spend()

    def _pay(self) -> None:
        if not self._line.spend():
            raise _BudgetSpent

    def _attempt(self, lesson: _Lesson, response: Response) -> Attempt:
        (draft,) = response.drafts
        tokens = (draft.prompt_tokens, draft.reply_tokens) if self._remote else self._counted(lesson, response)
        trace = replace(lesson.trace, reply=draft.text)
        return Attempt(trace, lesson.number, _seed(lesson), *tokens, response.frames_dropped)

    def _counted(self, lesson: _Lesson, response: Response) -> tuple[int | None, int | None]:
        """The tokens of prompt and reply, by the processor of a chat model in this process."""
        model: Any = self._backend
        if not hasattr(model, "chat"):
            return None, None
        if lesson.prompt_tokens is None:
            prompt = lesson.request.prompt
            lesson.prompt_tokens = model.engine.prepare(
                prompt.thinned(prompt.frame_count - response.frames_dropped)
            ).length
        return lesson.prompt_tokens, len(model.chat.encode(response.drafts[0].text))


def _seed(lesson: _Lesson) -> int:
    """Below 2**31, and the same in a resumed job."""
    return int(digest(lesson.trace.sample_id)[:7], 16) + lesson.number
