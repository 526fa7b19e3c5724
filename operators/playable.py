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
from mmsi.media import SAMPLE_RATE, Frame, FrameRequest
from mmsi.records import Clip
from mmsi.settings import DecodeSettings, Settings
from operators.decode.recording import Recording, open_recording
from operators.preview_video.encoding import audio_frame
from operators.runtime import Runtime

_FPS = 15  # Enough to see whose mouth moves.
_FRAME_SIZE = 640
_FRAMES_IN_MEMORY = 10 * _FPS
_FAST_VP8 = {"deadline": "realtime", "cpu-used": "-12", "b": "2M", "g": str(2 * _FPS), "threads": "1"}


class MakePlayable:
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self._decode = settings.decode
        self.details: dict[str, str] = {}

    def __call__(self, clips: Sequence[Clip]) -> list[bytes]:
        return [_webm(clip.video or "", clip.start, clip.end, self._decode) for clip in clips]


def _webm(video: str, start: float, end: float | None, settings: DecodeSettings) -> bytes:
    encoded = io.BytesIO()
    with open_recording(video, settings) as recording:
        end = min(end or math.inf, recording.duration, start + MAX_CLIP_SECONDS)
        if end <= start:
            raise recording.error(f"lasts {recording.duration:.1f} s, and the sample starts at {start:g} s.")
        sound, frames = recording.sound(start, end), _frames(recording, start, end)
        first, has_sound = next(frames, None), sound and len(sound.samples)
        # A delta of 0 lets the muxer buffer one whole stream, to interleave it with the other.
        with av.open(encoded, "w", format="webm", options={"max_interleave_delta": "0"}) as container:
            # Every stream must be added before the first packet.
            audio: Any = container.add_stream("libopus", SAMPLE_RATE, layout="mono") if has_sound else None
            if first:
                picture: Any = container.add_stream("libvpx", _FPS, _FAST_VP8)
                picture.width, picture.height = first.image().size
                for number, shown in enumerate(chain([first], frames)):
                    frame = av.VideoFrame.from_image(shown.image())
                    frame.pts, frame.time_base = number, Fraction(1, _FPS)
                    container.mux(picture.encode(frame))
                container.mux(picture.encode(None))
            if sound and audio:
                container.mux([*audio.encode(audio_frame(sound, 0)), *audio.encode(None)])
    return encoded.getvalue()


def _frames(recording: Recording, start: float, end: float) -> Iterator[Frame]:
    """At a steady rate, and ending on the sample's last frame."""
    count = math.ceil((end - start) * _FPS) if recording.has_picture else 0
    requests = (FrameRequest(min(start + (number + 1) / _FPS, end), _FRAME_SIZE) for number in range(count))
    for group in groups(requests, _FRAMES_IN_MEMORY):
        yield from map(recording.frames(group).__getitem__, group)
