"""Short-term tracking: the people of a last frame, tracked backwards through the frames before it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from mmsi.attribution.appearance import Embeddings, FrameDetections, Scores, similarities, visibilities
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
class TrackPoint:
    """One person in one frame."""

    time: float
    head: NDArray[np.float64]  # The middle of the box's top edge, which stays put when the legs are hidden.
    height: float
    visibility: float
    embedding: Embeddings


Track = list[TrackPoint]
"""The latest point first."""


def track_backwards(frames: Sequence[FrameDetections], scale: AppearanceScale) -> list[Track]:
    """A track for each person of the last frame. `frames` are of one shot, in time order. A track may skip frames."""
    tracks = [[point] for point in _points(frames[-1])]
    for frame in reversed(frames[:-1]):
        points = _points(frame)
        if not tracks or not points:
            continue
        costs = np.array([_motion_costs(track, points) + _appearance_costs(track, frame, scale) for track in tracks])
        for row, column in zip(*linear_sum_assignment(np.minimum(costs, _NO_LINK)), strict=True):
            if costs[row, column] < _NO_LINK:
                tracks[row].append(points[column])
    return tracks


def embeddings_of(track: Track) -> Embeddings:
    return np.stack([point.embedding for point in track])


def pooled(track: Track, scores: Scores) -> Scores:
    """The mean of one row of scores a point, in which frames that show more of the person count for more."""
    return np.average(scores, axis=0, weights=[point.visibility * point.height for point in track])


def _points(frame: FrameDetections) -> list[TrackPoint]:
    points = []
    for found, visibility, embedding in zip(
        frame.detections, visibilities(frame.detections), frame.embeddings, strict=True
    ):
        left, top, right, bottom = found.box
        head = np.array([(left + right) / 2 * frame.aspect, top])
        points.append(TrackPoint(frame.time, head, bottom - top, visibility, embedding))
    return points


def _motion_costs(track: Track, points: Sequence[TrackPoint]) -> Scores:
    known = track[-1]
    gap = known.time - points[0].time
    expected, speed = known.head, _UNKNOWN_SPEED
    if len(track) > 1:
        expected = known.head + (known.head - track[-2].head) * gap / (track[-2].time - known.time)
        speed = _CHANGE_OF_SPEED
    heights = np.array([point.height for point in points])
    distances = np.linalg.norm([point.head - expected for point in points], axis=1) / np.maximum(heights, known.height)
    size_costs = np.minimum((np.log(heights / known.height) / _CHANGE_OF_SIZE) ** 2 / 2, _MAX_SIZE_COST)
    return (distances / (_JITTER + speed * gap)) ** 2 / 2 + size_costs


def _appearance_costs(track: Track, frame: FrameDetections, scale: AppearanceScale) -> Scores:
    alike = pooled(track, similarities(embeddings_of(track), frame.embeddings))
    costs = (1 - alike) / (2 * scale.spread)
    # A clear match by appearance rules out whoever now has the person's position, as after a cut within one set.
    if alike.max() >= scale.same_person:
        costs[alike < alike.max() - _CLEAR_LEAD * scale.spread] = _NO_LINK
    return costs
