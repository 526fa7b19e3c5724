"""The data loader: decodes samples into questions as evaluation does, with prefetching."""

import random
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

from mmsi import storage
from mmsi.chunking.chunk import Chunk, Question, end_of
from mmsi.errors import Refusal, SampleError
from mmsi.media import FrameRequest
from mmsi.records import Cues, Failure
from mmsi.settings import Settings, loading
from mmsi.stages.cutting import questions_of
from mmsi.stages.reasoner_inputs import clip_frames
from mmsi.training.examples import TrainingSample
from operators.decode.operator import Decode
from operators.decode.recording import open_recording
from operators.execution.batch import Batch, OperatorSpec
from operators.execution.supervisor import Supervisor
from operators.runtime import Runtime

T = TypeVar("T")
_MIN_FRAMES = {"reasoning.max_frames": 0, "temporal.frames": 1}


@dataclass(frozen=True, slots=True)
class DecodeRequest:
    chunk: Chunk  # Of one clip.
    frame_seed: int | None  # None: the frames that inference uses.


class DecodeQuestions:
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self._settings = settings
        self._decode = Decode(settings, runtime)
        self._decode_sound = Decode(loading.changed(settings, _MIN_FRAMES), runtime)
        self.details = self._decode.details

    def __call__(self, batch: Sequence[DecodeRequest]) -> list[Question]:
        return [questions_of(self._decoded(asked), self._settings)[0] for asked in batch]

    def _decoded(self, asked: DecodeRequest) -> Chunk:
        if asked.frame_seed is None or asked.chunk.video is None:
            return self._decode([asked.chunk])[0]
        (chunk,) = self._decode_sound([asked.chunk])
        (clip,), rng = chunk.clips, random.Random(asked.frame_seed)
        planned = clip_frames(clip, self._settings)
        interval = (end_of(clip) - clip.start) / max(1, len(planned))
        drawn = {
            request: FrameRequest(clip.start + (number + 1 - rng.random()) * interval, request.size)
            for number, request in enumerate(planned)
        }
        with open_recording(asked.chunk.video, self._settings.decode) as recording:
            frames = recording.frames(set(drawn.values()))
        return replace(chunk, frames={request: frames[other] for request, other in drawn.items() if frames})


class QuestionLoader:
    """Decodes in child processes, so that a file that hangs or crashes the decoder fails only its sample."""

    def __init__(self, settings: Settings, media: frozenset[str], threads: int) -> None:
        """`media` is what the model takes."""
        self._spec = OperatorSpec.of("decode", f"{__name__}:DecodeQuestions", settings)
        self._media, self._prefetch = media, 4 * threads
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix="questions")
        self._decoders: dict[int, Supervisor] = {}

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for decoder in self._decoders.values():
            decoder.close()

    def each(
        self,
        samples: Iterable[TrainingSample],
        transform: Callable[[TrainingSample, Question], T],
        frame_seed: Callable[[TrainingSample], int | None] = lambda _: None,
    ) -> Iterator[T | Failure]:
        """The result of `transform`, or a failure, for each sample in order."""

        def outcome(sample: TrainingSample) -> T | Failure:
            question = self._question(sample, frame_seed(sample))
            try:
                return question if isinstance(question, Failure) else transform(sample, question)
            except Exception as error:
                return failure_from(error)

        pending: deque[Future[T | Failure]] = deque()
        for sample in samples:
            pending.append(self._threads.submit(outcome, sample))
            if len(pending) > self._prefetch:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def _question(self, sample: TrainingSample, frame_seed: int | None) -> Question | Failure:
        clip = replace(sample.clip, cues=sample.clip.cues or Cues())
        chunk = Chunk(clip.video, clip.scene, sample.participants, (clip,))
        if not clip.video or not self._media:
            return questions_of(chunk, self._spec.settings)[0]
        thread = threading.get_ident()
        if thread not in self._decoders:
            self._decoders[thread] = Supervisor(self._spec)
        batch = self._decoders[thread](Batch((DecodeRequest(chunk, frame_seed),)))
        if batch.refusal:
            raise Refusal(batch.refusal)
        failure = batch.results[0].failure if batch.results else None
        if failure and failure.transient and not storage.is_local(clip.video):
            raise ConnectionError(failure.reason)
        return failure or batch.work[0]


def failure_from(error: Exception) -> Failure:
    """Re-raises errors that the sample did not cause: skipping it for a transient fault would change the weights."""
    if isinstance(error, Refusal) or storage.is_transient(error) or "CUDA error" in str(error):
        raise error
    reason = str(error) if isinstance(error, SampleError) else f"{type(error).__name__}: {error}"
    if "out of memory" in reason or "can't allocate memory" in reason:
        reason = "the model ran out of memory on this sample. Lower reasoning.max_frames or reasoning.context."
    return Failure("training", storage.redact(reason))
