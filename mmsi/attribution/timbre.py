"""Timbre: the mean and covariance of a voice's cepstra. It needs no weights, and it is precise in time.

A microphone adds a constant to every cepstrum. So timbre can tell whether two sounds came through the same one, and
must allow for that constant where they did not.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

COEFFICIENTS = 24  # From the first on. The zeroth is loudness.
# Microphones have smooth responses, so they mostly move the first few coefficients.
_MICROPHONE = np.diag((2.0 / (1 + (np.arange(1, COEFFICIENTS + 1) / 4.5) ** 2)) ** 2)
_FRAMES_PER_OBSERVATION = 8  # Neighbouring frames repeat each other: a speech sound lasts about this long.
_DRIFT = 0.03  # Of a voice's mean from one sentence to another, as a share of its variance.
_BETWEEN_VOICES = 0.3  # Likewise, from one person to another.
_SHARED = 0.3  # Share of a reference's covariance that comes from all references: 5 s is too little for its own.
_LEAST_VARIANCE = 1e-2


@dataclass(frozen=True, slots=True, eq=False)
class Timbres:
    """Sums over the frames of several sounds, one row a sound, so that pooling is addition."""

    frames: Floats
    sums: Floats
    products: Floats

    @classmethod
    def of(cls, cepstra: Sequence[Floats]) -> "Timbres":
        """Each sound needs at least one frame."""
        return cls(
            np.array([len(sound) for sound in cepstra], np.float64),
            np.array([sound.sum(axis=0) for sound in cepstra], np.float64),
            np.array([sound.T @ sound for sound in cepstra], np.float64),
        )

    @classmethod
    def joined(cls, parts: Sequence["Timbres"]) -> "Timbres":
        return cls(
            np.concatenate([part.frames for part in parts]),
            np.concatenate([part.sums for part in parts]),
            np.concatenate([part.products for part in parts]),
        )

    def pooled(self, weights: Floats) -> "Timbres":
        return Timbres(weights @ self.frames, weights @ self.sums, np.tensordot(weights, self.products, 1))

    @property
    def observations(self) -> Floats:
        return self.frames / _FRAMES_PER_OBSERVATION

    @property
    def means(self) -> Floats:
        return self.sums / self.frames[:, None]

    @property
    def covariances(self) -> Floats:
        means = self.means
        return self.products / self.frames[:, None, None] - means[:, :, None] * means[:, None, :]

    @property
    def shared_covariance(self) -> Floats:
        return np.average(self.covariances, axis=0, weights=self.frames) + _LEAST_VARIANCE * np.eye(COEFFICIENTS)


def log_likelihoods(sounds: Timbres, references: Timbres) -> Floats:
    """(sounds, references), each up to a constant for each sound, with the microphone integrated out."""
    count, spreads, shared = sounds.observations[:, None], sounds.covariances, references.shared_covariance
    columns = []
    for mean, own in zip(references.means, references.covariances, strict=True):
        covariance = (1 - _SHARED) * own + _SHARED * shared
        # Along these axes the voice's covariance is the identity, and the offset's is diagonal.
        import scipy.linalg  # Here, since every command imports this module, and SciPy takes a third of a second.

        offset_variances, axes = scipy.linalg.eigh(_MICROPHONE + _DRIFT * covariance, covariance)
        shape = np.einsum("ij,nij->n", axes @ axes.T, spreads) + np.linalg.slogdet(covariance)[1]
        widened = 1 + count * offset_variances
        place = count * ((sounds.means - mean) @ axes) ** 2 / widened + np.log(widened)
        columns.append(-0.5 * (sounds.observations * shape + place.sum(axis=1)))
    return np.stack(columns, axis=1)


def mismatches(sounds: Timbres, references: Timbres) -> Floats:
    """(sounds, references): about 1 for one voice through one microphone, and several times that otherwise."""
    distances, chance = _distances(sounds, references)
    return distances / chance


def same_voice_log_odds(sounds: Timbres) -> Floats:
    """(sounds, sounds): the log odds that two sounds of one recording are one voice."""
    distances, same = _distances(sounds, sounds)
    other = same + _BETWEEN_VOICES
    return COEFFICIENTS / 2 * (distances / other - distances / same + np.log(other / same))


def _distances(sounds: Timbres, others: Timbres) -> tuple[Floats, Floats]:
    """The squared distances between means, per whitened coefficient, and what chance alone would make them."""
    whitening = np.linalg.cholesky(np.linalg.inv(others.shared_covariance))
    differences = (sounds.means @ whitening)[:, None] - others.means @ whitening
    return (differences**2).mean(axis=-1), 1 / sounds.observations[:, None] + 1 / others.observations + _DRIFT
