"""The teacher's stage: questions in, attempts to the judge, and a result for each sample that needs no more."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from mmsi.chunking.chunk import Question
from mmsi.errors import SampleError
from mmsi.reasoning.conversation import Backend, Request, Response
from mmsi.reasoning.players import number_players
from mmsi.reasoning.prompts import PromptWriter
from mmsi.records import Failure, Result
from mmsi.run.fingerprint import digest
from mmsi.settings import Settings
from mmsi.stages.reasoner_inputs import shown
from mmsi.traces.trace import Attempt, Trace
from operators.reasoning.operator import Reason
from operators.runtime import Runtime
from operators.teacher.endpoint import MeteredEndpoint


class _BudgetSpent(Exception):
    pass


@dataclass(slots=True)
class _SampleState:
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
    def __init__(self, settings: Settings, runtime: Runtime, backend: Backend | None = None) -> None:
        assert runtime.service
        self._judge = runtime.service  # mmsi.traces.judge.Judge
        self._remote = settings.reasoning.answerer == "openai"
        self._write_prompt = PromptWriter.of(settings)
        if self._remote:
            backend = MeteredEndpoint(settings.reasoning, self._reserve_request)
        super().__init__(settings, runtime, backend)

    def __call__(self, questions: Sequence[Question]) -> list[Result]:
        """A sample that the budget cuts short gets no result, and so stays to be done."""
        samples = [self._initial_state(question) for question in questions]
        try:
            if self._remote:  # One thread per sample, so that a reply is stored as soon as it comes.
                with ThreadPoolExecutor(self._settings.concurrency) as workers:
                    list(workers.map(self._run_attempts, ([sample] for sample in samples)))
            else:
                self._run_attempts(samples)
        finally:
            self._judge("release", [sample.trace.sample_id for sample in samples])
        return [sample.result for sample in samples if sample.result]

    def _initial_state(self, question: Question) -> _SampleState:
        assert self._backend is not None
        clip, cues = question.clip, shown(self._settings).cues(question.cues)
        players = number_players(question.participants, question.cues.people)
        cues = replace(cues, utterances=tuple(replace(turn, words=()) for turn in cues.utterances))
        prompt = self._write_prompt(question, players, self._backend.media)
        request = Request(prompt, self._settings.adapter_for(clip.task))
        return _SampleState(question, Trace(clip.sample_id, clip.task, "", players, cues), request)

    def _run_attempts(self, samples: list[_SampleState]) -> None:
        assert self._backend is not None
        while samples := [sample for sample in samples if self._start_attempt(sample)]:
            requests = [replace(sample.request, seeds=(_seed(sample),)) for sample in samples]
            try:
                responses = self._backend(requests)
            except _BudgetSpent:
                return
            for sample, response in zip(samples, responses, strict=True):
                if isinstance(response, SampleError):
                    sample.end(Failure("reasoning", str(response), response.transient))
                else:
                    self._judge("submit", self._attempt(sample, response))

    def _start_attempt(self, sample: _SampleState) -> bool:
        if sample.result:
            return False
        number = self._judge("next_try", sample.trace.sample_id)
        if number is None:
            sample.end()
            return False
        sample.number = number
        return self._remote or self._judge("reserve_request")

    def _reserve_request(self) -> None:
        if not self._judge("reserve_request"):
            raise _BudgetSpent

    def _attempt(self, sample: _SampleState, response: Response) -> Attempt:
        (draft,) = response.drafts
        tokens = (draft.prompt_tokens, draft.reply_tokens) if self._remote else self._token_counts(sample, response)
        trace = replace(sample.trace, reply=draft.text)
        return Attempt(trace, sample.number, _seed(sample), *tokens, response.frames_dropped)

    def _token_counts(self, sample: _SampleState, response: Response) -> tuple[int | None, int | None]:
        """The tokens of prompt and reply, by the processor of a chat model in this process."""
        model: Any = self._backend
        if not hasattr(model, "chat"):
            return None, None
        if sample.prompt_tokens is None:
            prompt = sample.request.prompt
            shown_prompt = prompt.thinned(prompt.frame_count - response.frames_dropped)
            sample.prompt_tokens = model.engine.prepare(shown_prompt).length
        return sample.prompt_tokens, len(model.chat.encode(response.drafts[0].text))


def _seed(sample: _SampleState) -> int:
    """Below 2**31, and the same in a resumed job."""
    return int(digest(sample.trace.sample_id)[:7], 16) + sample.number
