"""A cell's value as a name, a time or a path. Each reader gives None for an empty cell."""

import ast
import datetime
import json
import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, TypeVar

from mmsi.corpus.limits import MAX_TIME_SECONDS
from mmsi.corpus.problems import shown

T = TypeVar("T")

# What R, Python and databases write for an empty cell. A spreadsheet's #N/A is a failed look-up, not one of them.
_BLANKS = frozenset({"", "NA", "NULL", "null", "None", "\\N"})
_INVISIBLE = "\u200b\u200e\u200f\u202a\u202c\u2060\ufeff"
_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTROL = re.compile(r"[\x00-\x1f]")
_UNIT = re.compile(r"\s*(s|secs?|seconds?)$", re.IGNORECASE)
_DECIMAL = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}([ ,.'\u2019])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_CLOCK = re.compile(r"(?:(\d{1,9}):(?=[0-5]?\d:))?(\d{1,9}):([0-5]\d(?:[.,]\d+)?)")


class BadCell(Exception):
    """The message continues a sentence that starts with the column's name, and gives the remedy."""


def field(entry: Mapping[str, Any], key: str, read: Callable[[Any], T]) -> T:
    """One value of a row or an object. A `BadCell` gets the key in front of its message."""
    try:
        return read(entry.get(key))
    except BadCell as error:
        raise BadCell(f"{key} {error}") from error


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return value.strip() in _BLANKS
    return value is None or (isinstance(value, float) and math.isnan(value))


def text(value: object) -> str | None:
    """Any value as text. A whole number has no fraction, whatever type its column was stored in."""
    if isinstance(value, str):
        if value.isascii():
            return value.strip() or None
        if _SURROGATE.search(value):
            raise BadCell(f"{shown(value)} holds half a Unicode character. Type it again.")
        return unicodedata.normalize("NFC", value).replace("\xa0", " ").strip().strip(_INVISIBLE).strip() or None
    if is_blank(value):
        return None
    if isinstance(value, bytes):
        return text(value.decode("utf-8", "surrogateescape"))
    if isinstance(value, float | Decimal) and math.isfinite(value) and value == int(value):
        return str(int(value))
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def name(value: object) -> str | None:
    if isinstance(value, str):
        return (value.strip() or None) if value.isascii() else text(value)
    if isinstance(value, bool | list | dict):
        raise BadCell(f"{shown(value)} is not a name. Give one name, as text.")
    if isinstance(value, float) and abs(value) > 2**53:
        raise BadCell(f"{value} has lost digits by being stored as a number. Store the column as text.")
    return text(value)


def path(value: object) -> str | None:
    """With forward slashes, and without Unicode normalisation: to a store, NFC and NFD names are different files."""
    typed = name(value)
    if typed is None or typed in _BLANKS:
        return None
    if isinstance(value, str):
        typed = value.strip().strip(_INVISIBLE)
    if _CONTROL.search(typed):
        raise BadCell(f"{shown(typed)} holds a control character, which is how JSON reads \\t or \\n. Use / in paths.")
    # Windows' "Copy as path" adds the quotes.
    return typed.strip('"').replace("\\", "/")


def items(value: object) -> Sequence[Any]:
    """A list, which a CSV file holds as JSON text. Empty for an empty cell."""
    found = [] if is_blank(value) else _parsed(value) if isinstance(value, str) else value
    if not isinstance(found, list | tuple):
        raise BadCell(f"{shown(found)} is not a list. Write it as JSON, in [...].")
    return found


def _parsed(cell: str) -> object:
    try:
        return json.loads(cell)
    except (ValueError, RecursionError) as error:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(found := ast.literal_eval(cell), list):  # pandas writes a list into CSV as Python prints it.
                return found
        raise BadCell(f"{shown(cell)} is broken JSON ({error}). Write a JSON list, or leave it empty.") from error


def number(value: Any) -> float:
    """Unlike the other readers, it refuses an empty cell."""
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and math.isfinite(found := float(value)):
            return found
    raise BadCell(f"{shown(value)} is not a number. Write it as 3 or 2.5.")


def seconds(value: object) -> float | None:
    if (isinstance(value, float) or type(value) is int) and 0 <= value <= MAX_TIME_SECONDS:
        return float(value)
    if value is None or (isinstance(value, str) and is_blank(value)):
        return None
    found = _seconds(value)
    if found < 0:
        raise BadCell(f"{shown(value)} is negative. Give seconds from the start of the recording.")
    if not found <= MAX_TIME_SECONDS:
        raise BadCell(f"{shown(value)} is not a time within a recording. Give seconds from its start.")
    return float(found)


def _seconds(value: object) -> float:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, str | Decimal | datetime.time):
        typed = _UNIT.sub("", unicodedata.normalize("NFKC", str(value)).strip().replace("\u2212", "-"))
        # `1,234` is read as a fraction here. `DecimalMarks` refuses it where the table leaves that in doubt.
        if _DECIMAL.fullmatch(typed):
            return float(typed.replace(",", "."))
        if grouped := _GROUPED.fullmatch(typed):
            return float(typed.replace(grouped[1], "").replace(",", "."))
        if clock := _CLOCK.fullmatch(typed):
            return float(int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + Decimal(clock[3].replace(",", ".")))
    raise BadCell(f"{shown(value)} is not a time. Write seconds (83.5) or minutes and seconds (1:23.5).")
