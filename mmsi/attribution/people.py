"""The two rules that give names to the people of a last frame."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

from mmsi.attribution.appearance import (
    Embeddings,
    FrameDetections,
    Scores,
    averaged,
    reference_similarities,
    similarities,
)
from mmsi.attribution.tracks import embeddings_of, pooled, track_backwards
from mmsi.records import Person
from mmsi.settings.people import AppearanceScale

_COMMON_SHARE = 0.5
_FORBIDDEN = -1e6
_SURE = 0.8  # Odds of four to one.


def name_by_nearest(frame: FrameDetections, references: Mapping[str, Embeddings]) -> tuple[Person, ...]:
    """The paper's rule: each box takes the name of its nearest reference image, even if another box has it too."""
    if not references:
        return _unnamed(frame)
    names = list(references)
    # Whole crops alone, as in the paper.
    scores = reference_similarities(frame.embeddings[:, :1], [images[:, :1] for images in references.values()])
    return tuple(
        Person(names[row.argmax()], found.box, float(np.clip(row.max(), 0, 1)))
        for found, row in zip(frame.detections, scores, strict=True)
    )


def name_jointly(
    frames: Sequence[FrameDetections], references: Mapping[str, Embeddings], scale: AppearanceScale
) -> tuple[Person, ...]:
    """The joint rule: judge each person of the last frame by their whole track, and use each name at most once."""
    last = frames[-1]
    if not references or not last.detections:
        return _unnamed(last)
    images = list(references.values())
    scores = [
        pooled(track, reference_similarities(embeddings_of(track), images)) for track in track_backwards(frames, scale)
    ]
    return _named(last, list(references), assign(np.array(scores), scale))


def name_when_sure(
    last: FrameDetections,
    references: Mapping[str, Embeddings],
    scale: AppearanceScale,
    second_looks: Sequence[Callable[[list[int]], Mapping[int, Embeddings]]],
) -> tuple[Person, ...]:
    """The joint rule from the last frame, with a second look only at those whose name is in doubt.

    Each of `second_looks` takes the numbers of some detections, and gives their views in one earlier frame.
    """
    if not references or not last.detections:
        return _unnamed(last)
    images = list(references.values())
    uncut = [views[:, :1] for views in images]
    seen = [[views] for views in last.embeddings]

    def likeness(number: int) -> Scores:
        # Somebody seen from head to foot can match the upper part of a reference only by chance.
        return reference_similarities(averaged(seen[number])[None], uncut if last.is_standing(number) else images)[0]

    verdicts = assign(scores := np.array([likeness(number) for number in range(len(seen))]), scale)
    for look_at in second_looks:
        if not (doubted := [number for number, (_, certainty) in enumerate(verdicts) if certainty < _SURE]):
            break
        for number, views in look_at(doubted).items():
            # Following can slip to somebody else, or to the background.
            if similarities(views[None], last.embeddings[number, None]).item() >= scale.same_person:
                seen[number].append(views)
                scores[number] = likeness(number)
        verdicts = assign(scores, scale)
    return _named(last, list(references), verdicts)


def assign(scores: Scores, scale: AppearanceScale) -> list[tuple[int | None, float]]:
    """For each row of similarities, its own column or None, and how sure that is, from 0.5 to 1."""
    rows, columns = scores.shape
    excess = scores - scale.stranger
    # A sharp, unhidden crop resembles every reference. Without a discount it could take another person's name.
    gains = excess - _COMMON_SHARE * excess.mean(axis=1, keepdims=True)
    gains = np.minimum(gains, scores - _thresholds(scores, scale))
    options = np.hstack([gains, np.where(np.eye(rows), 0.0, _FORBIDDEN)])  # Each row may also go without a name.
    chosen, total = _best(options)
    verdicts = []
    for row, column in enumerate(chosen):
        otherwise = options.copy()
        otherwise[row, column] = _FORBIDDEN
        lead = total - _best(otherwise)[1]
        verdicts.append((column if column < columns else None, float(expit(lead / scale.spread))))
    return verdicts


def _thresholds(scores: Scores, scale: AppearanceScale) -> Scores:
    """The similarity that each pair must reach.

    The model's own threshold is low enough for references from another camera. Where others in the frame match
    theirs closely, a name that is not clearly a person's best must come near that mark, so that a stranger does
    not get whichever name is left over.
    """
    thresholds = np.full(scores.shape, scale.stranger)
    rows, columns = scores.shape
    if min(rows, columns) < 2:
        return thresholds
    for row, column in np.ndindex(rows, columns):
        if scores[row, column] - np.delete(scores[row], column).mean() < scale.spread:
            peers = np.median(np.delete(scores, column, axis=1)[np.arange(rows) != row].max(axis=0))
            thresholds[row, column] = max(scale.stranger, peers - scale.behind_peers)
    return thresholds


def _best(options: Scores) -> tuple[list[int], float]:
    rows, columns = linear_sum_assignment(options, maximize=True)
    return columns.tolist(), float(options[rows, columns].sum())


def _named(
    frame: FrameDetections, names: Sequence[str], verdicts: Sequence[tuple[int | None, float]]
) -> tuple[Person, ...]:
    return tuple(
        Person(None if column is None else names[column], found.box, certainty * found.confidence)
        for found, (column, certainty) in zip(frame.detections, verdicts, strict=True)
    )


def _unnamed(frame: FrameDetections) -> tuple[Person, ...]:
    return tuple(Person(None, found.box, found.confidence) for found in frame.detections)
