"""The operator. It is a module of its own, so that reading the declaration would import no model library."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mmsi.stages import Chunk
from mmsi_loudness import LOUDNESS, Level

_SILENCE = 1e-10  # -100 dB


class MeasureLoudness:
    def __init__(self, settings: Any, runtime: Any) -> None:
        self._window = settings.loudness.window

    def __call__(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        return [
            chunk.with_cue(
                LOUDNESS.name, {clip.sample_id: list(self._levels(chunk, clip.start, clip.end)) for clip in chunk.clips}
            )
            for chunk in chunks
        ]

    def _levels(self, chunk: Chunk, start: float, end: float | None) -> Iterator[Level]:
        """Only the sample's own span: its chunk may hold later sound."""
        if chunk.sound is None or end is None:
            return
        for time in np.arange(start, end, self._window):
            piece = chunk.sound.cut(time, min(time + self._window, end))
            if len(piece.samples):
                power = float(np.mean(np.square(piece.waveform(), dtype=np.float64)))
                yield Level(piece.start, piece.end, round(10 * np.log10(max(power, _SILENCE)), 2))
