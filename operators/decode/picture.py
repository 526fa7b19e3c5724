"""A recording's frames, by presentation time."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import av
from PIL import Image

from mmsi.media import Frame, FrameRequest
from operators.decode.demuxer import Demuxer, time_of
from operators.decode.limits import MAX_FRAME_PIXELS
from operators.decode.losses import Loss, packets_and_losses
from operators.decode.pixels import Renderer
from operators.decode.skipping import Unwanted

SAME_TIME = 1e-6
"""Times closer than this, in seconds, are one moment: 0.1 + 0.2 is not after 0.3."""

_WORTH_A_SEEK_SECONDS = 0.5
_UNINDEXED_SEEK_SECONDS = 10.0  # Without an index, a seek this far ahead probably passes a key frame.
_DAMAGED_END_SECONDS = 0.6  # A capture that was stopped in mid-frame ends with its last whole one.
_FIRST_PACKETS = 2000  # A broadcast captured in mid-stream reaches a key frame long before this.


@dataclass(frozen=True, slots=True)
class TimedFrame:
    """What is on screen from `time`, in the file's own seconds. Without a frame, it is lost to damage."""

    time: float
    frame: av.VideoFrame | None = None
    pixel_aspect: float = 1.0


def first_frame(demuxer: Demuxer) -> TimedFrame | None:
    """The frame at time zero, or None if the stream has no packets."""
    items = packets_and_losses(demuxer, "video", demuxer.from_start())
    first = next(items, None)
    if first is None:
        return None
    stream, source = demuxer.stream("video"), demuxer.source
    indexed = demuxer.format in ("mov", "matroska")
    pixels = stream.width * stream.height  # FFmpeg reports a size past the limit as none.
    if pixels > MAX_FRAME_PIXELS or (indexed and not pixels):
        raise source.error(
            f"has frames that are too large or have no size; the limit is {MAX_FRAME_PIXELS:,} pixels. Scale it down."
        )
    for shown in _decode(demuxer, itertools.chain([first], itertools.islice(items, _FIRST_PACKETS))):
        if shown.frame is not None:
            return shown
        if indexed and stream.start_time is not None:
            # The first frame is damaged, and the index knows when it was: later frames must keep their times.
            return TimedFrame(float(stream.start_time * stream.time_base))
    raise source.error("has no picture that can be decoded: it is damaged, encrypted or too large. Export it again.")


def read_frames(
    demuxer: Demuxer, origin: float, span: tuple[float, float], requests: Iterable[FrameRequest]
) -> dict[FrameRequest, Frame]:
    """In the file's own times, `origin` is zero, and `span` runs from the first frame to the recording's end."""
    first, end = span
    ordered = sorted(set(requests), key=lambda request: request.before)
    times = [max(origin + (request.before - SAME_TIME), first + SAME_TIME) for request in ordered]
    cursor, render = _FrameCursor(demuxer, end, times), Renderer()
    made: dict[tuple[float, int], Frame] = {}
    found = {}
    for request, time in zip(ordered, times, strict=True):
        shown = cursor.advance(time)
        if shown.frame is None:
            raise demuxer.source.error(f"has a damaged picture at {max(0, request.before):.1f} s. Copy it again.")
        key = (shown.time, request.size)
        if key not in made:
            image = render(shown.frame, shown.pixel_aspect, request.size)
            made[key] = Frame.from_image(image, round(shown.time - origin, 9))
        found[request] = made[key]
    return found


def read_pictures(
    demuxer: Demuxer, origin: float, span: tuple[float, float], times: Iterable[float], size: int
) -> Iterator[tuple[float, Image.Image]]:
    """The frame before each of the rising `times`, with its own time. Repeats and damaged frames are left out."""
    first, end = span
    own = [max(origin + (time - SAME_TIME), first + SAME_TIME) for time in times]
    cursor, render, last = _FrameCursor(demuxer, end, own), Renderer(exact=False), None
    for time in own:
        shown = cursor.advance(time)
        if shown.frame is not None and shown.time != last:
            yield round((last := shown.time) - origin, 9), render(shown.frame, shown.pixel_aspect, size)


