"""Tying voices to faces over a whole scene, by whose lips move with a voice and rest under the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mmsi.attribution.voice_prints import Floats, unit
from mmsi.chunking.chunk import VoiceObservation
from mmsi.enrolment.voices import scale_of
from mmsi.faces.speaking import Evidence

Voice = list[VoiceObservation]

# Means of log odds.
_MOVING, _SPEAKING, _RESTING = -1.5, 0.3, -2.5
_LISTENING, _LISTENING_WEIGHT = -3.0, 1.0  # Until it is seen under other voices, a face is taken to rest under them.
_LEAST_CONTRAST, _LEAST_LEAD = 1.5, 0.7
_LEAST_SEEN, _LEAST_SEEN_OF_PIECE = 1.0, 0.3  # Seconds.
_SYNCHRONY_SECONDS = 4.0
_FEWEST_PIECES = 3
_SEPARABLE = 0.85  # The share of each side's pieces that sound more like their own side.
_ALIKE_SLACK = 0.15  # Under the similarity at which the sound alone would have joined two groups.


@dataclass(frozen=True, slots=True)
class Ties:
    voices: list[Voice]
    face_of: dict[int, int]  # By voice.
    unsure: dict[int, list[int]]  # The faces that an untied voice may belong to.


def tie_by_lips(voices: Sequence[Voice], faces: Sequence[Evidence], *, regroup: bool = True) -> Ties:
    """With `regroup`, the picture also parts voices that were taken for one, and joins those of one face."""
    seen = {
        piece: np.array([face.during(piece.video, piece.start, piece.end) for face in faces]).reshape(-1, 3).T
        for voice in voices
        for piece in voice
    }
    groups = [part for voice in voices for part in (_split(voice, seen) if regroup else [voice])]
    groups = _reassigned(groups, seen, len(faces)) if regroup else groups
    while True:
        means, contrasts = _contrasts(groups, seen, len(faces))
        best = {row: int(own.argmax()) for row, own in enumerate(contrasts) if _is_clear(own)}
        pair = next(_one_persons(groups, best, means), None) if regroup else None
        if pair is None:
            break
        groups[pair[0]] = groups[pair[0]] + groups.pop(pair[1])
    face_of = {row: face for row, face in best.items() if _is_clear(contrasts[:, face], row)}
    unsure = {
        row: candidates
        for row in range(len(groups))
        if row not in face_of
        and (
            candidates := [
                face for face in range(len(faces)) if face not in face_of.values() and not means[row, face] <= _RESTING
            ]
        )
    }
    return Ties(groups, face_of, unsure)


def _contrasts(
    groups: Sequence[Voice], seen: dict[VoiceObservation, Floats], faces: int, *, synchrony: bool = True
) -> tuple[Floats, Floats]:
    """By voice and face: the mean log odds under that voice, and their lead over those under the others."""
    totals = np.array([sum(seen[piece] for piece in group) for group in groups]).reshape(len(groups), 3, faces)
    means, (odds, weight, _) = _mean(totals, _LEAST_SEEN), (totals.sum(axis=0) - totals).transpose(1, 0, 2)
    others = (odds + _LISTENING * _LISTENING_WEIGHT) / (weight + _LISTENING_WEIGHT)
    # Synchrony takes some seconds to show. Once it could have, motion alone is not enough.
    least = np.interp(totals[:, 1], [0, _SYNCHRONY_SECONDS], [_MOVING, _SPEAKING if synchrony else _MOVING])
    return means, np.where(means >= least, means - others, 0.0)


def _mean(totals: Floats, least: float) -> Floats:
    odds, weight, seconds = totals.transpose(1, 0, 2)
    return np.where(seconds >= least, odds / weight.clip(1e-9), np.nan)


def _is_clear(contrasts: Floats, chosen: int | None = None) -> bool:
    if not len(contrasts):
        return False
    chosen = int(contrasts.argmax()) if chosen is None else chosen
    return bool(contrasts[chosen] >= max(_LEAST_CONTRAST, np.delete(contrasts, chosen).max(initial=0) + _LEAST_LEAD))


def _one_persons(groups: Sequence[Voice], best: dict[int, int], means: Floats) -> Iterator[tuple[int, int]]:
    """Pairs of voices that one face speaks. They must also sound alike: a listener may nod and laugh along."""
    for one, other in combinations(best, 2):
        if best[one] == best[other] and min(means[one, best[one]], means[other, best[one]]) >= _SPEAKING:
            scale = scale_of(groups[one])
            seconds = np.array([sum(piece.end - piece.start for piece in groups[n]) for n in (one, other)])
            alike = embedding_of(groups[one]) @ embedding_of(groups[other]) / scale.reliability(seconds).prod()
            if alike >= scale.same_group - _ALIKE_SLACK:
                yield one, other


def _split(voice: Voice, seen: dict[VoiceObservation, Floats]) -> list[Voice]:
    """Part the pieces under which one face speaks from those under which it rests, if they also sound different."""
    means, sounds = _mean(np.array([seen[piece] for piece in voice]), _LEAST_SEEN_OF_PIECE), _sounds(voice)
    for column in means.T:
        sides = [sounds[column >= _SPEAKING], sounds[column <= _RESTING]]
        if min(map(len, sides)) >= _FEWEST_PIECES and min(_kept(*sides), _kept(*sides[::-1])) >= _SEPARABLE:
            own = sounds @ (unit(sides[0].sum(axis=0)) - unit(sides[1].sum(axis=0))) > 0
            parts = (
                [piece for piece, is_own in zip(voice, own, strict=True) if is_own == side] for side in (True, False)
            )
            return [smaller for part in parts for smaller in _split(part, seen)]
    return [voice]


def _reassigned(groups: Sequence[Voice], seen: dict[VoiceObservation, Floats], faces: int) -> list[Voice]:
    """Move a piece under which its own voice's face rests to the voice whose face speaks."""
    _, contrasts = _contrasts(groups, seen, faces, synchrony=False)
    face_of = {row: int(own.argmax()) for row, own in enumerate(contrasts) if _is_clear(own)}
    moved: list[Voice] = [[] for _ in groups]
    for row, group in enumerate(groups):
        for piece in group:
            [means] = _mean(seen[piece][None], _LEAST_SEEN_OF_PIECE)
            speaking = [other for other, face in face_of.items() if means[face] >= _SPEAKING]
            is_misplaced = row in face_of and means[face_of[row]] <= _RESTING and len(speaking) == 1
            moved[speaking[0] if is_misplaced else row].append(piece)
    return [group for group in moved if group]


def _kept(own: Floats, other: Floats) -> float:
    """The share of `own` that is nearer to the rest of it than to `other`."""
    return float(((own * unit(own.sum(axis=0) - own)).sum(axis=1) > own @ unit(other.sum(axis=0))).mean())


def _sounds(voice: Sequence[VoiceObservation]) -> Floats:
    return unit(np.array([piece.embedding for piece in voice], np.float64))


def embedding_of(voice: Sequence[VoiceObservation]) -> Floats:
    return unit(np.array([piece.end - piece.start for piece in voice]) @ _sounds(voice))
