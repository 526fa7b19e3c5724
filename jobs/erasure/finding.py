"""Which scenes hold the person who is to be erased, and which samples belong to those."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from jobs.runner.places import DEMO
from mmsi import storage
from mmsi.corpus import open_corpus
from mmsi.corpus.problems import Problems, did_you_mean, listing
from mmsi.corpus.references import read_references
from mmsi.errors import Refusal
from mmsi.exports.stored import read_table
from mmsi.labelling.recordings import recording_of
from mmsi.labelling.reviews import Reviews
from mmsi.records import Participant
from mmsi.run import enrolled
from mmsi.run.enrolment_notes import Notes
from mmsi.run.record import LabellingRecord, Record


@dataclass(frozen=True, slots=True)
class Cast:
    scenes: dict[str, dict[str, Participant]]  # Each with all their files, given or enrolled.
    scene_of: dict[str, str]  # By sample, and by recording of a labelling run.

    def scene_of_row(self, key: str) -> str | None:
        recording = recording_of(key)
        return (
            self.scene_of.get(key) or self.scene_of.get(recording) or (recording if recording in self.scenes else None)
        )

    def as_reviewed(self, reviews: Reviews) -> "Cast":
        """With the names that a review gave, too."""
        given = {scene: {name: Participant(name) for name in own.values()} for scene, own in reviews.names.items()}
        return Cast({scene: given.get(scene, {}) | people for scene, people in self.scenes.items()}, self.scene_of)


def listed_as(name: str, scenes: Sequence[str], cast: Cast, reviews: Reviews, notes: Notes) -> dict[str, list[str]]:
    """The names that the run's tables have for the person, each with its scenes. A review may have merged several."""
    found = defaultdict(list)
    for scene in scenes:
        given = reviews.names.get(scene, {})
        shown = name if name in given.values() else given.get(name, name)
        own = {old for old, new in given.items() if new == shown}
        if shown not in given and (not own or shown in cast.scenes[scene] or notes.name_now(scene, shown) != shown):
            own.add(shown)
        for old in sorted(own):
            found[old].append(scene)
    # Under --same-people, a name given in one recording stands for that person in the folder's others too.
    for old, own_scenes in found.items():
        folders = {posixpath.dirname(scene) for scene in own_scenes} & notes.people.keys()
        own_scenes += [
            scene
            for scene, people in cast.scenes.items()
            if old in people and posixpath.dirname(scene) in folders and scene not in own_scenes
        ]
    return found


def cast_of(run: str, record: Record) -> Cast:
    def columns(table: str, key: str, value: str) -> list[tuple[str, str]]:
        stored = read_table(run, record, table)
        return list(zip(stored[key].to_pylist(), stored[value].to_pylist(), strict=True))

    scene_of = dict(columns("scores", "sample_id", "scene"))
    given: dict[str, Sequence[Participant]] = {}
    named = columns("utterances", "sample_id", "speaker") + columns("people", "sample_id", "participant")
    with suppress(Refusal):  # The tables name them too, so references that are gone do not stand in the way.
        if isinstance(record, LabellingRecord):
            scene_of |= dict(columns("recordings", "recording", "scene"))
            named += columns("transcripts", "recording", "speaker")
            if table := record.labelling["references"]:
                given |= read_references(table, Problems(strict=False)).scenes
        else:
            location = DEMO if record.demo else record.corpus
            corpus = open_corpus(location, need_video=False, references=record.references, enrols=False, strict=False)
            scene_of |= {sample.clip.sample_id: sample.clip.scene for sample in corpus.samples()}
            given |= {scene: corpus.participants(scene) for scene in set(scene_of.values())}
    scenes: dict[str, dict[str, Participant]] = defaultdict(dict)
    for key, name in named:
        if name:
            scenes[scene_of[key]][name] = Participant(name)
    for source in (given, enrolled.read(run, files_needed=False)):
        for scene, participants in source.items():
            scenes[scene] |= {who.name: who for who in participants}
    return Cast(dict(scenes), scene_of)


def scenes_with(name: str, asked: Sequence[str], cast: Cast, notes: Notes, run: str) -> list[str]:
    """Under --same-people, one person is in all of a folder's scenes that have the name."""
    # Also where an earlier erasure may have been cut short.
    found = [scene for scene, people in cast.scenes.items() if name in people or notes.name_now(scene, name) != name]
    if not found:
        names = sorted({each for people in cast.scenes.values() for each in people})
        raise Refusal(
            f"{storage.redact(run)} has nobody called {name!r}.{did_you_mean(name, names)} It has {listing(names)}."
        )
    if wrong := [scene for scene in asked if scene not in found]:
        raise Refusal(f"--scene {wrong[0]} has no {name}. The scenes that have: {listing(found)}.")

    def person_in(scene: str) -> tuple[bool, str]:
        folder = posixpath.dirname(scene)
        return (True, folder) if folder in notes.people else (False, scene)

    people = set(map(person_in, asked or found))
    if not asked and len(people) > 1:
        raise Refusal(
            f"{len(found):,} scenes have a {name}, who may be different people: {listing(found)}. "
            "Give --scene, once for each."
        )
    return [scene for scene in found if person_in(scene) in people]
