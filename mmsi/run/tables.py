"""The run's Parquet tables: their schemas, and publishing them from results."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mmsi import storage
from mmsi.grouping import groups
from mmsi.records import Result, Sample, Utterance
from mmsi.run import record

_SAMPLES_A_FILE = 20_000
_SAMPLES_A_ROW_GROUP = 2_000


def _required(name: str, kind: pa.DataType) -> pa.Field:
    return pa.field(name, kind, nullable=False)


_ID = _required("sample_id", pa.string())
_TIMES = [_required("start", pa.float64()), _required("end", pa.float64())]
_SPAN = [*_TIMES, _required("text", pa.string())]
SCHEMAS = {
    "answers": pa.schema(
        [
            _ID,
            _required("task", pa.string()),
            ("answer", pa.string()),
            ("confidence", pa.float64()),
            ("last_speaker", pa.string()),
            ("reasoning", pa.string()),
            ("raw", pa.string()),
            _required("scene", pa.string()),
            _required("outcome", pa.string()),
            ("confidence_source", pa.string()),
            ("candidates", pa.list_(pa.struct([("participant", pa.string()), ("probability", pa.float64())]))),
            ("model_answer", pa.string()),
            ("prior_answer", pa.string()),
            ("players", pa.list_(pa.struct([("player", pa.string()), ("participant", pa.string())]))),
            _required("frames_dropped", pa.int32()),
        ]
    ),
    "utterances": pa.schema(
        [_ID, ("speaker", pa.string()), *_SPAN, ("score", pa.float64()), ("words", pa.list_(pa.struct(_SPAN)))]
    ),
    "people": pa.schema(
        [_ID, ("participant", pa.string()), _required("box", pa.list_(pa.float64())), ("score", pa.float64())]
    ),
    "events": pa.schema([_ID, *_TIMES, ("text", pa.string()), ("score", pa.float64())]),
    "failures": pa.schema([_ID, _required("stage", pa.string()), _required("reason", pa.string())]),
}


def publish(
    run: str, finished: Iterable[tuple[Sample, Result]], before_write: Callable[[], None] = lambda: None
) -> list[str]:
    """Replace the tables' files, and return their names. A table with no rows still gets one, for its schema."""
    remaining = iter(finished)
    written: list[str] = []
    while True:
        count, contents = _encode(islice(remaining, _SAMPLES_A_FILE))
        if written and not count:
            break
        part = len(written) // len(SCHEMAS)
        for table, content in contents.items():
            written.append(f"{table}/part-{part:05d}.parquet")
            before_write()
            storage.write(storage.join(run, written[-1]), content)
    for stale in {name for table in SCHEMAS for name in record.own_files(run, table)} - set(written):
        before_write()
        storage.remove(storage.join(run, stale))
    return written


def _encode(finished: Iterator[tuple[Sample, Result]]) -> tuple[int, dict[str, bytes]]:
    files = {table: io.BytesIO() for table in SCHEMAS}
    writers = {table: pq.ParquetWriter(files[table], SCHEMAS[table], compression="zstd") for table in SCHEMAS}
    count = 0
    for group in groups(finished, _SAMPLES_A_ROW_GROUP):
        count += len(group)
        rows: dict[str, list[Mapping[str, Any]]] = {table: [] for table in SCHEMAS}
        for sample, result in group:
            for table, row in _rows(sample, result):
                rows[table].append({"sample_id": result.sample_id, **row})
        for table, writer in writers.items():
            if rows[table]:
                writer.write_table(pa.Table.from_pylist(rows[table], SCHEMAS[table]))
    for writer in writers.values():
        writer.close()
    return count, {table: file.getvalue() for table, file in files.items()}


def _rows(sample: Sample, result: Result) -> Iterator[tuple[str, dict[str, Any]]]:
    if result.failure:
        yield "failures", _fields(result.failure)
    elif answer := result.answer:
        yield (
            "answers",
            _fields(answer)
            | {"task": result.task, "scene": sample.clip.scene, "last_speaker": result.cues.last_speaker}
            | {"candidates": list(map(_fields, answer.candidates)), "players": list(map(_fields, answer.players))},
        )
        for event in answer.events:
            yield "events", _fields(event)
    for turn in result.cues.utterances:
        yield "utterances", turn_row(turn)
    for person in result.cues.people:
        yield "people", _fields(person)


def turn_row(turn: Utterance) -> dict[str, Any]:
    words = [{"start": word.start, "end": word.end, "text": word.text.strip()} for word in turn.words]
    return _fields(turn) | {"words": words}


def _fields(item: Any) -> dict[str, Any]:
    return {name: getattr(item, name) for name in item.__slots__}
