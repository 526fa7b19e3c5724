"""The run's Parquet tables: their schemas, and publishing them from results."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa

from mmsi.records import Result, Sample, Utterance
from mmsi.run import parquet
from mmsi.run.sample_warnings import SampleWarnings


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
            ("means", pa.string()),
        ]
    ),
    "utterances": pa.schema(
        [_ID, ("speaker", pa.string()), *_SPAN, ("score", pa.float64()), ("words", pa.list_(pa.struct(_SPAN)))]
    ),
    "people": pa.schema(
        [_ID, ("participant", pa.string()), _required("box", pa.list_(pa.float64())), ("score", pa.float64())]
    ),
    "faces": pa.schema(
        [
            _ID,
            ("participant", pa.string()),
            _required("time", pa.float64()),
            _required("box", pa.list_(pa.float64())),
            _required("speaking", pa.float64()),
        ]
    ),
    "looks": pa.schema(
        [_ID, *(_required(name, pa.string()) for name in ("participant", "target")), *_TIMES, ("score", pa.float64())]
    ),
    "events": pa.schema([_ID, *_TIMES, ("text", pa.string()), ("score", pa.float64())]),
    "failures": pa.schema([_ID, _required("stage", pa.string()), _required("reason", pa.string())]),
    "warnings": pa.schema([_ID, _required("stage", pa.string()), _required("message", pa.string())]),
}


def publish(
    run: str,
    finished: Iterable[tuple[Sample, Result]],
    before_write: Callable[[], None] = lambda: None,
    only: Collection[str] = SCHEMAS,
    warnings: SampleWarnings | None = None,
) -> list[str]:
    """Replace the tables' files, and return their names."""
    schemas = {table: schema for table, schema in SCHEMAS.items() if table in only}
    warnings = warnings or SampleWarnings()
    bundles = (
        [
            (table, {"sample_id": result.sample_id, **row})
            for table, row in _rows(sample, result, warnings)
            if table in schemas
        ]
        for sample, result in finished
    )
    first = ([("warnings", row)] for row in warnings.of_recordings())
    return parquet.publish_together(run, schemas, chain(first, bundles), before_write)


def _rows(sample: Sample, result: Result, warnings: SampleWarnings) -> Iterator[tuple[str, dict[str, Any]]]:
    for row in warnings.of_sample(sample, result):
        yield "warnings", row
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
    for table in ("people", "faces", "looks"):
        for each in getattr(result.cues, table):
            yield table, _fields(each)


def turn_row(turn: Utterance) -> dict[str, Any]:
    words = [{"start": word.start, "end": word.end, "text": word.text.strip()} for word in turn.words]
    return _fields(turn) | {"words": words}


def _fields(item: Any) -> dict[str, Any]:
    return {name: getattr(item, name) for name in item.__slots__}
