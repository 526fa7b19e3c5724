"""Speaker clustering of a scene's speech segments."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage

from mmsi.attribution.voice_prints import GE2E_SCALE, Floats, VoiceScale, unit
from mmsi.chunking.chunk import VoiceObservation
from mmsi.settings import Settings

Labels = NDArray[np.intp]

_SHORTEST_PIECE, _LONGEST_PIECE = 0.4, 1.6  # Seconds. Longer pieces too often hold two people.
_REFERENCE_SECONDS = 5.0
_MOST_COMPARED = 3000  # Pieces. Grouping compares every pair, so beyond an hour of speech it takes an even sample.
_SAME_SOUND = 0.93  # A cosine. With GE2E, one voice's different words stay under 0.9, and most replays pass 0.97.
_PHRASE_SECONDS, _PLENTY_OF_PHRASES = 0.7, 60.0
_SECONDS_PER_SEED = 3.0
_FEWEST_SEEDS, _MOST_SEEDS = 8, 40
_LEAST_SPEECH = 2.0  # Seconds. Less is more often a cough or an overlap than a person.
_LEAST_SHARE = 0.01  # Likewise, of all speech: odd sounds add up over hours.
_LEAST_SHARE_IF_SHORT = 0.03  # In a short recording they make up a larger share, but seldom a whole reference.
_EFFECTIVE_SHARE, _MOST_EFFECTIVE_SECONDS = 2 / 3, 20.0  # Of a group's speech, when judging its reliability.
_REFINEMENTS = 5


@dataclass(frozen=True, slots=True, eq=False)
class VoicePiece(VoiceObservation):
    """An observation with its voice model's similarity thresholds."""

    scale: VoiceScale


@dataclass(frozen=True, slots=True)
class VoiceGroup:
    observations: tuple[VoiceObservation, ...]
    best: tuple[tuple[str, float, float], ...]  # (video, start, end): about 5 s in all, for the reference.


