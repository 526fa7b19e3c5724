"""Telling a run's files from a user's own beside them. Only the former are ever removed or replaced."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import count, takewhile
from pathlib import PurePosixPath

from mmsi import storage
from mmsi.run import layout
from mmsi.run.record import Record

_IN_JOURNAL = re.compile(r"[\w-]+-\d{8}-[0-9a-f]{8}\.jsonl\.gz|attempts/\w+/[\w-]+\.json|requests\.json")
_PART = re.compile(r"([a-z][a-z0-9_]*)/part-\d{5,}\.parquet")


def journal_files(run: str, prefix: str = "") -> list[str]:
    names = filter(_IN_JOURNAL.fullmatch, storage.files_under(storage.join(run, layout.JOURNAL)))
    return [f"{layout.JOURNAL}/{name}" for name in names if name.startswith(prefix)]


def has_results(run: str, record: Record) -> bool:
    return any(record.run_id in name for name in journal_files(run))


def parts(run: str, table: str) -> list[str]:
    """A table's files as a run numbers them: from zero, without a gap."""
    present = {f"{table}/{name}" for name in storage.names_in(storage.join(run, table))}
    return list(takewhile(present.__contains__, (layout.part(table, number) for number in count())))


def names_taken(run: str, record: Record) -> list[str]:
    """The files in `run` with a name that this record's kind of run gives to its own."""
    files = [name for name in layout.FILES[record.kind] if storage.exists(storage.join(run, name))]
    return [*files, *(name for table in record.tables for name in parts(run, table))]


def published_files(run: str, record: Record) -> list[str]:
    """Those that the record lists. An unfinished job has no list, but it started only where its names were free."""
    if not record.is_published:
        return names_taken(run, record) if record.files or journal_files(run) else []
    # A record may come from anywhere, so its list is held to the names that we give.
    return [
        name
        for name in record.all_files
        if name in layout.FILES[record.kind] or ((match := _PART.fullmatch(name)) and match[1] in record.tables)
    ]


def foreign_tables(run: str, tables: Iterable[str]) -> list[str]:
    return [
        f"{table}/{name}"
        for table in tables
        for name in storage.names_in(storage.join(run, table))
        if name.endswith(".parquet")
    ]


def remove(run: str, names: Sequence[str]) -> None:
    """Last first, so that a crash leaves no gap in a table. Folders that end up empty go too."""
    for name in reversed(names):
        storage.remove(storage.join(run, name))
    if storage.is_local(run):
        for folder in sorted({each for name in names for each in PurePosixPath(name).parents[:-1]}, reverse=True):
            with suppress(OSError):
                os.rmdir(os.path.join(run, folder))
