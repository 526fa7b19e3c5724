"""The windows in which a recording is transcribed.

Their boundaries are a fixed grid, each point moved to a pause nearby. They depend on the recording alone, so a
window's words are the same whichever samples asked for it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mmsi.chunking.chunk import end_of
from mmsi.media import SAMPLE_RATE, Sound, sample_count
from mmsi.records import Clip
from mmsi.settings import Settings

LONGEST_WINDOW = 30.0  # Whisper's input length.
GRID_SECONDS = 24.0
_MAX_SHIFT = (LONGEST_WINDOW - GRID_SECONDS) / 2  # How far a boundary may move.
_MARGIN = 0.5  # Decoded beyond _MAX_SHIFT, to detect the end of the recording.
_STEP = 0.01
_PAUSE_STEPS = 25  # 0.25 s outlasts the closure of a stop consonant.
_DECIBELS_PER_SECOND = 1.0  # How much quieter a pause must be to win over one that is a second nearer.


@dataclass(frozen=True, slots=True)
class Window:
    start: float
    end: float
    sample_id: str | None = None  # Set when the window is (a piece of) one sample transcribed on its own.


def sound_span(start: float, end: float, settings: Settings) -> tuple[float, float]:
    """The sound that must be decoded to transcribe a clip."""
    if settings.attribution == "paper":
        return start, end
    return span_with_neighbours(start, end)


def span_with_neighbours(start: float, end: float) -> tuple[float, float]:
    """The sound needed to find the boundaries of every window near a span."""
    cells = _cells_near(start, end)
    return max(0.0, cells.start * GRID_SECONDS - _MAX_SHIFT - _MARGIN), cells.stop * GRID_SECONDS + _MAX_SHIFT + _MARGIN


def whole_windows(sound: Sound, start: float, end: float) -> tuple[float, float]:
    """A span of grid cells as the span of their windows. Adjacent spans stay adjacent."""
    return _boundary(sound, round(start / GRID_SECONDS)), _boundary(sound, math.ceil(end / GRID_SECONDS))


def windows_of(sound: Sound, clips: Sequence[Clip], settings: Settings) -> list[Window]:
    """The windows that the clips touch, each once. `sound` must cover every clip's `sound_span`."""
    if settings.attribution == "paper":
        return [window for clip in clips for window in _clip_windows(sound, clip)]
    cells = sorted({cell for clip in clips for cell in _cells_near(clip.start, end_of(clip))})
    windows = [Window(_boundary(sound, cell), _boundary(sound, cell + 1)) for cell in cells]
    return [
        window
        for window in windows
        if any(max(window.start, clip.start) < min(window.end, end_of(clip)) for clip in clips)
    ]


def _cells_near(start: float, end: float) -> range:
    """The grid cells whose window could overlap a span, wherever their boundaries move."""
    return range(max(0, math.floor((start - _MAX_SHIFT) / GRID_SECONDS)), math.ceil((end + _MAX_SHIFT) / GRID_SECONDS))


def _clip_windows(sound: Sound, clip: Clip) -> list[Window]:
    own = sound.cut(clip.start, end_of(clip))
    length = own.end - own.start
    inner = range(1, math.ceil(length / GRID_SECONDS)) if length > LONGEST_WINDOW else ()
    edges = [own.start, *(_boundary(own, cell, origin=own.start) for cell in inner), own.end]
    return [Window(start, end, clip.sample_id) for start, end in pairwise(edges) if start < end]


def _boundary(sound: Sound, cell: int, origin: float = 0.0) -> float:
    point = origin + cell * GRID_SECONDS
    if cell == 0 or sample_count(sound.start) > sample_count(point - _MAX_SHIFT):
        return max(point, sound.start)
    last = sample_count(sound.start) + len(sound.samples)
    if last <= sample_count(point + _MAX_SHIFT):
        return last / SAMPLE_RATE  # The short rest of the recording fits into the window before it.
    steps = (
        sound.cut(point - _MAX_SHIFT, point + _MAX_SHIFT).samples.astype(np.float64).reshape(-1, sample_count(_STEP))
    )
    power = np.convolve(steps.var(axis=1), np.ones(_PAUSE_STEPS) / _PAUSE_STEPS, mode="valid")
    times = point - _MAX_SHIFT + (np.arange(len(power)) + _PAUSE_STEPS // 2) * _STEP
    cost = 10 * np.log10(power + 1) + _DECIBELS_PER_SECOND * np.abs(times - point)
    return sample_count(float(times[cost.argmin()])) / SAMPLE_RATE
