"""Decoded sound and pictures, in the compact form that moves between stages."""

import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

SAMPLE_RATE = 16_000
_FULL_SCALE = 32_768

Waveform = NDArray[np.float32]
"""Mono sound at SAMPLE_RATE, from -1 to 1."""


def sample_count(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)


@dataclass(frozen=True, slots=True, eq=False)
class Sound:
    """A span of a recording's sound, mono at SAMPLE_RATE."""

    start: float
    samples: NDArray[np.int16]
    # For ASR, which checks its words against these and then drops them.
    channels: tuple["Sound", ...] = ()  # Each channel and track as recorded. Silent where it sounds like the mix.
    before_zero: "Sound | None" = None  # What precedes the first picture.

    @classmethod
    def from_waveform(cls, waveform: Waveform, start: float = 0.0) -> "Sound":
        return cls(start, np.clip(np.rint(waveform * _FULL_SCALE), -_FULL_SCALE, _FULL_SCALE - 1).astype(np.int16))

    @property
    def end(self) -> float:
        return self.start + len(self.samples) / SAMPLE_RATE

    def cut(self, start: float, end: float) -> "Sound":
        """The part that lies between two times of the recording."""
        offset = sample_count(self.start)
        first, last = (max(0, sample_count(time) - offset) for time in (start, end))
        return Sound((offset + first) / SAMPLE_RATE, self.samples[first:last])

    def waveform(self) -> Waveform:
        return self.samples.astype(np.float32) / np.float32(_FULL_SCALE)


@dataclass(frozen=True, slots=True)
class Frame:
    """An upright picture with square pixels, and its presentation time."""

    time: float
    jpeg: bytes

    @classmethod
    def from_image(cls, image: Image.Image, time: float) -> "Frame":
        encoded = io.BytesIO()
        image.save(encoded, "JPEG", quality=95, subsampling=0)
        return cls(time, encoded.getvalue())

    def image(self) -> Image.Image:
        """Always RGB. A back end that needs another channel order converts it."""
        return Image.open(io.BytesIO(self.jpeg)).convert("RGB")


@dataclass(frozen=True, slots=True)
class FrameRequest:
    """Asks for the last frame shown before a time, scaled down to fit a square of `size` pixels."""

    before: float
    size: int
