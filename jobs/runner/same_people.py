"""`--same-people`: the people of a folder's earlier recordings, whose names later ones take over."""

import posixpath
from dataclasses import replace

from mmsi.chunking.chunk import Enrolment, Observations
from mmsi.enrolment.matching import Prints, match
from mmsi.records import Participant
from mmsi.run.enrolment_notes import KnownPerson, Notes, file_names


class SamePeople:
    def __init__(self, notes: Notes, enrolled: dict[str, tuple[Participant, ...]], same_person: float) -> None:
        self._notes, self._enrolled, self._same_person = notes, enrolled, same_person
        self._stored = set(enrolled)  # The names in these scenes are given, and never change.
        notes.follow_names(enrolled)
        self._folders = notes.people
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
                people[who.name] = KnownPerson(prints=prints, scene=scene, file=file_names(who)[0])
        for name, prints in enrolment.prints.items():
            if prints.face and prints.voice:
                self._join_halves(folder, name, prints)

    def _join_halves(self, folder: str, name: str, prints: Prints) -> None:
        """Somebody who was only seen in one recording and only heard in another has had two names until now."""
        people = self._folders[folder]
        halves = [each for each, own in people.items() if each != name and not (own.prints.face and own.prints.voice)]
        for found in match([prints], [people[each].prints for each in halves], self._same_person).values():
            scenes = {each: self._scenes_with(folder, each) for each in (halves[found], name)}
            gone = next((each for each, own in scenes.items() if own.isdisjoint(self._stored)), None)
            if gone and scenes[name].isdisjoint(scenes[halves[found]]):
                [kept] = scenes.keys() - {gone}
                people[kept].prints = people[kept].prints.completed(people.pop(gone).prints)
                for scene in scenes[gone]:
                    self._enrolled[scene] = tuple(
                        replace(who, name=kept) if who.name == gone else who for who in self._enrolled[scene]
                    )
                    self._notes.rename_in_warnings(scene, gone, kept)

    def _scenes_with(self, folder: str, name: str) -> set[str]:
        return {
            scene
            for scene, participants in self._enrolled.items()
            if posixpath.dirname(scene) == folder and any(who.name == name for who in participants)
        }
