"""Cepstra of a sound's louder frames, from which timbre is measured."""

from collections.abc import Sequence

import numpy as np
import scipy.fft

from mmsi.attribution.timbre import COEFFICIENTS, Timbres
from mmsi.attribution.voice_prints import Floats
from mmsi.media import Waveform
from operators.speaker.spectra import FRAME_RATE, mel_filters, power_spectra

_BANDS = 40
_MIN_RELATIVE_POWER = 10 ** (-25 / 10)  # Quieter frames are mostly room noise.
_FLOOR = 1e-7  # Of the mean power. A higher floor would clip the treble of bass-heavy headsets.
_CONTEXT_FRAMES = 30  # Frames on either side.
_MIN_FRAMES = 5


def timbres_of(waveform: Waveform, spans: Sequence[tuple[float, float]]) -> Timbres:
    """The timbre of each span, in seconds from the waveform's start."""
    cepstra, power = _analysed(waveform)
    sounds = []
    for start, end in spans:
        first = min(max(0, int(start * FRAME_RATE)), len(power) - 1)
        last = max(first + _MIN_FRAMES, int(end * FRAME_RATE))
        around = power[max(0, first - _CONTEXT_FRAMES) : last + _CONTEXT_FRAMES].max()
        own = power[first:last]
        sounds.append(cepstra[first:last][own >= min(_MIN_RELATIVE_POWER * around, own.max())])
    return Timbres.of(sounds)


def timbre_of_reference(waveform: Waveform) -> Timbres:
    cepstra, power = _analysed(waveform)
    return Timbres.of([cepstra[power >= 2 * _MIN_RELATIVE_POWER * np.percentile(power, 95)]])


def _analysed(waveform: Waveform) -> tuple[Floats, Floats]:
    mel = (power_spectra(waveform) @ mel_filters(_BANDS)).astype(np.float64)
    cepstra = scipy.fft.dct(np.log(mel + _FLOOR * mel.mean() + 1e-20), norm="ortho")
    return cepstra[:, 1 : COEFFICIENTS + 1], mel.sum(axis=1)
