"""A recording's sound and frames, on a clock whose zero is its first displayed frame."""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager

from PIL import Image

from mmsi.media import Frame, FrameRequest, Sound
from operators.decode import extent, picture, sound
from operators.decode.demuxer import Demuxer
from operators.decode.source import Source


class Recording:
    duration: float
    """Seconds until both sound and picture are over. For a truncated file, what its header promises."""

    def __init__(self, demuxer: Demuxer, reader: str) -> None:
        self._demuxer = demuxer
        self.error = demuxer.source.error
        first = picture.first_frame(demuxer) if demuxer.stream("video") else None
        self.has_picture = first is not None
        self.has_sound = demuxer.stream("audio") is not None
        if first is None and not self.has_sound:
            raise self.error("has a header but no frames: it was cut short. Copy or export it again.")
        self._origin = first.time if first else sound.first_sound_time(demuxer)
        measured = extent.measure(demuxer)
        self.duration = max(0.0, round(measured.end - self._origin, 6))
        self._cut_at = max(0.0, measured.cut_at - self._origin)
        self._times_lost = measured.times_lost
        self._read_frames = lambda requests: picture.read_frames(demuxer, self._origin, measured.end, requests)
        if reader == "decord" and first is not None:
            from operators.decode.decord_frames import DecordFrames

            self._read_frames = DecordFrames(demuxer, first, truncated=self._cut_at < math.inf)

    def sound(self, start: float, end: float, needed: tuple[float, float] | None = None) -> Sound | None:
        """The span, clipped to the recording. It is silent wherever the file has no sound.

        Damage is an error. If only a part of the span is `needed`, damage in the rest becomes silence.
        """
        if not self.has_sound:
            return None
        start, end = (min(max(0.0, time), self.duration) for time in (start, end))
        needed = (max(start, needed[0]), min(end, needed[1])) if needed else (start, end)
        self._require_intact_until(needed[1])
        with self._demuxer.source.decoding():
            return sound.read_sound(self._demuxer, self._origin, start, end, needed)

    def frames(self, requests: Iterable[FrameRequest]) -> dict[FrameRequest, Frame]:
        """A request before the first frame gets the first, and one after the last gets the last."""
        wanted = set(requests)
        if not (self.has_picture and wanted):
            return {}
        self._require_intact_until(max(request.before for request in wanted))
        with self._demuxer.source.decoding():
            return self._read_frames(wanted)

    def pictures(self, times: Iterable[float], size: int) -> Iterator[tuple[float, Image.Image]]:
        """For a stage that looks at more frames than could be passed to it. It gets those that are intact."""
        if self.has_picture:
            intact = (time for time in times if time <= min(self._cut_at, self.duration))
            with self._demuxer.source.decoding():
                yield from picture.read_pictures(
                    self._demuxer, self._origin, self._origin + self.duration, intact, size
                )

    def _require_intact_until(self, time: float) -> None:
        """Raise if the file breaks off before `time`."""
        if time > self._cut_at and self._times_lost:
            raise self.error(f"is damaged at {self._cut_at:.1f} s, so later times are unknown. Copy it again.")
        if time > self._cut_at:
            raise self.error(
                f"is truncated: it promises {self.duration:.1f} s but was cut short at {self._cut_at:.1f} s. "
                "Copy or download it again."
            )


@contextmanager
def open_recording(location: str, reader: str = "pyav") -> Iterator[Recording]:
    with ExitStack() as opened:
        source = opened.enter_context(closing(Source(location)))
        with source.decoding():
            recording = Recording(opened.enter_context(closing(Demuxer(source))), reader)
        yield recording