def pieces_of(speech: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    """Spans of speech, cut evenly into pieces that are short enough to be one person's."""
    return [
        piece
        for start, end in speech
        if end - start >= _SHORTEST_PIECE
        for piece in pairwise(np.linspace(start, end, 1 + math.ceil((end - start) / _LONGEST_PIECE)).round(3).tolist())
    ]


def group_voices(observations: Sequence[VoiceObservation], settings: Settings) -> list[VoiceGroup]:
    """One group for each person, in the order in which they first speak, whatever the order of `observations`."""
    if not observations:
        return []
    pieces = sorted(observations, key=lambda piece: (piece.video, piece.start))
    scale = scale_of(pieces)
    embeddings = unit(np.array([piece.embedding for piece in pieces], np.float64))
    seconds = np.array([piece.end - piece.start for piece in pieces])
    sample = _sample_for_counting(embeddings, seconds)
    voices = _voices(embeddings[sample], seconds[sample], scale, settings.enrolment.people)

    similar = embeddings @ voices.T
    labels = similar.argmax(axis=1)
    quality = _quality(similar)
    members = [np.flatnonzero(labels == label) for label in dict.fromkeys(labels.tolist())]
    return [
        VoiceGroup(tuple(pieces[at] for at in own), _reference([pieces[at] for at in own[np.argsort(-quality[own])]]))
        for own in members
    ]


def scale_of(pieces: Sequence[VoiceObservation]) -> VoiceScale:
    return pieces[0].scale if isinstance(pieces[0], VoicePiece) else GE2E_SCALE


def with_references(voices: Sequence[Sequence[VoiceObservation]]) -> list[VoiceGroup]:
    """For pieces that are grouped already."""
    sounds = [unit(np.array([piece.embedding for piece in voice], np.float64)) for voice in voices]
    means = unit(np.array([own.mean(axis=0) for own in sounds])) if voices else np.zeros((0, 0))
    groups = []
    for voice, own in zip(voices, sounds, strict=True):
        ranked = [voice[at] for at in np.argsort(-_quality(own @ means.T))]
        groups.append(VoiceGroup(tuple(voice), _reference(ranked)))
    return groups


def _quality(similar: Floats) -> Floats:
    """The best pieces for a reference are like their own voice, and unlike the next one."""
    ranked = np.sort(similar, axis=1)
    return ranked[:, -1] - (0.5 * ranked[:, -2] if similar.shape[1] > 1 else 0)


def _sample_for_counting(embeddings: Floats, seconds: Floats) -> Labels:
    """The indices of the pieces by which people are counted."""
    # Single words sound alike for being short, and enough of them would make a person of their own.
    phrases = np.flatnonzero(seconds >= _PHRASE_SECONDS)
    places = phrases if seconds[phrases].sum() >= _PLENTY_OF_PHRASES else np.arange(len(seconds))
    places = places[:: math.ceil(len(places) / _MOST_COMPARED)]
    # A jingle or a loop is no further evidence, however often it comes: each of its phrases would become a person.
    seen = embeddings[places].astype(np.float32)
    return places[~np.tril(seen @ seen.T > _SAME_SOUND, -1).any(axis=1)]


def _voices(embeddings: Floats, seconds: Floats, scale: VoiceScale, people: int | None) -> Floats:
    """Each person's mean embedding. Single pieces are too noisy to count people by, but groups of them are not:
    so start from too many groups, and merge those that are as alike as two samples of one voice would be."""
    if len(embeddings) == 1:
        return embeddings
    seeds = max(min(max(round(seconds.sum() / _SECONDS_PER_SEED), _FEWEST_SEEDS), _MOST_SEEDS), 2 * (people or 0))
    labels = fcluster(linkage(embeddings, "ward"), seeds, "maxclust")
    total = seconds.sum()
    least = max(_LEAST_SPEECH, min(_LEAST_SHARE_IF_SHORT * total, _REFERENCE_SECONDS), _LEAST_SHARE * total)
    while True:
        labels, voices, amounts = _refined(labels, embeddings, seconds)
        if len(voices) <= (people or 1):
            return voices
        # Groups were made to differ, so they agree less than samples of their size would, however large they are.
        reliability = scale.reliability(np.minimum(amounts * _EFFECTIVE_SHARE, _MOST_EFFECTIVE_SECONDS))
        similar = voices @ voices.T / np.outer(reliability, reliability)
        np.fill_diagonal(similar, -np.inf)
        apart = similar.max() < scale.same_group
        last_merges = people is not None and (amounts >= least).sum() <= people
        if amounts.min() < least and (apart or last_merges):
            gone = int(amounts.argmin())
            kept = int(similar[gone].argmax())
        elif not apart:
            gone, kept = divmod(int(similar.argmax()), len(voices))
        elif people is not None:
            # Too many groups for the people: Ward's criterion gives up a small one before two large ones.
            loss = (scale.same_group - similar) / (1 / amounts[:, None] + 1 / amounts)
            gone, kept = divmod(int(loss.argmin()), len(voices))
        else:
            return voices
        labels[labels == gone] = kept


def _refined(labels: Labels, embeddings: Floats, seconds: Floats) -> tuple[Labels, Floats, Floats]:
    """Move each piece to its nearest group (k-means). Gives labels from 0, and each group's voice and seconds."""
    for remaining in range(_REFINEMENTS, -1, -1):
        labels = np.unique(labels, return_inverse=True)[1]
        weights = np.eye(labels.max() + 1)[labels].T * seconds
        voices = unit(weights @ embeddings)
        nearest = (embeddings @ voices.T).argmax(axis=1)
        if not remaining or np.array_equal(nearest, labels):
            break
        labels = nearest
    return labels, voices, weights.sum(axis=1)


def _duplicates_last(ranked: Sequence[VoiceObservation]) -> Iterator[VoiceObservation]:
    """Copies rank together, and would fill a reference with one phrase."""
    seen, duplicates = np.empty((0, len(ranked[0].embedding))), []
    for piece in ranked:
        sound = unit(piece.embedding.astype(np.float64))
        if (seen @ sound > _SAME_SOUND).any():
            duplicates.append(piece)
        else:
            seen = np.vstack([seen, sound])
            yield piece
    yield from duplicates


def _reference(ranked: Sequence[VoiceObservation]) -> tuple[tuple[str, float, float], ...]:
    """The first 5 s of `ranked`, in time order, with neighbouring pieces joined again."""
    chosen, missing = [], _REFERENCE_SECONDS
    for piece in _duplicates_last(ranked):
        if missing < _SHORTEST_PIECE:
            break
        chosen.append((piece.video, piece.start, min(piece.end, piece.start + missing)))
        missing -= piece.end - piece.start
    spans: list[tuple[str, float, float]] = []
    for video, start, end in sorted(chosen):
        if spans and spans[-1][0] == video and spans[-1][2] == start:
            start = spans.pop()[1]
        spans.append((video, start, end))
    return tuple(spans)
