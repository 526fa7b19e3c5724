"""Any decoded sound to mono at the project's rate."""

from collections.abc import Sequence

import av
import numpy as np
from numpy.typing import NDArray

from mmsi.media import SAMPLE_RATE, Waveform

_WEIGHTS = {"FC": 1.414, "FL": 1.0, "FR": 1.0, "LFE": 0.0}  # Dialogue sits in the centre.
_OTHER_WEIGHT = 0.707
_DEAD_ENERGY = 1e-3  # A channel 30 dB below the loudest carries nothing.
_INVERTED_CORRELATION = -0.5
_STEPS_A_SECOND = 4
_FEWEST_STEPS_APART = 3
_SHARED_ENERGY = 0.4  # Two unrelated channels of one level each share half with their mean.
_SILENT_ENERGY = 1e-9


def channels_of(frame: av.AudioFrame) -> NDArray[np.float32]:
    """Channels by samples, from -1 to 1."""
    samples = frame.to_ndarray()
    if not frame.format.is_planar:
        samples = samples.reshape(-1, frame.layout.nb_channels).T
    if samples.dtype.kind == "f":
        return samples.astype(np.float32)
    scale = 2 ** (frame.format.bits - 1)
    return samples.astype(np.float32) / np.float32(scale) - np.float32(samples.dtype.kind == "u")


def downmix(channels: NDArray[np.float32], names: Sequence[str]) -> Waveform:
    """The weighted mean of the live channels. A phase-inverted one is flipped, or it would cancel the others."""
    channels = np.nan_to_num(channels, nan=0, posinf=0, neginf=0).clip(-8, 8)
    if len(channels) == 1:
        return channels[0]
    weights = np.array([_WEIGHTS.get(name, _OTHER_WEIGHT) for name in names])
    energy = channels.var(axis=1)
    # Recorders with one microphone a channel get a surround layout by default, and then LFE is a voice.
    weights[(weights == 0) & (np.diff(channels).var(axis=1) > 1e-3 * energy)] = _OTHER_WEIGHT
    weights[energy <= _DEAD_ENERGY * energy[weights > 0].max(initial=0)] = 0
    live = np.flatnonzero(weights)
    mono = np.zeros(channels.shape[1], np.float32)
    for index in live:
        covariance = np.mean((channels[index] - channels[index].mean()) * channels[live[0]])
        inverted = covariance < _INVERTED_CORRELATION * np.sqrt(energy[index] * energy[live[0]])
        mono += channels[index] * np.float32((-1 if inverted else 1) * weights[index] / weights.sum())
    return mono


def apart_from(mono: Waveform, channels: NDArray[np.float32], rate: int) -> list[int]:
    """The channels that for a while hold something which the mix drowns or leaves out."""
    step = rate // _STEPS_A_SECOND or 1
    steps = len(mono) // step
    if len(channels) == 1 or not steps:
        return []
    own = channels[:, : steps * step].reshape(len(channels), steps, step)
    mixed = mono[: steps * step].reshape(steps, step)
    energy, product = np.einsum("cst,cst->cs", own, own), np.einsum("cst,st->cs", own, mixed)
    unlike = product**2 <= _SHARED_ENERGY * energy * np.einsum("st,st->s", mixed, mixed)
    return np.flatnonzero((unlike & (energy > _SILENT_ENERGY * step)).sum(axis=1) >= _FEWEST_STEPS_APART).tolist()


def resample(mono: Waveform, rate: int) -> Waveform:
    if rate == SAMPLE_RATE:
        return mono
    frame = av.AudioFrame.from_ndarray(mono[None], format="flt", layout="mono")
    frame.sample_rate = rate
    resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
    parts = [*resampler.resample(frame), *resampler.resample(None)]
    return np.concatenate([part.to_ndarray()[0] for part in parts], dtype=np.float32)
