"""Voice embeddings with their timbres, and each voice model's similarity thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mmsi.attribution.timbre import Floats, Timbres

_FULL_REFERENCE = 4.0  # Seconds of speech in a reference of the usual 5 s, for which the thresholds hold.


@dataclass(frozen=True, slots=True)
class VoiceScale:
    """Similarities are cosines, corrected by `reliability` unless said otherwise."""

    gap: float  # Between a second of speech's raw similarity to its own voice, and to another's.
    settling: float  # Seconds of speech at which an embedding is half signal and half noise.
    stranger: float  # A voice less similar than this to every reference is a stranger's.
    same_voice: float  # Two phrases of one recording that are more similar than this are one person's.
    same_group: float  # Likewise for two groups of phrases.
    timbre: float  # From 0 to 1: the weight of timbre beside the model.

    def reliability(self, seconds: Floats) -> Floats:
        """The similarity to be expected between so much speech and a perfect print of the same voice."""
        return np.sqrt(seconds / (seconds + self.settling))


GE2E_SCALE = VoiceScale(gap=0.2, settling=0.4, stranger=0.78, same_voice=0.89, same_group=0.9, timbre=1.0)
ECAPA_SCALE = VoiceScale(gap=0.4, settling=1.5, stranger=0.3, same_voice=0.45, same_group=0.65, timbre=0.0)


@dataclass(frozen=True, slots=True, eq=False)
class VoicePrints:
    """One row for each word or each reference."""

    embeddings: Floats  # Unit vectors.
    seconds: Floats  # Of speech; noisy speech counts for less.
    timbres: Timbres

    def __len__(self) -> int:
        return len(self.embeddings)

    @classmethod
    def joined(cls, parts: Sequence["VoicePrints"]) -> "VoicePrints":
        return cls(
            np.concatenate([part.embeddings for part in parts]),
            np.concatenate([part.seconds for part in parts]),
            Timbres.joined([part.timbres for part in parts]),
        )

    def pooled(self, weights: Floats) -> "VoicePrints":
        """A print for each row of `weights`, which says how much of each of these prints it takes in."""
        embeddings = unit(weights * self.seconds @ self.embeddings)
        return VoicePrints(embeddings, weights @ self.seconds, self.timbres.pooled(weights))


def similarities(sounds: VoicePrints, references: VoicePrints, scale: VoiceScale) -> Floats:
    """Cosines, raised by as much as short speech or a poor reference can be expected to lower them."""
    shortfall = scale.reliability(references.seconds) / scale.reliability(np.array(_FULL_REFERENCE))
    return (
        sounds.embeddings @ references.embeddings.T / np.outer(scale.reliability(sounds.seconds), shortfall.clip(max=1))
    )


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
