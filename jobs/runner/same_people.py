"""`--same-people`: the people of a folder's earlier recordings, whose names later ones take over."""

import posixpath
from collections.abc import Mapping
from dataclasses import replace

from mmsi.chunking.chunk import Enrolment, Observations
from mmsi.records import Participant
from mmsi.run.enrolment_notes import KnownPerson, Notes


class SamePeople:
    def __init__(self, notes: Notes, enrolled: Mapping[str, tuple[Participant, ...]]) -> None:
        self._folders = {folder: _as_named_now(people, enrolled) for folder, people in notes.people.items()}
        notes.people = self._folders
        self._used: dict[str, set[str]] = {}
        for scene, participants in enrolled.items():
            self._used.setdefault(posixpath.dirname(scene), set()).update(who.name for who in participants)

    def told(self, scene: str, observations: Observations) -> Observations:
        folder = posixpath.dirname(scene)
        known = {name: person.prints for name, person in self._folders.get(folder, {}).items()}
        return replace(observations, known=known, reserved=frozenset(self._used.get(folder, ())))

    def add(self, scene: str, enrolment: Enrolment) -> None:
        """A known person keeps their first embeddings, so that a wrong match cannot draw them to somebody else."""
        folder = posixpath.dirname(scene)
        people = self._folders.setdefault(folder, {})
        for who in enrolment.participants:
            prints = enrolment.prints[who.name]
            self._used.setdefault(folder, set()).add(who.name)
            if who.name in people:
                people[who.name].prints = people[who.name].prints.completed(prints)
            elif prints.face or prints.voice:
                people[who.name] = KnownPerson(prints=prints, scene=scene, file=_files(who)[0])


def _as_named_now(
    people: Mapping[str, KnownPerson], enrolled: Mapping[str, tuple[Participant, ...]]
) -> dict[str, KnownPerson]:
    return {
        next((who.name for who in enrolled.get(person.scene, ()) if person.file in _files(who)), name): person
        for name, person in people.items()
    }


def _files(who: Participant) -> list[str]:
    return [posixpath.basename(file) for file in (*who.images, *who.voices)]
