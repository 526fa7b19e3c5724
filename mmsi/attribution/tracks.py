"""Short tracks: the people of a last frame, followed back through the frames before it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from mmsi.attribution.looks import Embeddings, Look, Scores, similarities, visibilities
from mmsi.settings.people import AppearanceScale

# Distances are in heights of the person's box, so that they hold near and far. Costs are negative log likelihoods.
_JITTER = 0.1
_UNKNOWN_SPEED = 0.8  # Heights a second: a walk.
_CHANGE_OF_SPEED = 0.4
_CHANGE_OF_SIZE = 0.2
_MAX_SIZE_COST = 2.0  # Stepping behind a table halves a box at once.
_NO_LINK = 10.0
_CLEAR_LEAD = 4  # In spreads of the appearance model.


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """One person in one frame."""

    time: float
    head: NDArray[np.float64]  # The middle of the box's top edge, which stays put when the legs are hidden.
    height: float
    visibility: float
    embedding: Embeddings


Track = list[Step]
"""The latest step first."""


def follow_back(looks: Sequence[Look], scale: AppearanceScale) -> list[Track]:
    """A track for each person of the last look. `looks` are of one shot, in time order. A track may skip frames."""
    tracks = [[step] for step in _steps(looks[-1])]
    for look in reversed(looks[:-1]):
        steps = _steps(look)
        if not tracks or not steps:
            continue
        costs = np.array([_motion_costs(track, steps) + _appearance_costs(track, look, scale) for track in tracks])
        for row, column in zip(*linear_sum_assignment(np.minimum(costs, _NO_LINK)), strict=True):
            if costs[row, column] < _NO_LINK:
                tracks[row].append(steps[column])
    return tracks


def embeddings_of(track: Track) -> Embeddings:
    return np.stack([step.embedding for step in track])


def pooled(track: Track, scores: Scores) -> Scores:
    """The mean of one row of scores a step, in which frames that show more of the person count for more."""
    return np.average(scores, axis=0, weights=[step.visibility * step.height for step in track])


def _steps(look: Look) -> list[Step]:
    steps = []
    for found, visibility, embedding in zip(
        look.detections, visibilities(look.detections), look.embeddings, strict=True
    ):
        left, top, right, bottom = found.box
        head = np.array([(left + right) / 2 * look.aspect, top])
        steps.append(Step(look.time, head, bottom - top, visibility, embedding))
    return steps


def _motion_costs(track: Track, steps: Sequence[Step]) -> Scores:
    known = track[-1]
    gap = known.time - steps[0].time
    expected, speed = known.head, _UNKNOWN_SPEED
    if len(track) > 1:
        expected = known.head + (known.head - track[-2].head) * gap / (track[-2].time - known.time)
        speed = _CHANGE_OF_SPEED
    heights = np.array([step.height for step in steps])
    distances = np.linalg.norm([step.head - expected for step in steps], axis=1) / np.maximum(heights, known.height)
    size_costs = np.minimum((np.log(heights / known.height) / _CHANGE_OF_SIZE) ** 2 / 2, _MAX_SIZE_COST)
    return (distances / (_JITTER + speed * gap)) ** 2 / 2 + size_costs


def _appearance_costs(track: Track, look: Look, scale: AppearanceScale) -> Scores:
    alike = pooled(track, similarities(embeddings_of(track), look.embeddings))
    costs = (1 - alike) / (2 * scale.spread)
    # A clear match by appearance rules out whoever now has the person's position, as after a cut within one set.
    if alike.max() >= scale.same_person:
        costs[alike < alike.max() - _CLEAR_LEAD * scale.spread] = _NO_LINK
    return costs
