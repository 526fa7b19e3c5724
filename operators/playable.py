"""A sample's span as WebM, which every browser plays, whatever the recording's codecs and store."""

import io
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain
from typing import Any

import av

from mmsi.corpus import MAX_CLIP_SECONDS
from mmsi.grouping import groups
from mmsi.media import SAMPLE_RATE, Frame, FrameRequest, Sound
from mmsi.records import Clip
from mmsi.settings import Settings
from operators.decode.recording import Recording, open_recording
from operators.runtime import Runtime

_FPS = 15  # Enough to see whose mouth moves.
_FRAME_SIZE = 640
_FRAMES_IN_MEMORY = 10 * _FPS
_FAST_VP8 = {"deadline": "realtime", "cpu-used": "-12", "b": "2M", "g": str(2 * _FPS), "threads": "1"}


class MakePlayable:
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self.details: dict[str, str] = {}

    def __call__(self, clips: Sequence[Clip]) -> list[bytes]:
        return [_webm(clip.video or "", clip.start, clip.end) for clip in clips]


def _webm(video: str, start: float, end: float | None) -> bytes:
    encoded = io.BytesIO()
    with open_recording(video) as recording:
        end = min(end or math.inf, recording.duration, start + MAX_CLIP_SECONDS)
        if end <= start:
            raise recording.error(f"lasts {recording.duration:.1f} s, and the sample starts at {start:g} s.")
        sound, frames = recording.sound(start, end), _frames(recording, start, end)
        first = next(frames, None)
        # The muxer interleaves the two streams, if it may wait for the second as long as it takes.
        with av.open(encoded, "w", format="webm", options={"max_interleave_delta": "0"}) as container:
            packets = []
            if sound and len(sound.samples):
                packets.append(_sound_packets(container.add_stream("libopus", SAMPLE_RATE, layout="mono"), sound))
            if first:
                stream: Any = container.add_stream("libvpx", _FPS, _FAST_VP8)
                stream.width, stream.height = first.image().size
                packets.append(_picture_packets(stream, chain([first], frames)))
            for packet in chain(*packets):
                container.mux(packet)
    return encoded.getvalue()


def _frames(recording: Recording, start: float, end: float) -> Iterator[Frame]:
    """At a steady rate, and ending on the sample's last frame."""
    count = math.ceil((end - start) * _FPS) if recording.has_picture else 0
    requests = (FrameRequest(min(start + (number + 1) / _FPS, end), _FRAME_SIZE) for number in range(count))
    for group in groups(requests, _FRAMES_IN_MEMORY):
        yield from map(recording.frames(group).__getitem__, group)


def _picture_packets(stream: Any, frames: Iterator[Frame]) -> Iterator[av.Packet]:
    for number, frame in enumerate(frames):
        picture = av.VideoFrame.from_image(frame.image())
        picture.pts, picture.time_base = number, Fraction(1, _FPS)
        yield from stream.encode(picture)
    yield from stream.encode(None)


def _sound_packets(stream: Any, sound: Sound) -> Iterator[av.Packet]:
    frame = av.AudioFrame.from_ndarray(sound.samples[None].copy(), format="s16", layout="mono")
    frame.sample_rate, frame.pts = SAMPLE_RATE, 0
    yield from stream.encode(frame)
    yield from stream.encode(None)
