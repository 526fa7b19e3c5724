"""Unknown columns that could be an absent one, by their names or their values."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from mmsi.corpus import cells, gold
from mmsi.corpus.headings import MILLISECONDS, SECONDS, Headings, is_file_for
from mmsi.corpus.problems import closest, shown
from mmsi.corpus.tables import Row
from mmsi.records import Participant

_HINTS = {
    "duration": {"duration", "dur", "length", "len"},
    "end": {"end", "ends", "ending", "stop", "finish", "to", "until", "till", "out", "outpoint", "tmax", "xmax"},
    "start": {"start", "starts", "begin", "begins", "beginning", "onset", "offset", "from", "in", "inpoint", "tmin"},
}
_TIME_WORDS = {"time", "times", "timestamp", "timestamps", "timecode", "span", "t", "ts", *SECONDS, *MILLISECONDS}
_NUMBER = r"\d[\d.,:;]*\s*(?:[hms]\w{0,6}\s*\d*[\d.]*){0,3}"
_TIME = re.compile(_NUMBER, re.IGNORECASE)
_SPAN = re.compile(rf"[\[(]?\s*({_NUMBER})\s*(?:[-\u2013]+>?|to|[,;]\s|\s)\s*({_NUMBER})[\])]?", re.IGNORECASE)
_GOLD: dict[str, Callable[[object], object]] = {"utterances": gold.utterances, "people": gold.people}
_MOST_VIDEOS = 10_000


@dataclass(slots=True)
class _Suspect:
    column: str
    row: int
    why: str
    likely: bool  # If not, nothing but its values' order speaks for it.
    rows: int = 0


@dataclass(slots=True)
class UnreadColumns:
    """Shown each row of a table. A column is suspect if most rows that have it, and lack the other, fit."""

    headings: Headings
    known: Collection[str]
    _suspects: dict[tuple[str, str], _Suspect] = field(default_factory=dict)
    _innocent: set[tuple[str, str]] = field(default_factory=set)
    _misfits: Counter[tuple[str, str]] = field(default_factory=Counter)
    _whole: set[tuple[object, ...]] = field(default_factory=set)
    _repeats: bool = False  # Two samples would ask the same of one whole recording.

    def add_sample(self, number: int, row: Row, values: Row, people: Collection[Participant]) -> None:
        if "query" in values and "events" not in values:
            self.headings.doubt_times(number, ", or the gold answer, which belongs in `events`")
        if not (unknown := self._unknown(row)):
            return
        participants = {who.name for who in people}
        if "video" in values:
            self._times(number, unknown, values)
        for heading, cell in unknown.items():
            if participants and "speaker" not in self.headings.words(heading):
                if "answer" in values or "means" in values:
                    self._innocent.add((heading, "answer"))
                fits = isinstance(cell, str) and cell.strip() in participants
                self._note(heading, "answer", fits, number, "it names participants")
            fits = "video" not in values and is_file_for("video", cell)
            self._note(heading, "video", fits, number, "it names recordings", likely=False)
            for column in _GOLD:
                self._note(
                    heading, column, column not in values and _holds(column, cell), number, "it has their fields"
                )

    def add_reference(self, number: int, row: Row, values: Row) -> None:
        for heading, cell in self._unknown(row).items():
            for column in ("voice", "image"):
                if column not in values:
                    fits = is_file_for(column, cell) or (column in heading and "/" in str(cell))
                    self._note(heading, column, fits, number, f"it names files such as {shown(cell)}")

    def finish(self) -> list[str]:
        """Reports those that are likely, and returns notices of the rest."""
        notices, reported = [], set()
        for (heading, check), suspect in self._suspects.items():
            if (
                (heading, check) in self._innocent
                or heading in reported
                or suspect.rows < 2 * self._misfits[heading, check]
            ):
                continue
            if suspect.likely or self._repeats:
                reported.add(heading)
                self.headings.doubt(suspect.row, heading, suspect.column, f", since {suspect.why}")
            else:
                notices.append(f"Some samples have no {suspect.column}, and {shown(heading)} is not read as that.")
        return notices

    def _unknown(self, row: Row) -> Row:
        declared = self.headings.declared
        return {
            name: cell
            for name, cell in row.items()
            if name not in self.known and name not in declared and not cells.is_blank(cell)
            if name.removeprefix("own_") not in declared and name != "label_confidence"
        }

    def _note(
        self, heading: str, column: str, fits: bool, row: int, why: str, *, check: str = "", likely: bool = True
    ) -> None:
        key = heading, check or column
        if not fits:
            self._misfits[key] += 1
        else:
            suspect = self._suspects.setdefault(key, _Suspect(column, row, why, likely))
            suspect.likely, suspect.rows = suspect.likely or likely, suspect.rows + 1

    def _times(self, number: int, unknown: Row, values: Row) -> None:
        absent = [column for column in ("start", "end") if column not in values]
        texts = {heading: str(cell).strip() for heading, cell in unknown.items() if not isinstance(cell, bool)}
        for heading, text in texts.items():
            hinted = _hinted(self.headings.words(heading))
            if hinted and ("end" if hinted == "duration" else hinted) in absent and _TIME.fullmatch(text):
                self._note(heading, hinted, True, number, "its name and values suggest so", check="name")
            # A column that some row has beside both times is something else.
            named = bool(_TIME_WORDS & self.headings.words(heading))
            if not absent:
                self._innocent.update((heading, check) for check in ("span", "time", "pair"))
            elif len(absent) == 1:
                fits = _ascends(text, str(values["end"])) if "end" in values else bool(_TIME.fullmatch(text))
                likely = named or _is_precise(text) or values.get("start", 0) > 0 or text == "0"
                self._note(heading, absent[0], fits, number, "it holds times", check="time", likely=likely)
            else:
                span = _SPAN.fullmatch(text)
                fits, likely = bool(span and _ascends(span[1], span[2])), named or _is_precise(text)
                why = "it holds spans, each of which needs a start and an end"
                self._note(heading, "start", fits, number, why, check="span", likely=likely)
                fits = bool(_TIME.fullmatch(text)) and (named or ":" in text)
                self._note(heading, "start", fits, number, "it holds times", check="time")
        if len(absent) < 2:
            return
        asked = tuple(values.get(column) for column in ("video", "task", "query", "pronoun"))
        self._repeats |= asked in self._whole
        if len(self._whole) < _MOST_VIDEOS:
            self._whole.add(asked)
        for (first, earlier), (second, later) in pairwise(texts.items()):
            why = f"it and {shown(second)}, which could be 'end', hold rising times"
            likely = _is_precise(earlier + later) or _ascends(earlier, "0", or_equal=True)
            self._note(first, "start", _ascends(earlier, later), number, why, check="pair", likely=likely)


@lru_cache(maxsize=1024)
def _hinted(words: frozenset[str]) -> str | None:
    if words - {"in", "to"} - _TIME_WORDS - {"clip", "point", "mark", "frame", "tc"}:  # As in `age_in_years`.
        words -= {"in", "to"}
    for column, hints in _HINTS.items():
        if words & hints or any(closest(word, [column], 0.8) for word in words if word != "state"):
            return column
    return None


def _is_precise(text: str) -> bool:
    return bool(re.search(r"\d[.,:]\d", text))


def _ascends(earlier: str, later: str, *, or_equal: bool = False) -> bool:
    if not (_TIME.fullmatch(earlier) and _TIME.fullmatch(later)):
        return False
    try:
        first, second = (cells.seconds(text.rstrip(",; ")) or 0.0 for text in (earlier, later))
    except cells.BadCell:  # Timecodes, or other units.
        return not or_equal and "," not in earlier + later and (len(earlier), earlier) < (len(later), later)
    return first <= second if or_equal else first < second


def _holds(column: str, cell: object) -> bool:
    if not isinstance(cell, list) and not (isinstance(cell, str) and cell.startswith("[")):
        return False
    try:
        entries = cells.items(cell)
        return bool(_GOLD[column](entries)) and (column == "people" or "speaker" in entries[0])
    except cells.BadCell:
        return False
