"""From lessons to questions, with the decoder of evaluation and in child processes, a few samples ahead."""

import random
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

from mmsi import storage
from mmsi.cutting import questions_of
from mmsi.errors import Refusal, SampleError
from mmsi.media import FrameRequest
from mmsi.reasoning.inputs import clip_frames
from mmsi.records import Cues, Failure
from mmsi.settings import Settings, loading
from mmsi.stretch import Question, Stretch, end_of
from mmsi.training.examples import Lesson
from operators.decode.operator import Decode
from operators.decode.recording import open_recording
from operators.parcel import Parcel, Stage
from operators.runtime import Runtime
from operators.supervisor import Supervisor

T = TypeVar("T")
_FEWEST_FRAMES = {"reasoning.max_frames": 0, "temporal.frames": 1}


@dataclass(frozen=True, slots=True)
class Wanted:
    stretch: Stretch  # Of one clip.
    draw: int | None  # The seed of its frames. None: those of inference.


class CutQuestions:
    """The operator."""

    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self._settings = settings
        self._decode = Decode(settings, runtime)
        self._decode_sound = Decode(loading.changed(settings, _FEWEST_FRAMES), runtime)
        self.details = self._decode.details

    def __call__(self, batch: Sequence[Wanted]) -> list[Question]:
        return [questions_of(self._decoded(wanted), self._settings)[0] for wanted in batch]

    def _decoded(self, wanted: Wanted) -> Stretch:
        if wanted.draw is None or wanted.stretch.video is None:
            return self._decode([wanted.stretch])[0]
        (stretch,) = self._decode_sound([wanted.stretch])
        (clip,), chance = stretch.clips, random.Random(wanted.draw)
        planned = clip_frames(clip, self._settings)
        interval = (end_of(clip) - clip.start) / max(1, len(planned))
        drawn = {
            request: FrameRequest(clip.start + (number + 1 - chance.random()) * interval, request.size)
            for number, request in enumerate(planned)
        }
        with open_recording(wanted.stretch.video, self._settings.decode.reader) as recording:
            frames = recording.frames(set(drawn.values()))
        return replace(stretch, frames={request: frames[other] for request, other in drawn.items() if frames})


class Questions:
    """A file that hangs or crashes the decoder costs only its sample."""

    def __init__(self, settings: Settings, media: frozenset[str], threads: int) -> None:
        """`media` is what the model takes."""
        self._stage = Stage("decode", f"{__name__}:CutQuestions", settings, Runtime(), settings.decode.deadline)
        self._media, self._ahead = media, 4 * threads
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix="questions")
        self._decoders: dict[int, Supervisor] = {}

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for decoder in self._decoders.values():
            decoder.close()

    def each(
        self,
        lessons: Iterable[Lesson],
        then: Callable[[Lesson, Question], T],
        draw: Callable[[Lesson], int | None] = lambda _: None,
    ) -> Iterator[T | Failure]:
        """What `then` makes of each lesson, in order, or why it made nothing."""

        def outcome(lesson: Lesson) -> T | Failure:
            question = self._question(lesson, draw(lesson))
            try:
                return question if isinstance(question, Failure) else then(lesson, question)
            except Exception as error:
                return failure_from(error)

        started: deque[Future[T | Failure]] = deque()
        for lesson in lessons:
            started.append(self._threads.submit(outcome, lesson))
            if len(started) > self._ahead:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()

    def _question(self, lesson: Lesson, draw: int | None) -> Question | Failure:
        clip = replace(lesson.clip, cues=lesson.clip.cues or Cues())
        stretch = Stretch(clip.video, clip.scene, lesson.participants, (clip,))
        if not clip.video or not self._media:
            return questions_of(stretch, self._stage.settings)[0]
        thread = threading.get_ident()
        if thread not in self._decoders:
            self._decoders[thread] = Supervisor(self._stage)
        parcel = self._decoders[thread](Parcel((Wanted(stretch, draw),)))
        if parcel.refusal:
            raise Refusal(parcel.refusal)
        failure = parcel.results[0].failure if parcel.results else None
        if failure and failure.transient and not storage.is_local(clip.video):
            raise ConnectionError(failure.reason)
        return failure or parcel.work[0]


def failure_from(error: Exception) -> Failure:
    """Raises the error again if it is not the sample's: skipping for a passing fault would change the weights."""
    if isinstance(error, Refusal) or storage.is_transient(error) or "CUDA error" in str(error):
        raise error
    reason = str(error) if isinstance(error, SampleError) else f"{type(error).__name__}: {error}"
    if "out of memory" in reason or "can't allocate memory" in reason:
        reason = "the model ran out of memory on this sample. Lower reasoning.max_frames or reasoning.context."
    return Failure("training", storage.redact(reason))
