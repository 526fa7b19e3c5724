"""One face followed through one shot."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmsi.attribution.boxes import iou
from mmsi.records import Box

Floats = NDArray[np.floating]

STEP = 0.08  # Seconds between frames: a syllable lasts two or three of them.
CELL_SECONDS = 8.0  # Tracking starts afresh on this grid, so a track depends on the recording alone.
LONGEST_GAP = 1.1  # Seconds for which a face may go unseen.

_SAME_PLACE = 0.3  # Intersection over union.
_BLINK_SECONDS, _LEAST_READINGS = 5.0, 10
_STILL_CHANGE, _FIXED_MOUTH, _FIXED_POSE = 0.009, 0.004, 0.015
_FRONTAL = 0.7  # Radians. Beyond this the embeddings of different people come close.
CLEAR = 0.37  # The clarity at that angle.


@dataclass(frozen=True, slots=True, eq=False)
class Track:
    """Each array has one row a reading. What was not measured at a reading is NaN."""

    video: str
    aspect: float  # The picture's width over its height.
    after_cut: bool
    times: Floats
    boxes: Floats
    mouths: Floats  # The gap between the lips.
    lips: Floats  # How much more the mouth changed since the last frame than the rest of the face.
    changes: Floats  # How much the face changed since the last frame, its motion aside.
    loudness: Floats  # Of the sound at that time, whoever made it.
    speech: Floats  # 1 where anybody is heard speaking.
    talking: Floats  # An active-speaker model's log odds.
    poses: Floats  # Radians to the picture's right, and downwards.
    eyes: Floats  # The irises' offset to the picture's right, in widths of an eye.
    tiles: Floats  # Faces in different tiles of a split screen differ in this number.
    embedded: NDArray[np.bool_]
    embeddings: Floats  # One row for each reading that is `embedded`.

    @property
    def start(self) -> float:
        return float(self.times[0])

    @property
    def end(self) -> float:
        return float(self.times[-1])

    def box_at(self, time: float, within: float = LONGEST_GAP / 2) -> Box | None:
        nearest = int(np.abs(self.times - time).argmin())
        return box_of(self.boxes[nearest]) if abs(self.times[nearest] - time) <= within else None

    def between(self, start: float, end: float) -> "Track | None":
        kept = (start <= self.times) & (self.times < end)
        if not kept.any():
            return None
        arrays = {name: getattr(self, name)[kept] for name in _BY_READING}
        return replace(self, **arrays, embeddings=self.embeddings[kept[self.embedded]])

    def mirrored(self) -> "Track":
        boxes = self.boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1, 0, 1, 0)
        return replace(self, boxes=boxes, poses=self.poses * (-1, 1), eyes=-self.eyes)

    @property
    def is_still(self) -> bool:
        return are_still([self])

    @property
    def clarities(self) -> Floats:
        """How well each embedding shows the face, from 0 to 1."""
        return clarity(self.poses[self.embedded])

    @property
    def is_clear(self) -> bool:
        return bool(self.clarities.max(initial=0) >= CLEAR)

    @property
    def embedding(self) -> Floats | None:
        return np.average(self.embeddings, axis=0, weights=self.clarities) if len(self.embeddings) else None


_BY_READING = [field.name for field in fields(Track)][3:-1]


def are_still(tracks: Sequence[Track]) -> bool:
    """Whether these tracks of one face show a photograph. A living face blinks within a few seconds."""
    changes, mouths, poses = (
        np.concatenate([getattr(each, name) for each in tracks]) for name in ("changes", "mouths", "poses")
    )
    if sum(each.end - each.start for each in tracks) < _BLINK_SECONDS or (~np.isnan(changes)).sum() < _LEAST_READINGS:
        return False
    usual, most = np.nanquantile(changes, [0.5, 0.95])
    # A moving camera and a noisy one change a photograph steadily, and a key frame by twice that. Life comes in bursts.
    is_rigid = np.nanstd(mouths) < _FIXED_MOUTH and np.nanstd(poses, axis=0).max() < _FIXED_POSE
    return bool(most < _STILL_CHANGE or (most < 3 * usual and is_rigid))


def clarity(poses: Floats) -> Floats:
    return np.exp(-((poses / _FRONTAL) ** 2).sum(axis=-1))


def box_of(row: Floats) -> Box:
    left, top, right, bottom = (round(float(edge), 4) for edge in row)
    return left, top, right, bottom


def joined(cells: Iterable[Sequence[Track]], same_person: float) -> list[Track]:
    """The tracks of neighbouring cells, with those that go on across an edge made one."""
    whole: list[Track] = []
    for cell in cells:
        for track in cell:
            earlier = next((n for n, each in enumerate(whole) if _continues(each, track, same_person)), None)
            if earlier is None:
                whole.append(track)
            else:
                whole[earlier] = _followed_by(whole[earlier], track)
    return whole


def _followed_by(earlier: Track, later: Track) -> Track:
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(earlier, name), getattr(later, name)]) for name in _BY_READING
    }
    return replace(earlier, **arrays, embeddings=np.array([*earlier.embeddings, *later.embeddings]))


def _continues(earlier: Track, later: Track, same_person: float) -> bool:
    edge = round(later.start / CELL_SECONDS) * CELL_SECONDS
    if later.after_cut or abs(later.start - edge) > LONGEST_GAP / 2 or not 0 < later.start - earlier.end < LONGEST_GAP:
        return False
    # Only the later one's first embedding, so that the join does not depend on how much of it was read.
    if earlier.is_clear and later.embedded[0] and later.clarities[0] >= CLEAR:
        return bool(np.linalg.norm(later.embeddings[0] - earlier.embedding) <= same_person) and _meet(earlier, later)
    return _meet(earlier, later)


def _meet(earlier: Track, later: Track) -> bool:
    return iou(box_of(earlier.boxes[-1]), box_of(later.boxes[0])) >= _SAME_PLACE
