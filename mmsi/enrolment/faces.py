"""Clustering a scene's face observations by identity."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np
from scipy.optimize import linear_sum_assignment

from mmsi.attribution.appearance import Embeddings, similarities
from mmsi.attribution.boxes import area, centre, shared_area
from mmsi.chunking.chunk import FaceObservation
from mmsi.settings import Settings

Group = list[FaceObservation]

_LEAST_SHARE = 0.1  # Of the observations of the person seen most: anybody rarer is a passer-by or a false detection.
_DUPLICATE_OVERLAP = 0.8  # Of the smaller of two boxes, when they are taken for one person.
_FEW_OBSERVATIONS = 2  # While nobody is seen more often than this, one observation is enough.


@dataclass(frozen=True, slots=True)
class FaceGroup:
    observations: tuple[FaceObservation, ...]
    best: FaceObservation  # The one to crop as the reference image.


def group_faces(observations: Sequence[FaceObservation], settings: Settings) -> list[FaceGroup]:
    """The people of a scene, left to right. Two who are seen in one frame are never the same."""
    scale, people = settings.people.scale, settings.enrolment.people
    groups = _merge(_register(observations, scale.same_person), scale.same_person, down_to=1)
    if people is None:
        most = max(map(len, groups), default=0)
        least = 1 if most <= _FEW_OBSERVATIONS else max(2, _LEAST_SHARE * most)
        groups = [group for group in groups if len(group) >= least]
    else:
        # Only an upper limit, since some of the people may never be in view.
        groups = sorted(_merge(groups, scale.stranger, down_to=people), key=_weight, reverse=True)[:people]
    groups.sort(key=lambda group: median(centre(one.box)[0] for one in group))
    return [FaceGroup(tuple(sorted(group, key=_frame)), _best(group)) for group in groups]


def _register(observations: Sequence[FaceObservation], threshold: float) -> list[Group]:
    """Match each frame's people one to one with those known so far, and register the ones who match nobody."""
    frames = defaultdict(list)
    for observation in sorted(observations, key=lambda one: (_frame(one), one.box)):
        frames[_frame(observation)].append(observation)
    groups: list[Group] = []
    means: list[Embeddings] = []
    # Starting with the frames that show most people well sets look-alikes apart before they can be confused.
    for seen in sorted(map(_without_duplicates, frames.values()), key=_weight, reverse=True):
        gains = similarities(np.array([one.embedding for one in seen]), np.array(means)) - threshold
        matches = dict(zip(*linear_sum_assignment(np.maximum(gains, 0), maximize=True), strict=True))
        for row, observation in enumerate(seen):
            if row in matches and gains[row, known := matches[row]] >= 0:
                groups[known].append(observation)
                means[known] = means[known] + (observation.embedding - means[known]) / len(groups[known])
            else:
                groups.append([observation])
                means.append(observation.embedding)
    return groups


def _without_duplicates(seen: Group) -> Group:
    """Two boxes around one person would count as two people, who could never be merged."""
    kept: Group = []
    for one in sorted(seen, key=lambda one: one.quality, reverse=True):
        if all(shared_area(one.box, own.box) < _DUPLICATE_OVERLAP * min(area(one.box), area(own.box)) for own in kept):
            kept.append(one)
    return kept


def _merge(groups: Sequence[Group], threshold: float, down_to: int) -> list[Group]:
    """Join the most alike groups that never share a frame, until none are alike enough or few enough are left."""
    merged = dict(enumerate(groups))
    frames = [{_frame(one) for one in group} for group in groups]
    means = np.array([_mean(group) for group in groups])
    alike = similarities(means, means)
    for row, own in enumerate(frames):
        alike[row, [not own.isdisjoint(other) for other in frames]] = -np.inf
    while len(merged) > down_to and alike.max() >= threshold:
        kept, gone = map(int, np.unravel_index(alike.argmax(), alike.shape))
        # Averaging carries each -inf over, so what either group excluded stays excluded.
        sizes = [len(merged[kept]), len(merged[gone])]
        alike[kept] = alike[:, kept] = np.average(alike[[kept, gone]], axis=0, weights=sizes)
        alike[gone] = alike[:, gone] = -np.inf
        merged[kept] = merged[kept] + merged.pop(gone)
    return list(merged.values())


def _best(group: Group) -> FaceObservation:
    """A clear observation that is also typical, so that one wrongly grouped does not become the reference."""
    typical = similarities(np.array([one.embedding for one in group]), _mean(group)[None])[:, 0]
    least = np.median(typical)
    return max((one for one, own in zip(group, typical, strict=True) if own >= least), key=lambda one: one.quality)


def _mean(group: Group) -> Embeddings:
    """Not of unit length: a product with it is the mean similarity to the group's members."""
    return np.mean([one.embedding for one in group], axis=0)


def _weight(group: Group) -> float:
    return sum(one.quality for one in group)


def _frame(observation: FaceObservation) -> tuple[str, float]:
    return observation.video, observation.time
