"""Where somebody is speaking, by the Silero model that faster-whisper ships."""

import numpy as np
from faster_whisper.vad import get_vad_model
from numpy.typing import NDArray
from scipy import ndimage

from mmsi.media import SAMPLE_RATE, Waveform

Span = tuple[float, float]

_STEP_SAMPLES = 512  # The model's own.
_STEP = _STEP_SAMPLES / SAMPLE_RATE
_HYSTERESIS = 0.7  # Speech lasts while its probability stays above this share of the threshold.
_PEAK = 0.5
_MAX_GAIN = 100.0


def at_full_level(waveform: Waveform) -> Waveform:
    """Both Silero and Whisper miss speech that was recorded very quietly."""
    peak = float(np.abs(waveform).max(initial=0))
    return waveform * np.float32(min(_MAX_GAIN, _PEAK / peak)) if 0 < peak < _PEAK else waveform


class VoiceActivity:
    def __init__(self, threshold: float) -> None:
        self._model = get_vad_model()
        self._threshold = threshold

    def __call__(self, waveform: Waveform) -> list[Span]:
        """The spans of speech, in seconds from the waveform's start."""
        if not waveform.any():
            return []
        probability = self._probabilities(at_full_level(waveform))
        runs, _ = ndimage.label(probability >= _HYSTERESIS * self._threshold)
        return [
            (run.start * _STEP, min(run.stop * _STEP, len(waveform) / SAMPLE_RATE))
            for (run,) in ndimage.find_objects(runs)
            if probability[run].max() >= self._threshold
        ]

    def _probabilities(self, waveform: Waveform) -> NDArray[np.float32]:
        return self._model(np.pad(waveform, (0, -len(waveform) % _STEP_SAMPLES))).ravel()
