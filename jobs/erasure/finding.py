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
from mmsi.records import Participant
from mmsi.run import enrolled
from mmsi.run.enrolment_notes import Notes
from mmsi.run.record import LabellingRecord, Record


@dataclass(frozen=True, slots=True)
class Cast:
    scenes: dict[str, dict[str, Participant]]  # Each with all their files, given or enrolled.
    scene_of: dict[str, str]  # By sample, and by recording of a labelling run.

    def scene_of_row(self, key: str) -> str | None:
        """A labelling run's ids are a recording's name, `@` and a time."""
        recording = key.rpartition("@")[0]
        return (
            self.scene_of.get(key) or self.scene_of.get(recording) or (recording if recording in self.scenes else None)
        )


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
