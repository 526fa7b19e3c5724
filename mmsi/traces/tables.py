"""The Parquet tables of a teacher's run."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from mmsi import storage
from mmsi.grouping import groups
from mmsi.run import tables as run_tables
from mmsi.traces.trace import Trace

_ROWS_A_GROUP = 2_000
_TEXT, _COUNT, _NUMBER = pa.string(), pa.int64(), pa.float64()
_TRACE = [
    ("sample_id", _TEXT),
    ("task", _TEXT),
    ("attempt", _COUNT),
    ("reply", _TEXT),
    ("answer", _TEXT),
    run_tables.SCHEMAS["answers"].field("players"),
]
_TURN = [("speaker", _TEXT), ("start", _NUMBER), ("end", _NUMBER), ("text", _TEXT), ("score", _NUMBER)]
_PERSON = [("participant", _TEXT), ("box", pa.list_(_NUMBER)), ("score", _NUMBER)]
SCHEMAS = {
    "traces": pa.schema(
        [*_TRACE, ("utterances", pa.list_(pa.struct(_TURN))), ("people", pa.list_(pa.struct(_PERSON)))]
    ),
    "attempts": pa.schema(
        [
            *_TRACE,
            ("outcome", _TEXT),
            ("reason", _TEXT),
            *((name, _COUNT) for name in ("seed", "prompt_tokens", "reply_tokens", "frames_dropped")),
        ]
    ),
    "failures": run_tables.SCHEMAS["failures"],
}
FILES = {table: f"{table}/part-00000.parquet" for table in SCHEMAS}


def write(run: str, table: str, rows: Iterable[Mapping[str, Any]]) -> None:
    """One file a table, so that a reader never sees half of one. Keys that are no columns are left out."""
    file = io.BytesIO()
    with pq.ParquetWriter(file, SCHEMAS[table], compression="zstd") as writer:
        for group in groups(rows, _ROWS_A_GROUP):
            writer.write_table(pa.Table.from_pylist(group, SCHEMAS[table]))
    storage.write(storage.join(run, FILES[table]), file.getvalue())


def row_of(trace: Trace) -> dict[str, Any]:
    row = asdict(trace)
    return row | row.pop("cues")


def read_traces(run: str) -> list[Trace]:
    """In the manifest's order, as the teacher wrote them."""
    rows = pq.read_table(pa.BufferReader(storage.read(storage.join(run, FILES["traces"])))).to_pylist()
    return TypeAdapter(list[Trace]).validate_python([row | {"cues": row} for row in rows])