class _FrameCursor:
    """Moves forward through the picture, by decoding or by seeking, whichever is less work."""

    def __init__(self, demuxer: Demuxer, end: float, times: Sequence[float]) -> None:
        """It can advance only to `times`: frames between them may be skipped."""
        self._demuxer = demuxer
        # At the end any frame may have to stand in for a damaged one.
        self._times = [min(time, end - _DAMAGED_END_SECONDS) for time in times]
        self._end = end
        self._intact: TimedFrame | None = None
        self._ahead: Iterator[TimedFrame] = iter(())
        self._current: TimedFrame | None = None
        self._next: TimedFrame | None = None

    def advance(self, time: float) -> TimedFrame:
        if self._current is None or (self._next is not None and self._should_seek(self._next.time, time)):
            self._current = self._seek(time)
            self._next = next(self._ahead, None)
        while self._next is not None and self._next.time < time:
            if self._current.frame is not None:
                self._intact = self._current
            self._current, self._next = self._next, next(self._ahead, None)
        if self._current.frame is None and self._intact and self._end - self._intact.time < _DAMAGED_END_SECONDS:
            return self._intact
        return self._current

    def _should_seek(self, now: float, time: float) -> bool:
        if time - now > _UNINDEXED_SEEK_SECONDS and self._demuxer.format != "mov":
            return True
        stream = self._demuxer.stream("video")
        index = stream.index_entries
        key = index.search_timestamp(math.floor(time / stream.time_base))
        return key >= 0 and index[key].timestamp * stream.time_base > now + _WORTH_A_SEEK_SECONDS

    def _seek(self, time: float) -> TimedFrame:
        for run, from_start in self._demuxer.seeks_before("video", time):
            items = packets_and_losses(self._demuxer, "video", run)
            self._ahead = _decode(self._demuxer, items if from_start else _from_key_frame(items, time), self._times)
            first = next(self._ahead, None)
            if first is not None and (from_start or first.time < time):
                return first
        return TimedFrame(time)


def _from_key_frame(items: Iterator[av.Packet | Loss], time: float) -> Iterator[av.Packet | Loss]:
    """The packets from the first key frame on, or none if that comes too late to show `time`."""
    for item in items:
        if isinstance(item, Loss) or (key_time := time_of(item)) is None:
            continue
        if key_time >= time:
            return
        if item.is_keyframe:
            yield item
            yield from items
            return


def _decode(demuxer: Demuxer, items: Iterable[av.Packet | Loss], times: Sequence[float] = ()) -> Iterator[TimedFrame]:
    """Frames in display order. Frames are built on earlier ones, so damage lasts until the next key frame.

    With `times`, a frame may be left out if it is not the last before one of them and no other is built on it.
    """
    stream = demuxer.stream("video")
    decoder = _prepared(stream.codec_context)
    stored_size, stored_aspect = demuxer.stored_size, stream.sample_aspect_ratio
    step = float(1 / (stream.guessed_rate or 25))
    # Elsewhere the decoder may have to learn from the frames themselves how far they are reordered.
    unwanted = Unwanted(times if (demuxer.format, decoder.name) == ("mov", "h264") else ())
    latest = -math.inf
    damaged_since: float | None = None
    for item in itertools.chain(items, [None]):
        frames, lost = [], item.start if isinstance(item, Loss) else None
        if not isinstance(item, Loss):
            decoder.skip_frame = "NONREF" if item is not None and unwanted(item) else "DEFAULT"
            try:
                frames = decoder.decode(item)
            except av.FFmpegError:
                lost = (time_of(item) if item is not None else None) or max(latest, 0.0)
        if lost is not None:
            if damaged_since is None:
                # Frames that wait in the decoder to be reordered go with it.
                yield TimedFrame(min(lost, latest + step) if latest > -math.inf else lost)
            damaged_since = max(lost, latest)
        for frame in frames:
            if demuxer.format == "avi":  # It stores no presentation times, only one slot a frame.
                ticks = None if frame.dts is None else frame.dts - decoder.reorder_depth * step / stream.time_base
            else:
                ticks = frame.best_effort_timestamp if frame.pts is None else frame.pts
            latest = max(latest + step, 0.0) if ticks is None else float(ticks * stream.time_base)
            if frame.is_corrupt and damaged_since is None:
                damaged_since = latest
            elif frame.key_frame and not frame.is_corrupt and damaged_since is not None and latest > damaged_since:
                damaged_since = None
            resized = (frame.width, frame.height) != stored_size
            aspect = (decoder.sample_aspect_ratio if resized else stored_aspect) or 1
            yield TimedFrame(latest, frame if damaged_since is None else None, float(aspect))


def _prepared(decoder: Any) -> Any:
    if not decoder.is_open:
        decoder.thread_count = 1  # Ray gives each decoder one core, and threads hide which frame was damaged.
        decoder.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
        if decoder.name == "hevc":  # It would silently drop a damaged frame.
            decoder.options["err_detect"] = "explode"
    return decoder
