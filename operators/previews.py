"""Small copies of frames and references, for the report."""

import io
from collections.abc import Sequence

import av
import numpy as np
from PIL import Image

from mmsi import storage
from mmsi.media import SAMPLE_RATE, FrameRequest, Waveform, sample_count
from mmsi.report.previews import Preview, PreviewRequest
from mmsi.settings import Settings
from operators.decode.recording import open_recording
from operators.decode.references import load_image, load_voice
from operators.runtime import Runtime

_FRAME_SIZE = 560
_REFERENCE_SIZE = 128
_JPEG_QUALITY = 70
_VOICE_SECONDS = 5
_VOICE_BIT_RATE = 16_000


class MakePreviews:
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self._decode = settings.decode
        self.details: dict[str, str] = {}

    def __call__(self, wanted: Sequence[PreviewRequest]) -> list[Preview]:
        """A batch is of one kind, and from one file."""
        kind, location = wanted[0].kind, wanted[0].location
        try:
            if kind == "frame":
                return self._frames(location, [each.before for each in wanted])
            return [
                _picture(load_image(location), _REFERENCE_SIZE) if kind == "image" else _sound(load_voice(location))
            ]
        except Exception as error:  # The report says why, and no traceback need reach the console.
            return [Preview(missing=storage.redact(str(error)) or type(error).__name__)] * len(wanted)

    def _frames(self, location: str, times: Sequence[float | None]) -> list[Preview]:
        with open_recording(location, self._decode) as recording:
            requests = [
                FrameRequest(min(time or recording.duration, recording.duration), _FRAME_SIZE) for time in times
            ]
            frames = recording.frames(requests)
        none = Preview(missing="The recording has no picture.")
        return [_picture(frames[each].image(), _FRAME_SIZE) if each in frames else none for each in requests]


def _picture(image: Image.Image, size: int) -> Preview:
    image.thumbnail((size, size))
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=_JPEG_QUALITY, optimize=True)
    return Preview(encoded.getvalue())


def _sound(waveform: Waveform) -> Preview:
    samples = np.ascontiguousarray(waveform[None, : sample_count(_VOICE_SECONDS)])
    frame = av.AudioFrame.from_ndarray(samples, format="fltp", layout="mono")
    frame.sample_rate = SAMPLE_RATE
    encoded = io.BytesIO()
    with av.open(encoded, "w", format="mp3") as container:
        stream = container.add_stream("mp3", rate=SAMPLE_RATE, layout="mono", bit_rate=_VOICE_BIT_RATE)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return Preview(encoded.getvalue(), "audio/mpeg")
