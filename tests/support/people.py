"""One-line builders of boxes, looks and observations."""

import numpy as np

from mmsi.attribution.appearance import FrameDetections
from mmsi.attribution.boxes import Detection
from mmsi.chunking.chunk import FaceObservation

_LOOKS = "ABCDEFGH"


def looking(**shares):
    """One view's embedding: `looking(A=1)` is exactly like A, and `looking(A=2, B=1)` somewhat like both."""
    vector = np.array([[shares.get(name, 0) for name in _LOOKS]], np.float32)
    return vector / np.linalg.norm(vector)


def references(names):
    return {name: looking(**{name: 1})[None] for name in names}


def box_at(x, height=0.3):
    return (x - 0.04, 0.3, x + 0.04, 0.3 + height)


def look(time, *people):
    """A frame with each person as (box, embedding)."""
    embeddings = np.array([embedding for _, embedding in people]).reshape(len(people), 1, len(_LOOKS))
    return FrameDetections(time, 1.5, tuple(Detection(box, 1.0) for box, _ in people), embeddings)


def observation(time, x, embedding, quality=1.0, video="a.mp4", mouth_motion=()):
    return FaceObservation(video, time - 2, time + 2, time, box_at(x), quality, embedding, tuple(mouth_motion))
