"""The nested gold columns: who said what, who is where, and what happens when."""

import ast
import json
from collections.abc import Callable, Iterator
from statistics import fmean
from typing import Any, TypeVar

from mmsi.corpus import cells
from mmsi.corpus.cells import BadCell
from mmsi.corpus.problems import listing, shown
from mmsi.records import Box, Event, Person, Utterance, Word

T = TypeVar("T")
Entry = dict[str, Any]

_FIELDS = frozenset({"speaker", "participant", "start", "end", "text", "words", "box", "score"})
_BOX_ROUNDING = 0.005  # How far past the picture's edge a box may be rounded.


def utterances(value: object) -> tuple[Utterance, ...]:
    return tuple(_each(value, _utterance))


def people(value: object) -> tuple[Person, ...]:
    return tuple(_each(value, _person))


def spans(value: object) -> tuple[Event, ...]:
    return tuple(_each(value, lambda entry: Event(*_span(entry), _field(entry, "text", cells.text))))


def captioned_spans(value: object) -> tuple[Event, ...]:
    return tuple(_each(value, _captioned_span))


def moments(value: object) -> tuple[Event, ...]:
    return tuple(_each(value, _moment))


def _each(value: object, read: Callable[[Entry], T]) -> Iterator[T]:
    if cells.is_blank(value):
        return
    entries = _parsed(value) if isinstance(value, str) else value
    if not isinstance(entries, list):
        raise BadCell(f"{shown(entries)} is not a list. Write [{{...}}, {{...}}].")
    for number, entry in enumerate(entries, start=1):
        try:
            if not isinstance(entry, dict):
                raise BadCell(f"{shown(entry)} is not an object. Write its fields by name, in {{...}}.")
            if not _FIELDS.issuperset(entry):
                entry = {str(key).strip().casefold(): field for key, field in entry.items()}
            yield read(entry)
        except BadCell as error:
            raise BadCell(f"item {number}: {error}") from error


def _parsed(cell: str) -> object:
    try:
        return json.loads(cell)
    except (ValueError, RecursionError) as error:
        try:
            return ast.literal_eval(cell)  # pandas writes a list into CSV as Python prints it.
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            raise BadCell(f"{shown(cell)} is broken JSON ({error}). Write a JSON list, or leave it empty.") from error


def _field(entry: Entry, key: str, read: Callable[[object], T], *, required: bool = False) -> T:
    value = entry.get(key)
    if value is None and required:
        raise BadCell(f"has no {key}. Add it.")
    try:
        return read(value)
    except BadCell as error:
        raise BadCell(f"{key} {error}") from error


def _nullable(entry: Entry, key: str, read: Callable[[object], T]) -> T:
    """Null may be left out, but a misspelt field must not pass for one."""
    if key not in entry and (unknown := entry.keys() - _FIELDS):
        raise BadCell(f"has no {key}, but has {listing(sorted(unknown))}. Add {key}; it may be null.")
    return _field(entry, key, read)


def _span(entry: Entry) -> tuple[float, float]:
    start, end = _field(entry, "start", cells.seconds), _field(entry, "end", cells.seconds)
    if start is None or end is None:
        raise BadCell(f"has no {'start' if start is None else 'end'}. Add it, in seconds in the recording.")
    if end < start:
        raise BadCell(f"end {end:g} is before start {start:g}. Give both in seconds in the recording.")
    return start, end


def _utterance(entry: Entry) -> Utterance:
    start, end = _span(entry)
    speaker = _nullable(entry, "speaker", cells.name)
    if entry.get("words") is None:
        return Utterance(speaker, start, end, _nullable(entry, "text", cells.text) or "")
    text = _field(entry, "text", cells.text)
    timed = _field(entry, "words", lambda value: tuple(_each(value, _timed_word)))
    # Chinese, Japanese and Thai put no space between words, which the turn's own text shows.
    space = "" if len(timed) > 1 and text == "".join(word for _, _, word in timed) else " "
    words = tuple(Word(first, last, space + word, speaker, 1.0) for first, last, word in timed)
    return Utterance(speaker, start, end, text or "".join(word.text for word in words).strip(), words=words)


def _timed_word(entry: Entry) -> tuple[float, float, str]:
    return *_span(entry), _field(entry, "text", cells.text, required=True) or ""


def _captioned_span(entry: Entry) -> Event:
    return Event(*_span(entry), _field(entry, "text", cells.text, required=True) or "")


def _moment(entry: Entry) -> Event:
    """A point in time needs no end, and ratings need no score beside them."""
    ratings = _field(entry, "ratings", _numbers)
    score = (
        fmean(ratings)
        if ratings and entry.get("score") is None
        else _field(entry, "score", cells.number, required=True)
    )
    span = _span({**entry, "end": entry.get("start")} if entry.get("end") is None else entry)
    return Event(*span, _field(entry, "text", cells.text), score, ratings)


def _numbers(value: object) -> tuple[float, ...]:
    if value is not None and not isinstance(value, list | tuple):
        raise BadCell(f"{shown(value)} is not a list. Write one number from each rater, as in [4, 3, 4].")
    return tuple(map(cells.number, value or ()))


def _person(entry: Entry) -> Person:
    return Person(_nullable(entry, "participant", cells.name), _field(entry, "box", _box, required=True))


def _box(value: Any) -> Box:
    form = "Write [xmin, ymin, xmax, ymax] as fractions of the picture, from 0 to 1"
    try:
        if not isinstance(value, list | tuple) or len(value) != 4:
            raise TypeError
        edges = [float(edge) for edge in value]
    except (TypeError, ValueError, OverflowError) as error:
        raise BadCell(f"{shown(value)} is not four numbers. {form}.") from error
    if not all(-_BOX_ROUNDING <= edge <= 1 + _BOX_ROUNDING for edge in edges):
        raise BadCell(f"{shown(value)} lies outside the picture. {form}, not as pixels.")
    left, top, right, bottom = (min(max(edge, 0.0), 1.0) for edge in edges)
    if right <= left or bottom <= top:
        raise BadCell(f"{shown(value)} has no area. {form}, not as a corner and a size.")
    return left, top, right, bottom
