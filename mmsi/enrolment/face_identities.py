"""Grouping a scene's face tracks by person."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mmsi.attribution.boxes import centre
from mmsi.chunking.chunk import FaceObservation
from mmsi.enrolment.faces import FaceGroup
from mmsi.faces.naming import attach, head_and_shoulders
from mmsi.faces.tracks import STEP, Floats, Track, box_of
from mmsi.records import Box

Crop = tuple[str, float, Box]
"""A recording, a time and a box."""

_TURNED_SHARE = 1.15  # Of `same_person`: a turned face is more likely a known person's than a new one's.
_OTHER_POSE = 0.5  # Radians.


@dataclass(slots=True, eq=False)
class Identity:
    tracks: list[Track] = field(default_factory=list)
    bodies: list[FaceObservation] = field(default_factory=list)
    _steps: set[tuple[str, int]] = field(default_factory=set)
    _sum: Floats | float = 0.0
    _weight: float = 0.0

    @property
    def embedding(self) -> Floats:
        return np.asarray(self._sum) / self._weight

    @property
    def seconds(self) -> float:
        return len(self._steps) * STEP

    @property
    def place(self) -> float:
        return float(np.median([centre(box_of(track.boxes[0]))[0] for track in self.tracks]))

    def has_room_for(self, track: Track) -> bool:
        return self._steps.isdisjoint(_steps(track))

    def add(self, track: Track) -> None:
        self.tracks.append(track)
        self._steps.update(_steps(track))
        if len(track.embeddings):
            self._sum, self._weight = (
                self._sum + track.clarities @ track.embeddings,
                self._weight + track.clarities.sum(),
            )

    def crops(self) -> list[Crop]:
        """For its reference images: the clearest typical view, one turned away from that, and the whole person."""
        views = [
            (clarity * (box[3] - box[1]) ** 0.5 / (0.2 + np.linalg.norm(embedding - self.embedding)), yaw, crop)
            for track in self.tracks
            for clarity, embedding, time, box, (yaw, _) in zip(
                track.clarities,
                track.embeddings,
                *(column[track.embedded] for column in (track.times, track.boxes, track.poses)),
                strict=True,
            )
            for crop in [(track.video, float(time), head_and_shoulders(box_of(box)))]
        ]
        _, best_yaw, best = max(views)
        turned = max((view for view in views if abs(abs(view[1]) - abs(best_yaw)) > _OTHER_POSE), default=None)
        body = max(self.bodies, key=lambda body: body.quality, default=None)
        return [best, *([turned[2]] if turned else []), *([(body.video, body.time, body.box)] if body else [])]


def identities_of(tracks: Sequence[Track], bodies: Sequence[FaceGroup], same_person: float) -> list[Identity]:
    """Everybody whose face was seen. The clearest tracks found the groups, and two that overlap never share one."""
    living = sorted((track for track in tracks if not track.is_still), key=lambda track: -track.clarities.sum())
    body_of = _bodies(living, bodies)
    identities: list[Identity] = []
    owners: dict[int, Counter[Identity]] = defaultdict(Counter)
    for track in living:
        free = [each for each in identities if each.has_room_for(track)]
        own = _by_face(track, free, same_person) if track.is_clear else None
        if not track.is_clear:
            votes = sum((owners[group] for group, _ in body_of[track]), Counter[Identity]())
            own = next((each for each, _ in votes.most_common(1) if each in free), None)
            own = own or _by_face(track, free, _TURNED_SHARE * same_person)
        # A turned face starts a person only if it is nobody known, as when all of them are in view beside it.
        if own is None and len(track.embeddings) and (track.is_clear or len(track.embeddings) > 1):
            identities.append(own := Identity())
        if own:
            own.add(track)
            for group, body in body_of[track]:
                owners[group][own] += 1
                own.bodies.append(body)
    return identities


def without_faces(bodies: Sequence[FaceGroup], identities: Sequence[Identity]) -> list[FaceGroup]:
    """The people who never show a face. There are only as many as are usually in view beyond those who do."""
    attached = {body for each in identities for body in each.bodies}
    in_view = Counter((body.video, body.time) for group in bodies for body in group.observations)
    missing = int(np.quantile([0, *in_view.values()], 0.75, method="lower")) - len(identities)
    faceless = [group for group in bodies if attached.isdisjoint(group.observations)]
    return sorted(faceless, key=lambda group: -len(group.observations))[: max(0, missing)]


def _by_face(track: Track, identities: Sequence[Identity], limit: float) -> Identity | None:
    if (embedding := track.embedding) is None or not identities:
        return None
    distances = np.linalg.norm(np.array([each.embedding for each in identities]) - embedding, axis=1)
    return identities[int(distances.argmin())] if distances.min() <= limit else None


def _bodies(tracks: Sequence[Track], bodies: Sequence[FaceGroup]) -> dict[Track, list[tuple[int, FaceObservation]]]:
    """The observed people to whom each track belongs, with the numbers of their groups."""
    frames: dict[tuple[str, float], list[tuple[int, FaceObservation]]] = defaultdict(list)
    for number, group in enumerate(bodies):
        for body in group.observations:
            frames[body.video, body.time].append((number, body))
    by_second = defaultdict(list)
    for track in tracks:
        for second in range(int(track.start), int(track.end) + 1):
            by_second[track.video, second].append(track)
    found = defaultdict(list)
    for (video, time), people in frames.items():
        faces = {track: box for track in by_second[video, int(time)] if (box := track.box_at(time, 3 * STEP))}
        for face, person in attach(list(faces.values()), [body.box for _, body in people]).items():
            found[list(faces)[face]].append(people[person])
    return found


def _steps(track: Track) -> list[tuple[str, int]]:
    return [(track.video, step) for step in range(round(track.start / STEP), round(track.end / STEP) + 1)]
