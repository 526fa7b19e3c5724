"""Names for face tracks, and for the people whom those faces belong to."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

from mmsi.attribution.boxes import centre, inside
from mmsi.faces.tracks import Floats, Track
from mmsi.records import Box, Person

Names = dict[Track, str]

_TURNED_SHARE = 0.85  # Of `same_person`, for a face that was never seen from the front.
_STRANGER_SHARE = 1.2  # Likewise, beyond which a clear face is surely somebody else's.
_SPREAD = 0.05


def distances(track: Track, references: Mapping[str, Floats]) -> dict[str, float]:
    """To each participant's nearest reference image."""
    if (embedding := track.embedding) is None:
        return {}
    return {name: float(np.linalg.norm(own - embedding, axis=1).min()) for name, own in references.items()}


def name_tracks(tracks: Sequence[Track], references: Mapping[str, Floats], same_person: float) -> Names:
    """The best matches first. Nobody is in two places at once, and neither a stranger nor a photograph gets a name."""
    pairs = [
        (distance / (1.0 if track.is_clear else _TURNED_SHARE), number, name)
        for number, track in enumerate(tracks)
        if not track.is_still
        for name, distance in distances(track, references).items()
    ]
    names: Names = {}
    for distance, number, name in sorted(pairs):
        if distance <= same_person and tracks[number] not in names and _is_free(name, tracks[number], names):
            names[tracks[number]] = name
    return names


def attach(faces: Sequence[Box], people: Sequence[Box]) -> dict[int, int]:
    """The index of each face's person: the one at the top of whose box it is."""
    costs = np.full((len(faces), len(people)), np.inf)
    for (row, face), (column, (left, top, right, bottom)) in (
        (f, p) for f in enumerate(faces) for p in enumerate(people)
    ):
        x, y = centre(face)
        if left <= x <= right and top <= y <= bottom:
            costs[row, column] = (y - top) / (face[3] - face[1]) + abs(x - (left + right) / 2) / (right - left)
    pairs = zip(*linear_sum_assignment(costs.clip(max=1e3)), strict=True)
    return {int(row): int(column) for row, column in pairs if costs[row, column] < 4}


def join_with_bodies(
    people: Sequence[Person],
    faces: Mapping[Track, Box],
    names: Names,
    references: Mapping[str, Floats],
    same_person: float,
) -> tuple[tuple[Person, ...], Names]:
    """The people of a last frame, and the tracks' names. A recognised face overrules the body's appearance, and the
    body names a face that is turned away."""
    tracks, names = list(faces), dict(names)
    face_of = {person: tracks[face] for face, person in attach(list(faces.values()), [p.box for p in people]).items()}
    recognised = {names[track] for track in tracks if track in names}

    def by_face(track: Track, box: Box) -> Person:
        return Person(
            names[track], box, float(expit((same_person - distances(track, references)[names[track]]) / _SPREAD))
        )

    joined = []
    for number, person in enumerate(people):
        track, name = face_of.get(number), person.participant
        if track is not None and track in names:
            person = by_face(track, person.box)
        elif name and (name in recognised or (track and _is_not(track, name, references, same_person))):
            person = replace(person, participant=None)
        elif name and track and _is_free(name, track, names):
            names[track] = name
        joined.append(person)
    # Whom the person detector missed.
    missed = (track for track in tracks if track in names and track not in face_of.values())
    joined += [by_face(track, head_and_shoulders(faces[track])) for track in missed]
    once = {person.participant: person for person in sorted(joined, key=lambda person: person.score)}
    joined = [each if once[each.participant] is each else replace(each, participant=None) for each in joined]
    return tuple(sorted(joined, key=lambda person: centre(person.box))), names


def head_and_shoulders(face: Box) -> Box:
    width, height = face[2] - face[0], face[3] - face[1]
    return inside((face[0] - 0.5 * width, face[1] - 0.5 * height, face[2] + 0.5 * width, face[3] + 0.7 * height))


def _is_not(track: Track, name: str, references: Mapping[str, Floats], same_person: float) -> bool:
    far = distances(track, references).get(name, 0.0) > _STRANGER_SHARE * same_person
    return track.is_still or (track.is_clear and far)


def _is_free(name: str, track: Track, names: Names) -> bool:
    return not any(
        own == name and other.start <= track.end and track.start <= other.end for other, own in names.items()
    )
