"""A stream of rows as one of a run's tables."""

import io
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mmsi import storage
from mmsi.grouping import groups
from mmsi.run import record

_ROWS_A_GROUP = 2_000
_GROUPS_A_FILE = 10


def publish(
    run: str, folder: str, schema: pa.Schema, rows: Iterable[Mapping[str, Any]], before_write: Callable[[], None]
) -> list[str]:
    """Replace the table's files, and return their names. With no rows it still gets one, for its schema."""
    remaining = groups(rows, _ROWS_A_GROUP)
    written: list[str] = []
    while True:
        file, count = io.BytesIO(), 0
        with pq.ParquetWriter(file, schema, compression="zstd") as writer:
            for group in islice(remaining, _GROUPS_A_FILE):
                writer.write_table(pa.Table.from_pylist(group, schema))
                count += 1
        if written and not count:
            break
        written.append(f"{folder}/part-{len(written):05d}.parquet")
        before_write()
        storage.write(storage.join(run, written[-1]), file.getvalue())
    for stale in set(record.own_files(run, folder)) - set(written):
        before_write()
        storage.remove(storage.join(run, stale))
    return written
