"""Writing a corpus's two tables as JSON Lines."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from itertools import zip_longest

from mmsi import storage
from mmsi.corpus.tables import Row
from mmsi.records import Event, Look, Participant, Sample, Utterance
from mmsi.tasks import TASKS


def write_samples(folder: str, samples: Iterable[Sample]) -> str:
    """Returns the table's location."""
    folder = storage.absolute(folder)
    return _write(storage.join(folder, "samples.jsonl"), (sample_row(folder, sample) for sample in samples))


def write_references(folder: str, scenes: Mapping[str, Sequence[Participant]]) -> str:
    """Returns the table's location. A scene with no participants is listed alone, to be enrolled automatically."""
    folder = storage.absolute(folder)
    rows = (row for scene, participants in scenes.items() for row in _reference_rows(folder, scene, participants))
    return _write(storage.join(folder, "references.jsonl"), rows)


def sample_row(folder: str, sample: Sample) -> Row:
    clip = sample.clip
    row: Row = {
        "sample_id": clip.sample_id,
        "scene": clip.scene,
        "task": clip.task,
        "video": _relative(folder, clip.video),
        "start": clip.start,
        "end": clip.end,
        "split": sample.split,
        "pronoun": clip.pronoun,
        "answer": sample.answer,
        "means": sample.means,
        "utterances": [_utterance(turn) for turn in sample.gold.utterances] or None,
        "people": [{"participant": person.participant, "box": person.box} for person in sample.gold.people] or None,
        "looks": [_look(look) for look in sample.gold.looks] or None,
    }
    if not TASKS[clip.task].has_participants:
        row |= {"query": clip.query, "events": [_event(event) for event in sample.events] or None}
    return row | {column: value for column, value in sample.extra.items() if column not in row}


def without_nulls(row: Row) -> Row:
    return {name: value for name, value in row.items() if value is not None}


def _event(event: Event) -> Row:
    return without_nulls(asdict(event) | {"ratings": event.ratings or None})


def _look(look: Look) -> Row:
    return {"participant": look.participant, "target": look.target, "start": look.start, "end": look.end}


def _utterance(turn: Utterance) -> Row:
    fields: Row = {"speaker": turn.speaker, "start": turn.start, "end": turn.end, "text": turn.text}
    if turn.words:
        fields["words"] = [{"start": word.start, "end": word.end, "text": word.text.strip()} for word in turn.words]
    return fields


def _reference_rows(folder: str, scene: str, participants: Sequence[Participant]) -> list[Row]:
    rows: list[Row] = [
        {"scene": scene, "participant": who.name, "voice": _relative(folder, voice), "image": _relative(folder, image)}
        for who in participants
        for voice, image in list(zip_longest(who.voices, who.images)) or [(None, None)]
    ]
    return rows or [{"scene": scene}]


def _relative(folder: str, location: str | None) -> str | None:
    """So that the folder can be moved or copied with its files."""
    return location and location.removeprefix(folder.rstrip("/") + "/")


def _write(location: str, rows: Iterable[Row]) -> str:
    lines = (json.dumps(without_nulls(row), ensure_ascii=False, allow_nan=False).encode() + b"\n" for row in rows)
    storage.write(location, b"".join(lines))
    return location
