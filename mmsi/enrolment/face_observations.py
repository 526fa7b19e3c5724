"""Face observations for automatic enrolment, from a few seconds of frames."""

from collections.abc import Sequence

from mmsi.attribution.appearance import FrameDetections, visibilities
from mmsi.attribution.boxes import Detection
from mmsi.chunking.chunk import FaceObservation
from mmsi.enrolment.heads import find_face
from mmsi.enrolment.mouths import mouth_motion
from mmsi.media import Frame

_LEAST_HEIGHT = 0.4  # Of the tallest box: anything smaller is in the background, or a stray limb.
_FACELESS = 0.5  # A crop that shows no face makes a poorer reference.


def face_observations(video: str, detected: FrameDetections, frames: Sequence[Frame]) -> list[FaceObservation]:
    """An observation of each person in `detected`, which is of one of `frames`."""
    if not detected.detections:
        return []
    times = [frame.time for frame in frames]
    key = times.index(detected.time)
    image, greys = frames[key].image(), [frame.image().convert("L") for frame in frames]
    tallest = max(map(_height, detected.detections))
    observations = []
    for found, visibility, embedding in zip(
        detected.detections, visibilities(detected.detections), detected.embeddings, strict=True
    ):
        if _height(found) < _LEAST_HEIGHT * tallest:
            continue
        face = find_face(image, found.box)
        motion = tuple(mouth_motion(times, greys, key, face)) if face else ()
        quality = found.confidence * visibility * _height(found) ** 0.5 * (1.0 if face else _FACELESS)
        observations.append(
            FaceObservation(video, times[0], times[-1], detected.time, found.box, quality, embedding, motion)
        )
    return observations


def _height(found: Detection) -> float:
    return found.box[3] - found.box[1]
