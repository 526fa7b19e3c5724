"""Rows of JSON Lines, CSV, TSV and Parquet files, as programs write them and as people save or type them."""

import csv
import json
import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from mmsi import storage
from mmsi.corpus.limits import MAX_ROW_CHARACTERS
from mmsi.corpus.lines import Unreadable, read_lines
from mmsi.corpus.problems import Problems, listing, shown

Row = dict[str, Any]

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
SUFFIXES = (*JSON_SUFFIXES, ".csv", ".tsv", ".txt", ".parquet")
_DELIMITERS = ",;\t|"
_LINES_SEARCHED_FOR_HEADER = 50
_PARQUET_BATCH_ROWS = 1024


def suffix(location: str) -> str:
    return posixpath.splitext(storage.redact(location))[1].lower()


class Table:
    """One pass over a table: each row, with the number that an editor or a spreadsheet shows for it.

    Column names come in snake case. The `expected` ones tell a header from a title above it. Cells of a CSV file are
    text, and empty ones are left out. What cannot be read goes to `problems`.
    """

    def __init__(
        self,
        location: str,
        expected: Collection[str],
        problems: Problems,
        adapt: Callable[[int, Row], Row] = lambda _, row: row,
    ) -> None:
        self.location = location
        self.columns: dict[str, None] = {}  # Those seen so far, in order.
        self.delimiter: str | None = None
        self.notices: list[str] = []
        self.intact = True  # Whether every row so far could be read.
        self._expected = {name.replace("_", ""): name for name in expected}
        self._problems, self._adapt = problems, adapt
        self.headings: dict[str, str] = {}  # As written, by name.
        self._names = lru_cache(maxsize=256)(self._name_columns)

    def __iter__(self) -> Iterator[tuple[int, Row]]:
        with storage.reaching(self.location):
            storage.filesystem(self.location)  # Its protocol may be unknown, or its library missing.
        try:
            if suffix(self.location) == ".parquet":
                rows = self._parquet_rows()
            elif suffix(self.location) in JSON_SUFFIXES:
                rows = self._json_rows(read_lines(self.location, self._note_encoding))
            else:
                rows = self._csv_rows(read_lines(self.location, self._note_encoding))
            yield from ((number, self._adapt(number, row)) for number, row in rows)
        except Unreadable as error:
            self._unreadable(error.row, str(error))
        except FileNotFoundError:
            self._unreadable(None, "there is no such file. Check the path.")
        except Exception as error:
            if not isinstance(error, OSError) and not storage.is_transient(error):
                raise
            self._unreadable(None, f"the file cannot be read ({error}). Check the path and your access to it.")

    def report(self, row: int | None, kind: str, message: str) -> None:
        self._problems.add(self.location, row, kind, message)

    def doubt(self, row: int | None, kind: str, message: str) -> None:
        self._problems.doubt(self.location, row, kind, message)

    def _unreadable(self, row: int | None, message: str) -> None:
        self.intact = False
        self.report(row, "unreadable", message)

    def _note_encoding(self, line: int) -> None:
        if not self.notices:
            self.notices.append(
                f"{storage.redact(self.location)} is not UTF-8 (line {line}) and was read as Windows-1252. "
                "If accents look wrong, save it as UTF-8."
            )

    def name(self, heading: str) -> str:
        plain = unicodedata.normalize("NFKC", heading).casefold()
        without_unit = re.sub(r"[(\[]\s*(s|secs?|seconds)\s*[)\]]", "", plain)
        return self._expected.get(re.sub(r"[\W_]", "", without_unit)) or re.sub(r"[\s-]+", "_", plain.strip())

    def _name_columns(self, headings: tuple[str, ...]) -> tuple[str, ...]:
        names = tuple(self.name(heading) for heading in headings)
        self.columns.update(dict.fromkeys(filter(None, names)))
        self.headings |= zip(names, headings, strict=True)
        _refuse_repeats(filter(None, names))
        return names

    def _header(self, row: int | None, headings: Iterable[str]) -> tuple[str, ...]:
        try:
            return self._names(tuple(headings))
        except ValueError as error:
            raise Unreadable(row, str(error)) from error

    def _json_rows(self, lines: Iterator[str]) -> Iterator[tuple[int, Row]]:
        decode = json.JSONDecoder(object_pairs_hook=without_repeats, strict=False).decode
        for number, line in enumerate(lines, start=1):
            # A JSON array with one object a line differs by its brackets and commas alone.
            line = line.strip().removesuffix(",")
            if line in ("", "[", "]") or line.startswith(("#", "//", "```")):
                continue
            if line in ("{", "[{"):
                raise Unreadable(number, "an object runs over several lines. Write one a line, as `jq -c` does.")
            try:
                value = decode(line)
                if not isinstance(value, dict):
                    raise ValueError(f'{shown(value)} is not a JSON object. Write one {{"name": value}} a line.')
                row = dict(zip(self._names(tuple(value)), value.values(), strict=True))
            except json.JSONDecodeError as error:
                near = shown(line[max(error.pos - 20, 0) : error.pos + 20])
                advice = "Write one object a line, with straight double quotes and with / in paths."
                self._unreadable(number, f"broken JSON at column {error.pos + 1}, near {near} ({error.msg}). {advice}")
            except ValueError as error:
                self._unreadable(number, str(error))
            except RecursionError:
                self._unreadable(number, "the JSON is nested too deeply. Write one flat object a line.")
            else:
                yield number, row

    def _csv_rows(self, lines: Iterator[str]) -> Iterator[tuple[int, Row]]:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
        head = list(islice(lines, _LINES_SEARCHED_FOR_HEADER))
        if not any(line.strip() for line in head):
            return
        above, self.delimiter = self._find_header(head)
        typed: list[str] = []  # The lines of the record being read.

        def noted() -> Iterator[str]:
            for line in chain(head[above:], lines):
                typed.append(line)
                yield line

        records = csv.reader(noted(), delimiter=self.delimiter, skipinitialspace=True, strict=True)
        number = above
        try:
            headings = [cell.strip() for cell in next(records)]
            number += 1
            names = self._header(number, headings)
            width = max((place for place, name in enumerate(names, start=1) if name), default=0)
            typed.clear()
            for number, record in enumerate(records, start=above + 2):
                cells, own_lines = [cell.strip() for cell in record], typed.copy()
                typed.clear()
                if cells == headings or _is_comment(cells):
                    continue
                if doubt := _commented_out(own_lines) or _swallowed(own_lines, record, self.delimiter, width):
                    self.doubt(number, "row", doubt)
                    if self._problems.strict:
                        self.intact = False
                        continue
                if any(cells[width:]):
                    advice = f'Put "double quotes" round a value that holds {self.delimiter!r}, or name the column.'
                    self._unreadable(number, f"the row has {len(cells)} cells but the header names {width}. {advice}")
                elif row := {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}:
                    yield number, row
        except csv.Error as error:
            advice = 'Close each quoted cell just before the next separator, and write a quote inside it as "".'
            raise Unreadable(number + 1, f"broken CSV ({error}). {advice}") from error

    def _find_header(self, head: list[str]) -> tuple[int, str]:
        """The line and the delimiter that give the most expected names or, failing that, the first full line."""

        def rank(choice: tuple[int, str]) -> tuple[int, bool, int, int]:
            line, delimiter = choice
            record = next(csv.reader([head[line][:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            names = {self.name(cell) for cell in record if cell.strip()}
            return len(names.intersection(self._expected.values())), len(names) > 1, -line, len(names)

        return max(((line, mark) for line in range(len(head)) if head[line].strip() for mark in _DELIMITERS), key=rank)

    def _parquet_rows(self) -> Iterator[tuple[int, Row]]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        number = 0
        for part in _parquet_parts(self.location):
            with storage.open_file(part) as file:
                try:
                    parquet = pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)
                    stored = [name for name in parquet.schema_arrow.names if not name.startswith("__index_level_")]
                    names = self._header(None, stored)
                    for batch in parquet.iter_batches(_PARQUET_BATCH_ROWS, columns=stored, use_threads=False):
                        for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                            number += 1
                            if row := {name: cell for name, cell in zip(names, cells, strict=True) if cell is not None}:
                                yield number, row
                except pa.ArrowException as error:
                    raise Unreadable(None, f"the file is not valid Parquet ({error}). Write it again.") from error


def _parquet_parts(location: str) -> list[str]:
    """Spark and Ray write a table as a folder of files."""
    if not storage.is_folder(location):
        return [location]
    names = (name for name in storage.files_under(location) if suffix(name) == ".parquet")
    return [storage.join(location, name) for name in names if not posixpath.basename(name).startswith((".", "_"))]


def _is_comment(cells: list[str]) -> bool:
    return bool(cells) and cells[0].startswith(("#", "```")) and not any(cells[1:])


def _commented_out(lines: list[str]) -> str | None:
    if not lines[0].lstrip().startswith(("#", "// ")):
        return None
    return (
        f"the row {shown(lines[0].strip())} could be a comment, or start with a name. "
        'Delete a comment; put "double quotes" round a name, or move its column.'
    )


def _swallowed(lines: list[str], cells: list[str], delimiter: str, width: int) -> str | None:
    """A stray quote opens a cell, and the next one closes it, rows later. A cell of prose or JSON has no such lines."""
    if len(lines) == 1 or all(cell.lstrip().startswith(("[", "{")) for cell in cells if "\n" in cell):
        return None
    first, *later = ([cell.strip() for cell in line.split(delimiter)] for line in lines)
    for line, parts in zip(lines[1:], later, strict=True):
        is_prose = line.count(f"{delimiter} ") > lines[0].count(f"{delimiter} ")
        agrees = any(one == other and one.strip('"') for one, other in zip(first, parts, strict=False))
        has_ditto = '"' in first and '"' in parts
        if len(parts) > 1 and (agrees or has_ditto or (len(parts) >= max(width, len(first)) and not is_prose)):
            return (
                f"a quote opens a cell that swallows the line {shown(line.strip())}. "
                'Write values out in place of ditto marks, and a quote inside a cell as "", with quotes round the cell.'
            )
    return None


def without_repeats(pairs: list[tuple[str, Any]]) -> Row:
    """A JSON decoder's `object_pairs_hook`. By default it would keep only the last of two equal keys."""
    if len(fields := dict(pairs)) < len(pairs):
        _refuse_repeats(name for name, _ in pairs)
    return fields


def _refuse_repeats(names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{listing(repeated)} is given more than once. Keep one.")
