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
from mmsi.stages.registry import plugin_cues
from mmsi.traces.trace import Attempt, Trace
from operators.reasoning.chat_client import Rejected
from operators.reasoning.operator import Reason
from operators.runtime import Runtime
from operators.teacher.endpoint import MeteredEndpoint


class _BudgetSpent(Exception):
    pass


@dataclass(slots=True)
class _Trial:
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
        self._write_prompt = PromptWriter(settings.reasoning, plugin_cues=plugin_cues(settings))
        super().__init__(settings, runtime, MeteredEndpoint(settings.reasoning, self._pay) if self._remote else backend)

    def __call__(self, questions: Sequence[Question]) -> list[Result]:
        """A sample that the budget cuts short gets no result, and so stays to be done."""
        trials = [self._trial(question) for question in questions]
        try:
            if self._remote:  # Each at its own pace, so that a reply is stored as soon as it comes.
                with ThreadPoolExecutor(self._settings.concurrency) as workers:
                    list(workers.map(self._teach, ([trial] for trial in trials)))
            else:
                self._teach(trials)
        finally:
            self._judge("leave", [trial.trace.sample_id for trial in trials])
        return [trial.result for trial in trials if trial.result]

    def _trial(self, question: Question) -> _Trial:
        assert self._backend is not None
        clip, cues = question.clip, shown(self._settings).cues(question.cues)
        players = number_players(question.participants, question.cues.people)
        cues = replace(cues, utterances=tuple(replace(turn, words=()) for turn in cues.utterances))
        prompt = self._write_prompt(question, players, self._backend.media)
        request = Request(prompt, self._settings.adapter_for(clip.task))
        return _Trial(question, Trace(clip.sample_id, clip.task, "", players, cues), request)

    def _teach(self, trials: list[_Trial]) -> None:
        assert self._backend is not None
        while trials := [trial for trial in trials if self._goes_on(trial)]:
            requests = [replace(trial.request, seeds=(_seed(trial),)) for trial in trials]
            try:
                responses = self._backend(requests)
            except _BudgetSpent:
                return
            for trial, response in zip(trials, responses, strict=True):
                if isinstance(response, SampleError):
                    # An endpoint that was busy or out of quota says nothing about the sample.
                    trial.end(Failure("reasoning", str(response), self._remote and not isinstance(response, Rejected)))
                else:
                    self._judge("submit", self._attempt(trial, response))

    def _goes_on(self, trial: _Trial) -> bool:
        if trial.result:
            return False
        number = self._judge("next_try", trial.trace.sample_id)
        if number is None:
            trial.end()
            return False
        trial.number = number
        return self._remote or self._judge("spend")

    def _pay(self) -> None:
        if not self._judge("spend"):
            raise _BudgetSpent

    def _attempt(self, trial: _Trial, response: Response) -> Attempt:
        (draft,) = response.drafts
        tokens = (draft.prompt_tokens, draft.reply_tokens) if self._remote else self._counted(trial, response)
        trace = replace(trial.trace, reply=draft.text)
        return Attempt(trace, trial.number, _seed(trial), *tokens, response.frames_dropped)

    def _counted(self, trial: _Trial, response: Response) -> tuple[int | None, int | None]:
        """The tokens of prompt and reply, by the processor of a chat model in this process."""
        model: Any = self._backend
        if not hasattr(model, "chat"):
            return None, None
        if trial.prompt_tokens is None:
            prompt = trial.request.prompt
            trial.prompt_tokens = model.engine.prepare(
                prompt.thinned(prompt.frame_count - response.frames_dropped)
            ).length
        return trial.prompt_tokens, len(model.chat.encode(response.drafts[0].text))


def _seed(trial: _Trial) -> int:
    """Below 2**31, and the same in a resumed job."""
    return int(digest(trial.trace.sample_id)[:7], 16) + trial.number
