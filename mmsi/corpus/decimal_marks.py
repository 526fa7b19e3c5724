"""`1,234` may mean 1.234 or 1234. The table's other times decide, or it is refused."""

import re

from mmsi.corpus.problems import LISTED
from mmsi.corpus.tables import Table

_AMBIGUOUS = re.compile(r"\s*\+?[1-9]\d{0,2}([.,])\d{3}(?![\d.,])")
_FRACTION = re.compile(r"([.,])\d+[^\d.,]*$")


class DecimalMarks:
    def __init__(self) -> None:
        self._certain: set[str] = set()
        self._ambiguous: dict[str, list[tuple[int, str, str]]] = {".": [], ",": []}

    def add(self, row: int, column: str, value: object) -> None:
        if not isinstance(value, str):
            return
        if ambiguous := _AMBIGUOUS.match(value):
            if len(self._ambiguous[ambiguous[1]]) < LISTED:
                self._ambiguous[ambiguous[1]].append((row, column, value))
        elif ":" not in value and (fraction := _FRACTION.search(value)):
            self._certain.add(fraction[1])

    def report(self, table: Table) -> None:
        # Spreadsheets separate cells with semicolons where the comma is the decimal mark.
        decimal = self._certain or ({".", ","} if table.delimiter == ";" else {"."})
        if len(decimal) == 2 and all(self._ambiguous.values()):
            decimal = set()
        for mark, cells in self._ambiguous.items():
            if mark in decimal and (mark == "." or "." not in self._certain):
                continue
            for row, column, value in cells:
                whole, fraction = value.replace(mark, ""), value.replace(mark, ".")
                table.report(
                    row,
                    "decimal mark",
                    f"{column} {value!r} could mean {whole} or {fraction} seconds. "
                    "Use one decimal mark throughout and no thousands separator.",
                )
