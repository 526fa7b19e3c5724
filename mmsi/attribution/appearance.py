"""The detections of one frame, and appearance similarity. Nothing here knows which model made the embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmsi.attribution.boxes import Detection, area, shared_area

Embeddings = NDArray[np.float32]
"""People by views by features, each vector of unit length. View 0 is the whole crop, the others its upper parts."""

Scores = NDArray[np.float64]

STANDING = 2.0
"""Height over width, from which a crop shows a whole person. A phone photo has 1.8."""

_LEAST_VISIBLE = 0.1


@dataclass(frozen=True, slots=True, eq=False)
class FrameDetections:
    time: float
    aspect: float  # The frame's width over its height.
    detections: tuple[Detection, ...]
    embeddings: Embeddings

    def is_standing(self, number: int) -> bool:
        left, top, right, bottom = self.detections[number].box
        return bottom - top >= STANDING * (right - left) * self.aspect


def averaged(embeddings: Sequence[Embeddings]) -> Embeddings:
    """The mean direction of several embeddings of one shape."""
    total = np.sum(embeddings, axis=0)
    return total / np.linalg.norm(total, axis=-1, keepdims=True)


def similarities(ones: Embeddings, others: Embeddings) -> Scores:
    """The cosine of each pair under its best framing, since either may show only the upper part of the other."""
    if not len(ones) or not len(others):
        return np.zeros((len(ones), len(others)))
    forward, backward = ones @ others[:, 0].T, ones[:, 0] @ others.transpose(1, 2, 0)
    return np.maximum(forward.max(axis=1), backward.max(axis=0)).astype(np.float64)


def reference_similarities(embeddings: Embeddings, references: Sequence[Embeddings]) -> Scores:
    """People by participants. Of one participant's images the closest counts, as they may show different sides."""
    scores = np.zeros((len(embeddings), len(references)))
    for column, images in enumerate(references):
        scores[:, column] = similarities(embeddings, images).max(axis=1)
    return scores


def visibilities(found: Sequence[Detection]) -> list[float]:
    """Roughly the share of each box that shows its own person."""
    shares = []
    for one in found:
        # Whoever reaches lower in the picture is usually in front. Somebody behind still shows through the gaps.
        covered = sum(
            shared_area(one.box, other.box) * (1.0 if other.box[3] > one.box[3] else 0.5)
            for other in found
            if other is not one
        )
        shares.append(max(_LEAST_VISIBLE, 1 - covered / area(one.box)))
    return shares
