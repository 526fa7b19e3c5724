"""The nested gold columns: who said what, who is where, who looks at whom, and what happens when."""

from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import Any, TypeVar

from mmsi.corpus import cells
from mmsi.corpus.cells import BadCell, field
from mmsi.corpus.problems import listing, shown
from mmsi.records import Box, Event, Look, Person, Utterance, Word

T = TypeVar("T")
Entry = dict[str, Any]

_FIELDS = frozenset({"speaker", "participant", "target", "start", "end", "text", "words", "box", "score"})
_BOX_ROUNDING = 0.005  # How far past the picture's edge a box may be rounded.


def _each(read: Callable[[Entry], T], value: object) -> tuple[T, ...]:
    found = []
    for number, entry in enumerate(cells.items(value), start=1):
        try:
            if not isinstance(entry, dict):
                raise BadCell(f"{shown(entry)} is not an object. Write its fields by name, in {{...}}.")
            if not _FIELDS.issuperset(entry):
                entry = {str(key).strip().casefold(): item for key, item in entry.items()}
            found.append(read(entry))
        except BadCell as error:
            raise BadCell(f"item {number}: {error}") from error
    return tuple(found)


def _required(entry: Entry, key: str, read: Callable[[object], T]) -> T:
    if entry.get(key) is None:
        raise BadCell(f"has no {key}. Add it.")
    return field(entry, key, read)


def _nullable(entry: Entry, key: str, read: Callable[[object], T]) -> T:
    """A null field may be left out, unless an unknown field suggests that it is misspelt."""
    if key not in entry and (unknown := entry.keys() - _FIELDS):
        raise BadCell(f"has no {key}, but has {listing(sorted(unknown))}. Add {key}; it may be null.")
    return field(entry, key, read)


def _span(entry: Entry) -> tuple[float, float]:
    start, end = field(entry, "start", cells.seconds), field(entry, "end", cells.seconds)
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
    text = field(entry, "text", cells.text)
    timed = field(entry, "words", partial(_each, _timed_text))
    # Chinese, Japanese and Thai put no space between words, which the turn's own text shows.
    space = "" if len(timed) > 1 and text == "".join(word for _, _, word in timed) else " "
    words = tuple(Word(first, last, space + word, speaker, 1.0) for first, last, word in timed)
    return Utterance(speaker, start, end, text or "".join(word.text for word in words).strip(), words=words)


def _timed_text(entry: Entry) -> tuple[float, float, str]:
    return *_span(entry), _required(entry, "text", cells.text) or ""


def _moment(entry: Entry) -> Event:
    """A point in time needs no end, and ratings need no score beside them."""
    ratings = field(entry, "ratings", _numbers)
    score = fmean(ratings) if ratings and entry.get("score") is None else _required(entry, "score", cells.number)
    span = _span({**entry, "end": entry.get("start")} if entry.get("end") is None else entry)
    return Event(*span, field(entry, "text", cells.text), score, ratings)


def _numbers(value: object) -> tuple[float, ...]:
    if value is not None and not isinstance(value, list | tuple):
        raise BadCell(f"{shown(value)} is not a list. Write one number from each rater, as in [4, 3, 4].")
    return tuple(map(cells.number, value or ()))


def _person(entry: Entry) -> Person:
    return Person(_nullable(entry, "participant", cells.name), _required(entry, "box", _box))


def _look(entry: Entry) -> Look:
    who, target = (field(entry, key, cells.name) for key in ("participant", "target"))
    if who is None or target is None:
        raise BadCell(f"has no {'participant' if who is None else 'target'}. Name who looks, and at whom.")
    if who == target:
        raise BadCell(f"{shown(who)} looks at themselves. Name another target, or leave the look out.")
    return Look(who, target, *_span(entry))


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


utterances = partial(_each, _utterance)
people = partial(_each, _person)
looks = partial(_each, _look)
spans = partial(_each, lambda entry: Event(*_span(entry), field(entry, "text", cells.text)))
captioned_spans = partial(_each, lambda entry: Event(*_timed_text(entry)))
moments = partial(_each, _moment)
