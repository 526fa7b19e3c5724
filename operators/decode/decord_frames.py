"""Frames through decord, for ordinary MP4 files. PyAV checks the file first and supplies the exact times."""

import bisect
from collections.abc import Iterable

from PIL import Image

from mmsi import storage
from mmsi.errors import SampleError
from mmsi.media import Frame, FrameRequest
from operators.decode import hdr
from operators.decode.demuxer import Demuxer, time_of
from operators.decode.picture import SAME_TIME, TimedFrame
from operators.decode.pixels import fitted, orientation

_IDR_UNIT = 5
_REMEDY = "Use `--set decode.reader=pyav`."


class DecordFrames:
    def __init__(self, demuxer: Demuxer, first: TimedFrame, origin: float, *, truncated: bool) -> None:
        self._demuxer = demuxer
        if obstacle := "it is truncated" if truncated else _obstacle(demuxer, first):
            raise self._refusal(obstacle)
        stream = demuxer.stream("video")
        index, is_h264 = stream.index, stream.codec_context.name == "h264"
        self._times: list[float] = []
        key_time = 0.0
        for packet in demuxer.from_start():
            if not packet.size or packet.is_corrupt:
                raise self._refusal("it is damaged")
            if packet.stream_index != index:
                continue
            time = round((time_of(packet) or 0.0) - origin, 9)
            if packet.is_discard:
                raise self._refusal("an edit list hides some of its frames")
            if time < key_time or (packet.is_keyframe and is_h264 and not _is_idr(bytes(packet))):
                raise self._refusal("its key frames depend on earlier frames, and decord would seek to the wrong one")
            key_time = time if packet.is_keyframe else key_time
            self._times.append(time)
        self._times.sort()

    def __call__(self, requests: Iterable[FrameRequest]) -> dict[FrameRequest, Frame]:
        try:
            import decord
        except ImportError as error:
            raise self._refusal("decord is not installed (it comes with the `paper` extra)") from error

        found = {}
        try:
            reader = decord.VideoReader(self._demuxer.source.location, num_threads=1)
            if len(reader) != len(self._times):
                raise self._refusal(f"decord counts {len(reader)} of its {len(self._times)} frames")
            for request in sorted(requests, key=lambda request: request.before):
                number = max(0, bisect.bisect_left(self._times, request.before - SAME_TIME) - 1)
                image = Image.fromarray(reader[number].asnumpy())
                image = image.resize(fitted(*image.size, request.size), Image.Resampling.BICUBIC)
                found[request] = Frame.from_image(image, self._times[number])
        except (decord.DECORDError, RuntimeError) as error:
            raise self._refusal("decord cannot decode it") from error
        return found

    def _refusal(self, obstacle: str) -> SampleError:
        return self._demuxer.source.error(f"cannot be read with decord: {obstacle}. {_REMEDY}")


def _is_idr(packet: bytes) -> bool:
    """Whether an H.264 packet, a row of units with their lengths in front, holds an IDR picture."""
    position = 0
    while position + 4 < len(packet):
        if packet[position + 4] & 0x1F == _IDR_UNIT:
            return True
        position += 4 + int.from_bytes(packet[position : position + 4])
    return False


def _obstacle(demuxer: Demuxer, first: TimedFrame) -> str | None:
    frame = first.frame
    if frame is None:
        return "it is damaged"
    obstacles = {
        "it is not a local file": not storage.is_local(demuxer.source.location),
        "it is not an MP4 or MOV file": demuxer.format != "mov",
        "it has several pictures": len(demuxer.container.streams.video) > 1,
        "it is rotated or mirrored": orientation(frame) != (False, 0),
        "its pixels are not square": first.pixel_aspect != 1,
        "it is interlaced": frame.interlaced_frame,
        "it is HDR": frame.color_trc in (hdr.PQ, hdr.HLG),
        "it is not 8-bit 4:2:0 video": frame.format.name not in ("yuv420p", "yuvj420p"),
    }
    return next((obstacle for obstacle, applies in obstacles.items() if applies), None)
