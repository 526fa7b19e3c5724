"""A labelling run's published questions, read one at a time, so that a large run opens at once."""

import io
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from mmsi import storage
from mmsi.errors import Refusal
from mmsi.exports.stored import utterance_of
from mmsi.records import (
    Answer,
    Candidate,
    Clip,
    Cues,
    Event,
    Face,
    Look,
    Participant,
    Person,
    Result,
    Sample,
    Utterance,
)
from mmsi.run import layout
from mmsi.tasks import TASKS

Row = dict[str, Any]
_TEXT = ("sample_id", "scene", "task", "video", "pronoun", "query")
_QUESTION = pa.schema([*((name, pa.string()) for name in _TEXT), ("start", pa.float64()), ("end", pa.float64())])
_REFERENCE = pa.schema([(name, pa.string()) for name in ("scene", "participant", "voice", "image")])


@dataclass(slots=True)
class Listed:
    """A question that asks who, and the model's answer."""

    sample_id: str
    task: str
    scene: str
    speaker: str | None
    answer: str | None
    confidence: float | None

    @property
    def could_be_label(self) -> bool:
        """Under a low enough threshold."""
        return self.answer is not None and self.answer != self.speaker

    def is_label(self, thresholds: Mapping[str, float]) -> bool:
        """Before any review."""
        return self.could_be_label and (self.confidence or 0) >= thresholds.get(self.task, math.inf)


class Published:
    def __init__(self, run: str) -> None:
        self.run, self._folder = run, storage.join(run, layout.QUESTIONS)
        self._tables = lru_cache(None)(lambda name: _Table(storage.join(run, name)))

    @cached_property
    def listed(self) -> dict[str, Listed]:
        columns = self._tables("answers").columns(
            ("sample_id", "task", "scene", "last_speaker", "answer", "confidence")
        )
        asks_who = {name for name, task in TASKS.items() if task.has_participants}
        return {each.sample_id: each for each in map(Listed, *columns) if each.task in asks_who}

    @cached_property
    def _questions(self) -> pa.Table:
        return self._json_lines("samples", _QUESTION)

    @cached_property
    def positions(self) -> dict[str, int]:
        """Of every question, in the order of the corpus."""
        return {name: number for number, name in enumerate(self._questions["sample_id"].to_pylist())}

    def scenes(self) -> list[str]:
        """Of every question, in that order."""
        return list(self._questions["scene"].to_pylist())

    @cached_property
    def participants(self) -> dict[str, list[Participant]]:
        """By scene. Not through the corpus reader, which would look at every file."""
        scenes: dict[str, dict[str, Participant]] = {}
        for row in self._json_lines("references", _REFERENCE).to_pylist():
            if name := row["participant"]:
                known = scenes.setdefault(row["scene"], {}).get(name, Participant(name))
                voice, image = ((self._located(row[kind]),) if row[kind] else () for kind in ("voice", "image"))
                scenes[row["scene"]][name] = Participant(name, known.voices + voice, known.images + image)
        return {scene: list(people.values()) for scene, people in scenes.items()}

    def clip(self, sample_id: str) -> Clip:
        (row,) = self._questions.slice(self.positions[sample_id], 1).to_pylist()
        return Clip(**row | {"video": row["video"] and self._located(row["video"])})

    def turns(self, sample_id: str) -> tuple[Utterance, ...]:
        return tuple(map(utterance_of, self._tables("utterances").rows(sample_id)))

    def question(self, sample_id: str) -> tuple[Sample, Result]:
        def rows(table: str, *fields: str) -> list[list[Any]]:
            found = ([row.get(field) for field in fields] for row in self._tables(table).rows(sample_id))
            return [[tuple(cell) if isinstance(cell, list) else cell for cell in row] for row in found]

        clip = self.clip(sample_id)
        cues = Cues(
            self.turns(sample_id),
            tuple(Person(*row) for row in rows("people", "participant", "box", "score")),
            looks=tuple(Look(*row) for row in rows("looks", "participant", "target", "start", "end", "score")),
            faces=tuple(Face(*row) for row in rows("faces", "participant", "time", "box", "speaking")),
        )
        answer = None
        for row in self._tables("answers").rows(sample_id):
            answer = Answer(
                **{name: row[name] for name in ("answer", "outcome", "confidence", "confidence_source", "reasoning")},
                candidates=tuple(Candidate(**each) for each in row["candidates"] or ()),
                events=tuple(Event(*each) for each in rows("events", "start", "end", "text", "score")),
            )
        return Sample(clip, self.positions[sample_id] + 1), Result(sample_id, clip.task, cues, answer)

    def _located(self, path: str) -> str:
        return storage.join(self._folder, path)

    def _json_lines(self, name: str, schema: pa.Schema) -> pa.Table:
        location = storage.join(self._folder, f"{name}.jsonl")
        options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
        try:
            content = storage.read(location)
            return (
                pyarrow.json.read_json(io.BytesIO(content), parse_options=options) if content else schema.empty_table()
            )
        except (FileNotFoundError, pa.ArrowException) as error:
            raise _damaged(location) from error


class _Table:
    """Reads only the row groups whose range of ids holds the one that is asked for."""

    def __init__(self, folder: str) -> None:
        names = filter(re.compile(r"part-\d+\.parquet").fullmatch, storage.names_in(folder))
        self._files: dict[str, pq.FileMetaData] = {}
        self._ranges: list[tuple[str, str, str, int]] = []
        for location in (storage.join(folder, name) for name in names):
            try:
                with storage.open_file(location) as file:
                    self._files[location] = described = pq.read_metadata(file)
            except pa.ArrowException as error:
                raise _damaged(location) from error
            for number in range(described.num_row_groups):
                ids = described.row_group(number).column(0).statistics
                first, last = (ids.min, ids.max) if ids and ids.has_min_max else ("", "\U0010ffff")
                self._ranges.append((first, last, location, number))
        self._ids, self._group = lru_cache(64)(self._read_ids), lru_cache(2)(self._read)

    def columns(self, names: Sequence[str]) -> list[list[Any]]:
        groups = [self._read(location, number, names) for _, _, location, number in self._ranges]
        return [[cell for group in groups for cell in group[name].to_pylist()] for name in names]

    def rows(self, sample_id: str) -> list[Row]:
        for first, last, *group in self._ranges:
            if first <= sample_id <= last and (span := self._ids(*group).get(sample_id)):
                return list(self._group(*group).slice(*span).to_pylist())
        return []

    def _read_ids(self, location: str, number: int) -> dict[str, tuple[int, int]]:
        """The offset and length of each sample's rows, which are written together."""
        spans, offset = {}, 0
        for each in self._read(location, number, ["sample_id"]).column(0).value_counts().to_pylist():
            spans[each["values"]] = offset, each["counts"]
            offset += each["counts"]
        return spans

    def _read(self, location: str, number: int, columns: Sequence[str] | None = None) -> pa.Table:
        with storage.open_file(location) as file:
            parquet = pq.ParquetFile(file, metadata=self._files[location])
            return parquet.read_row_group(number, columns, use_threads=False)


def _damaged(location: str) -> Refusal:
    return Refusal(f"{storage.redact(location)} is missing or damaged. Repeat the command that made the run.")
