"""Telling which of a scene's people are known already, by face and by voice."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mmsi.attribution.voice_prints import VoiceScale

_FACE_SPREAD = 0.05
_VOICE_LIMIT = 2.0  # In spreads. Voices change with the room and the microphone, so a face can overrule one.
_VOICE_SPREAD = 0.15  # Of the voice model's `gap`.
_VOICE_SLACK = 0.2  # Likewise, under its `same_group`, which is for one recording.


@dataclass(frozen=True, slots=True)
class Prints:
    """One person's embeddings."""

    face: tuple[float, ...] | None = None
    voice: tuple[float, ...] | None = None
    scale: VoiceScale | None = None

    def completed(self, other: "Prints") -> "Prints":
        return Prints(self.face or other.face, self.voice or other.voice, self.scale or other.scale)


def match(found: Sequence[Prints], known: Sequence[Prints], same_person: float) -> dict[int, int]:
    """One to one: for each of `found` who is known, their index in `known`."""
    from scipy.optimize import linear_sum_assignment  # Slow to import, and every job imports `Prints`.

    gains = np.array([[_gain(one, other, same_person) for other in known] for one in found])
    gains = gains.reshape(len(found), len(known)).clip(0)
    pairs = zip(*linear_sum_assignment(gains, maximize=True), strict=True)
    return {int(row): int(column) for row, column in pairs if gains[row, column] > 0}


def _gain(one: Prints, other: Prints, same_person: float) -> float:
    gain = 0.0
    if one.face and other.face:
        gain += (same_person - float(np.linalg.norm(np.subtract(one.face, other.face)))) / _FACE_SPREAD
    if one.voice and other.voice and (scale := one.scale or other.scale):
        lead = (np.dot(one.voice, other.voice) - scale.same_group) / scale.gap + _VOICE_SLACK
        gain += _VOICE_LIMIT * float(np.tanh(lead / _VOICE_SPREAD / _VOICE_LIMIT))
    return gain
