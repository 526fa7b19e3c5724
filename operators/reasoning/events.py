"""Answering the tasks that ask when: from the frames themselves, or from descriptions of them."""

from collections.abc import Sequence

from mmsi.chunking.chunk import Question
from mmsi.errors import SampleError
from mmsi.reasoning.conversation import Backend, Prompt, Request, Response
from mmsi.reasoning.prompts import PromptWriter
from mmsi.reasoning.temporal_replies import answer_of
from mmsi.records import Failure, Result
from mmsi.settings import Settings
from mmsi.temporal.frame_sampling import cannot_see, gives_transcript
from operators.reasoning.describer import open_describer
from operators.runtime import Runtime

_NO_PICTURE = "the sample has no picture, and its task is answered from the frames. Give it a video."
_NO_ROOM = "the context holds none of the frames. Raise reasoning.context, or lower reasoning.max_new_tokens."


class FindEvents:
    def __init__(self, settings: Settings, runtime: Runtime, backend: Backend) -> None:
        self._settings, self._backend = settings, backend
        temporal = settings.temporal.model_copy(update={"transcript": gives_transcript(settings)})
        self._write_prompt = PromptWriter(settings.reasoning, temporal)
        self._describe = None
        if settings.reasoning.reads_captions:
            self._describe = open_describer(settings, runtime, backend, self._write_prompt.temporal)

    def __call__(self, questions: Sequence[Question]) -> list[Result]:
        prompts = [self._prompt(question) for question in questions]
        requests = [
            Request(prompt, self._settings.reasoning.adapter_for(question.clip.task), seeds=(None,))
            for question, prompt in zip(questions, prompts, strict=True)
            if isinstance(prompt, Prompt)
        ]
        responses = iter(self._backend(requests))
        outcomes = [_having_seen(one, next(responses)) if isinstance(one, Prompt) else one for one in prompts]
        return [self._result(*pair) for pair in zip(questions, outcomes, strict=True)]

    def _prompt(self, question: Question) -> Prompt | SampleError:
        if not question.frames:
            return SampleError(_NO_PICTURE)
        if self._describe:
            try:
                return self._write_prompt.temporal.reading(question, self._describe(question.frames))
            except SampleError as error:
                return error
        media = self._backend.media
        if not media & {"image", "video"}:
            raise cannot_see(self._settings.reasoning.model)
        # No server is known to stamp a video's frames, so it is told their times like a model that takes both.
        served = self._settings.reasoning.answerer == "openai"
        return self._write_prompt(question, (), media | {"image"} if served else media)

    def _result(self, question: Question, outcome: Response | SampleError) -> Result:
        clip = question.clip
        if isinstance(outcome, SampleError):
            failure = Failure("reasoning", str(outcome), outcome.transient)
            return Result(clip.sample_id, clip.task, question.cues, failure=failure)
        return Result(clip.sample_id, clip.task, question.cues, answer_of(clip, outcome, self._settings.temporal))


def _having_seen(prompt: Prompt, response: Response | SampleError) -> Response | SampleError:
    """A reply that was written without any frame is a guess, and must not be scored as an answer."""
    blind = isinstance(response, Response) and response.frames_dropped >= prompt.frame_count
    return SampleError(_NO_ROOM) if blind else response
