"""Reading a table's known columns, with every bad cell, missing column and misspelt heading reported."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from mmsi import storage
from mmsi.corpus.cells import BadCell
from mmsi.corpus.headings import Headings
from mmsi.corpus.problems import Problems, closest, listing
from mmsi.corpus.tables import Row

Readers = Mapping[str, Callable[[object], Any]]

_AFFIX = re.compile(r"(_?(time|s|sec|secs|seconds|ms|path|file)|_\(.*\))$")
_DITTO = frozenset({'"', '""', "''", '-"-', "\u201c", "\u201d", "\u201e", "\u2033", "\u3003", "ditto", "Ditto"})


class Columns:
    def __init__(self, location: str, readers: Readers, required: Collection[str], problems: Problems) -> None:
        self.headings = Headings(location, readers, problems)
        self.table = self.headings.table
        self._readers = readers
        self._required = list(required)
        self._problems = problems
        self._used: set[str] = set()  # Columns that some row's task reads.
        self._needed: set[str] = set()  # Columns that some row's task requires.

    @property
    def lacking(self) -> bool:
        return any(column not in self.table.columns for column in self._required)

    def require(self, column: str) -> None:
        self._required.append(column)

    def read(
        self, number: int, row: Row, readers: Readers | None = None, required: Collection[str] = ()
    ) -> tuple[Row, bool]:
        """The known columns that hold a good value, and whether the row is valid.

        Where a table has several kinds of row, `readers` and `required` are those of this row's kind.
        """
        readers = readers or self._readers
        self._used.update(readers)
        self._needed.update(required)
        values = {}
        bad = []
        for column, cell in row.items():
            if read := readers.get(column):
                if isinstance(cell, str) and cell in _DITTO:
                    self.table.doubt(number, "ditto", f"{column} is the ditto mark {cell}. Write the value out.")
                try:
                    if (value := read(cell)) is not None:
                        values[column] = value
                except BadCell as error:
                    self.table.report(number, column, f"{column} {error}")
                    bad.append(column)
        for column in (*self._required, *required):
            if column not in values and column not in bad:
                self.table.report(number, f"no {column}", f"{column} is missing. Fill it in.")
                bad.append(column)
        return values, not bad

    def finish(self) -> list[str]:
        """After the last row, report what holds for whole columns. Returns notices."""
        table = self.table
        notices = [*table.notices, *self.headings.finish()]
        settled = {*self._readers, *self.headings.declared, *self.headings.read_as, *self.headings.doubted}
        others = [column for column in table.columns if column not in settled]
        for column in self._readers:
            if column in table.columns or not table.columns:
                continue
            if column in self._required or column in self._needed:
                self._problems.withdraw(table.location, f"no {column}")
                near = closest(column, others) or next((other for other in others if other in column), None)
                remedy = f"Add it, or rename {near!r}." if near else "Add it."
                table.report(None, "column", f"no column {column!r} among {listing(table.columns)}. {remedy}")
            elif self._used and column not in self._used:
                continue
            elif misspelt := next((other for other in others if _is_variant_of(other, column)), None):
                self.headings.doubt(None, misspelt, column)
            elif near := closest(column, others, 0.8):
                notices.append(
                    f"{storage.redact(table.location)} has a column {near!r}, which is not read as {column!r}."
                )
        return notices

    def readings(self) -> dict[str, str]:
        """After the last row: what each column was read as, by its heading as written."""
        unknown = "your own, kept as text" if "task" in self._readers else "your own, not used"
        return {
            heading: self.headings.read_as.get(name) or (name if name in self._used else unknown)
            for name, heading in self.table.headings.items()
            if name
        }


def _is_variant_of(heading: str, column: str) -> bool:
    return _AFFIX.sub("", heading) == column or sorted(heading) == sorted(column)
