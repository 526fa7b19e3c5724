"""A recording at a constant frame rate, decoded a few seconds at a time in a child process that may crash."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mmsi import storage
from mmsi.errors import SampleError
from mmsi.media import Frame, FrameRequest, Sound
from mmsi.records import Failure
from mmsi.settings import DecodeSettings, Settings
from operators.decode.recording import open_recording
from operators.execution.batch import OperatorSpec
from operators.execution.isolation import Died, Hung, Isolated
from operators.runtime import Runtime

RATE = 25  # Frames a second, whatever the recording's own.
_SIZE = 1280
_SPAN_FRAMES = 10 * RATE  # Each span is decoded from the key frame before it, so short ones would waste much.


@dataclass(frozen=True, slots=True)
class Span:
    duration: float  # Of the whole recording.
    times: tuple[float, ...]
    frames: tuple[Frame | None, ...]  # What is on screen at each time. None: the recording has no picture.
    sound: Sound | None


@dataclass(frozen=True, slots=True)
class Video:
    duration: float  # Of the whole recording.
    seconds: float  # Of the part that is shown.
    spans: Iterator[Span]


class ReadSpans:
    """The operator. It takes a location, a first time, and a number of frames."""

    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self._decode = settings.decode
        self.details: dict[str, str] = {}

    def __call__(self, wanted: Sequence[tuple[str, float, int]]) -> list[Span | SampleError]:
        try:
            return [_read(*each, self._decode) for each in wanted]
        except SampleError as error:  # Returned, so that the child prints no traceback.
            return [error]


class SpanReader:
    def __init__(self, decode: DecodeSettings) -> None:
        settings = Settings(decode=decode)
        spec = OperatorSpec("decode", f"{__name__}:{ReadSpans.__name__}", settings, Runtime(), settings.decode.deadline)
        self._operator = Isolated(spec)

    def close(self) -> None:
        self._operator.close()

    def video(self, video: str, start: float, end: float) -> Video:
        duration = self._span(video, 0.0, 0).duration
        if start >= duration:
            raise SampleError(f"{storage.redact(video)} lasts {duration:.1f} s, which is over by --start {start:g}.")
        seconds = min(end, duration) - start
        count = max(1, math.ceil(round(seconds * RATE, 3)))
        firsts = range(0, count, _SPAN_FRAMES)
        spans = (self._span(video, start + first / RATE, min(_SPAN_FRAMES, count - first)) for first in firsts)
        return Video(duration, seconds, spans)

    def _span(self, video: str, start: float, count: int) -> Span:
        try:
            outcome = self._operator([(video, start, count)])
        except (Died, Hung) as error:
            outcome = Failure("decode", str(error))
        if isinstance(outcome, Failure):
            raise SampleError(f"{storage.redact(video)} could not be read: {outcome.reason}")
        if isinstance(outcome[0], SampleError):
            raise outcome[0]
        return outcome[0]


def _read(video: str, start: float, count: int, settings: DecodeSettings) -> Span:
    times = tuple(start + index / RATE for index in range(count))
    with open_recording(video, settings) as recording:
        requests = [FrameRequest(min(time + 0.5 / RATE, recording.duration), _SIZE) for time in times]
        frames = recording.frames(requests)
        sound = recording.sound(start, start + count / RATE)
    return Span(recording.duration, times, tuple(map(frames.get, requests)), sound)
