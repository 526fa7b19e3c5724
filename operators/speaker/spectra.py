"""Short-time spectra, 100 frames a second, and filters."""

import functools

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy import signal

from mmsi.media import SAMPLE_RATE, Waveform

FRAME_RATE = 100
_HOP = SAMPLE_RATE // FRAME_RATE
_FRAME = 400  # 25 ms.
_WINDOW = np.hanning(_FRAME + 1)[:-1].astype(np.float32)
_LOWEST_HERTZ = 80
_TELEPHONE = signal.butter(12, (350, 3300), "bandpass", fs=SAMPLE_RATE, output="sos")
_ABOVE_TELEPHONE = 4500  # Hz.
_NOISE_LEVEL = 10 ** (-36 / 20)
_MAX_HIGH_BAND_SHARE = 10 ** (-52 / 10)  # Even muffled wideband speech has more.


def power_spectra(waveform: Waveform) -> NDArray[np.float32]:
    """(frames, frequencies); frame i is centred on i / FRAME_RATE seconds."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(waveform, _FRAME // 2), _FRAME)[::_HOP]
    return np.abs(scipy.fft.rfft(frames * _WINDOW)) ** 2


@functools.cache
def mel_filters(bands: int) -> NDArray[np.float32]:
    """(frequencies, bands): Slaney's triangles, as librosa has them."""
    from faster_whisper.feature_extractor import FeatureExtractor

    return FeatureExtractor.get_mel_filters(SAMPLE_RATE, _FRAME, bands).T.astype(np.float32)


def coloured(waveform: Waveform, decibels: NDArray[np.floating]) -> Waveform:
    """The sound through an equaliser whose gains are spread evenly over the octaves."""
    length = scipy.fft.next_fast_len(len(waveform) + _FRAME, real=True)
    hertz = np.fft.rfftfreq(length, 1 / SAMPLE_RATE)
    gains = 10 ** (np.interp(hertz, np.geomspace(_LOWEST_HERTZ, SAMPLE_RATE / 2, len(decibels)), decibels) / 20)
    return scipy.fft.irfft(scipy.fft.rfft(waveform, length) * gains.astype(np.float32), length)[: len(waveform)]


def is_narrow(waveform: Waveform) -> bool:
    power = power_spectra(waveform).sum(axis=0)
    return bool(power[len(power) * 2 * _ABOVE_TELEPHONE // SAMPLE_RATE :].sum() < _MAX_HIGH_BAND_SHARE * power.sum())


def narrowed(waveform: Waveform) -> Waveform:
    """Limited to the telephone band: narrowband speech is only comparable with other narrowband speech."""
    kept = signal.sosfilt(_TELEPHONE, waveform)
    # What is left outside the band still tells the two kinds of sound apart, so faint fixed noise masks it.
    return (kept + _NOISE_LEVEL * kept.std() * np.random.RandomState(0).normal(size=len(kept))).astype(np.float32)
