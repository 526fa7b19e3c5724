"""Streams of rows as a run's tables."""

import io
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from itertools import chain, count, islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mmsi import storage
from mmsi.grouping import groups
from mmsi.run import layout, ownership

Row = Mapping[str, Any]
Bundle = Iterable[tuple[str, Row]]
"""Rows that belong together, such as one sample's, each with its table's folder."""

_BUNDLES_A_GROUP = 2_000
_GROUPS_A_FILE = 10


def publish(
    run: str, folder: str, schema: pa.Schema, rows: Iterable[Row], before_write: Callable[[], None]
) -> list[str]:
    return publish_together(run, {folder: schema}, ([(folder, row)] for row in rows), before_write)


def publish_together(
    run: str, schemas: Mapping[str, pa.Schema], bundles: Iterable[Bundle], before_write: Callable[[], None]
) -> list[str]:
    """Replace the tables' files, and return their names. A table with no rows still gets one, for its schema."""
    remaining = groups(bundles, _BUNDLES_A_GROUP)
    written: list[str] = []
    for part in count():
        taken, contents = _encode(schemas, islice(remaining, _GROUPS_A_FILE))
        if written and not taken:
            break
        for folder, content in contents.items():
            written.append(layout.part(folder, part))
            before_write()
            storage.write(storage.join(run, written[-1]), content)
    before_write()
    ownership.remove(run, [name for folder in schemas for name in ownership.parts(run, folder)[part:]])
    return written


def _encode(schemas: Mapping[str, pa.Schema], row_groups: Iterable[list[Bundle]]) -> tuple[int, dict[str, bytes]]:
    """The number of bundles taken, and one file for each table."""
    files = {folder: io.BytesIO() for folder in schemas}
    taken = 0
    with ExitStack() as opened:
        writers = {
            folder: opened.enter_context(pq.ParquetWriter(files[folder], schema, compression="zstd"))
            for folder, schema in schemas.items()
        }
        for group in row_groups:
            taken += len(group)
            by_table: dict[str, list[Row]] = {}
            for folder, row in chain.from_iterable(group):
                by_table.setdefault(folder, []).append(row)
            for folder, rows in by_table.items():
                writers[folder].write_table(pa.Table.from_pylist(rows, schemas[folder]))
    return taken, {folder: file.getvalue() for folder, file in files.items()}
