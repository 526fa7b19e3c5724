"""Reading a column that goes by another heading: as `columns.yaml` says, or where its name leaves no doubt."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache

import yaml

from mmsi import storage
from mmsi.corpus import cells, files
from mmsi.corpus.problems import Problems, did_you_mean, listing, shown
from mmsi.corpus.tables import Row, Table, suffix

DECLARATIONS = "columns.yaml"
EXTRA = "extra"
_SOUND = ".aac .ac3 .aif .aiff .amr .caf .flac .m4a .m4b .mka .mp2 .mp3 .oga .ogg .opus .wav .weba .wma"
_VIDEO = ".3g2 .3gp .asf .avi .dv .f4v .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .vob .webm .wmv"
MEDIA_SUFFIXES = frozenset(f"{_VIDEO} {_SOUND}".split())
_PHOTO = ".avif .bmp .gif .heic .heif .jpeg .jpg .png .tif .tiff .webp"
FILE_SUFFIXES = {"video": MEDIA_SUFFIXES, "voice": MEDIA_SUFFIXES, "image": frozenset(_PHOTO.split())}

SECONDS, MILLISECONDS = {"s", "sec", "secs", "second", "seconds"}, {"ms", "msec", "millis", "milliseconds"}
_ABOUT_TIME = {"time", "timestamp", "stamp", "ts", "t", "at", "in", "of", "clip", "segment", "seg", "sample", *SECONDS}
_ABOUT_FILES = {"reference", "ref", "sample", "file", "filename", "name", "path", "url", "uri", "clip"}
_NAMES = {
    "start": {"start", "begin", "beginning", "onset"},
    "end": {"end", "stop", "finish"},
    "video": {"video", "audio", "media", "recording"},
    "voice": {"voice", "audio", "speech", "wav"},
    "image": {"image", "img", "photo", "picture", "pic", "face", "portrait", "headshot"},
}
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_RUN_TOGETHER = re.compile(r"(?<=[a-z]{3})(?=(?:time|timestamp|path|file)\b)")
_WORD = re.compile(r"[^\W\d_]+|\d+")


@dataclass(frozen=True, slots=True)
class _Meaning:
    column: str
    in_milliseconds: bool = False
    is_duration: bool = False


_TIMES = {
    "start_ms": _Meaning("start", True),
    "end_ms": _Meaning("end", True),
    "duration": _Meaning("end", is_duration=True),
    "duration_ms": _Meaning("end", True, True),
}


@lru_cache(maxsize=1024)
def words_of(written: str) -> frozenset[str]:
    return frozenset(_WORD.findall(_RUN_TOGETHER.sub(" ", _CAMEL_CASE.sub(" ", written).casefold())))


def is_time(value: object) -> bool:
    try:
        return cells.seconds(value) is not None
    except cells.BadCell:
        return False


def is_file_for(column: str, value: object) -> bool:
    return isinstance(value, str) and suffix(value.strip().strip('"')) in FILE_SUFFIXES[column]


class Headings:
    """Gives a table's rows with each known column under its own name. Times come in seconds."""

    def __init__(self, location: str, known: Collection[str], problems: Problems) -> None:
        self.table = Table(location, known, problems, self._read)
        self.read_as: dict[str, str] = {}  # In words, by heading.
        self.doubted: set[str] = set()
        self._known, self._problems = known, problems
        self._declarations = storage.join(files.parent(location), DECLARATIONS)
        self.declared = {self.table.name(heading): value for heading, value in self._load().items()}
        self._guessed: dict[str, tuple[str, int]] = {}  # By heading: its column, and the first row.
        self._beside: set[str] = set()  # Headings that some row has as well as the column that they could be.
        self._misfits: dict[str, tuple[str, int, object]] = {}  # The first value that is none of that column's.
        self._meanings = lru_cache(maxsize=256)(self._find_meanings)

    def words(self, heading: str) -> frozenset[str]:
        return words_of(self.table.headings.get(heading, heading))

    def doubt(self, row: int | None, heading: str, column: str, why: str = "") -> None:
        if heading in self.doubted:
            return
        self.doubted.add(heading)
        written = self.table.headings.get(heading, heading)
        what, remedy = repr(column), f"Rename it {column!r}, or say"
        if column == "duration":
            what, remedy = "the clip's length, in place of 'end'", "Say"
        if column + "_ms" in _TIMES and self.words(heading) & MILLISECONDS:
            column, remedy = f"{column}_ms", "Say"
        self.table.doubt(
            row,
            "column",
            f"column {shown(written)} would not be read, but could be {what}{why}. {remedy} what it is in a file "
            f"{DECLARATIONS} beside the table: `{written}: {column}`, or `{written}: {EXTRA}` if it is your own.",
        )

    def doubt_times(self, row: int, why: str) -> None:
        for heading, (column, _) in self._guessed.items():
            if column in ("start", "end"):
                self.doubt(row, heading, column, why)

    def finish(self) -> list[str]:
        """After the last row. Returns notices."""
        for heading, (column, row) in self._guessed.items():
            if heading in self._beside:
                self.doubt(row, heading, column, ", which this row lacks or has under another heading too")
        for heading, (column, row, cell) in self._misfits.items():
            # By itself, `stop` or `face` may be anything.
            if heading in self._guessed or (column not in FILE_SUFFIXES and len(self.words(heading)) > 1):
                self.doubt(
                    row,
                    heading,
                    column,
                    f", though {shown(cell)} is no {'file' if column in FILE_SUFFIXES else 'time'}",
                )
        written = self.table.headings
        guessed = [f"{shown(written[each])} as {self.read_as[each]}" for each in self._guessed if each in self.read_as]
        return [f"{storage.redact(self.table.location)}: read {', '.join(guessed)}."] if guessed else []

    def check_declared(self, columns: Collection[str]) -> None:
        allowed = [*columns, *_TIMES, EXTRA]
        for heading, value in self.declared.items():
            if value not in allowed:
                advice = f"{did_you_mean(value, allowed)} Use one of {listing(allowed, 30)}."
                self._problems.add(
                    self._declarations, None, "meaning", f"{heading}: {shown(value)} is unknown.{advice}"
                )

    def _load(self) -> Mapping[str, str]:
        with storage.reaching(self._declarations):
            text = storage.read(self._declarations) if storage.exists(self._declarations) else b""
        try:
            pairs = getattr(yaml.compose(text, yaml.BaseLoader), "value", [])
            found = {key.value: value.value.strip().casefold() for key, value in pairs}
            if len(found) == len(pairs):
                return found
            cause = "a heading is given twice"
        except yaml.YAMLError as error:
            cause = " ".join(str(error).split())
        except (AttributeError, TypeError, ValueError):
            cause = "it is not a list of headings"
        advice = "Save it as UTF-8, with one line a column, such as `Clip In: start`."
        self._problems.add(self._declarations, None, "unreadable", f"the file cannot be read ({cause}). {advice}")
        return {}

    def _find_meanings(self, headings: tuple[str, ...]) -> dict[str, _Meaning]:
        found = {}
        for heading in headings:
            if said := self.declared.get(heading):
                own = f"own_{heading}" if heading in self._known else heading
                meaning = _Meaning(own) if said == EXTRA else _TIMES.get(said) or _Meaning(said)
                if meaning != _Meaning(heading) and (said == EXTRA or meaning.column in self._known):
                    found[heading] = meaning
            elif heading not in self._known and (named := self._by_name(heading, headings)):
                found[heading] = named
        return dict(sorted(found.items(), key=lambda item: (item[1].is_duration, item[0] not in self.declared)))

    def _by_name(self, heading: str, beside: Collection[str]) -> _Meaning | None:
        words = self.words(heading)
        # By itself, `offset` may as well be where a clip starts.
        if "offset" in words and any("onset" in self.words(other) for other in beside):
            words = words - {"offset"} | {"end"}
        for column in filter(self._known.__contains__, _NAMES):
            rest = words - (_ABOUT_FILES if column in FILE_SUFFIXES else _ABOUT_TIME | MILLISECONDS)
            if len(rest) == 1 and rest <= _NAMES[column]:
                return _Meaning(column, bool(words & MILLISECONDS))
        return None

    def _read(self, number: int, row: Row) -> Row:
        if not (meanings := self._meanings(tuple(row))):
            return row
        read = {name: cell for name, cell in row.items() if not (name in meanings and name in self.declared)}
        for heading, meaning in meanings.items():
            cell, column = row[heading], meaning.column
            taken = not cells.is_blank(read.get(column))
            if cells.is_blank(cell):
                continue
            if heading in self.declared:
                if taken:
                    twice = f"both {shown(heading)} and another column give {column}. Keep one."
                    self.table.report(number, "twice", twice)
            elif taken:
                if cells.is_blank(row.get(column)):  # Another heading gave it.
                    self._guessed.setdefault(heading, (column, number))
                self._beside.add(heading)
                continue
            elif not _fits(cell, meaning):
                self._misfits.setdefault(heading, (column, number, cell))
                continue
            elif not self._problems.strict:
                continue
            else:
                self._guessed.setdefault(heading, (column, number))
                del read[heading]
            try:
                read[column] = _converted(cell, meaning, read.get("start"))
            except cells.BadCell as error:
                self.table.report(number, column, f"{heading} {error}")
            self.table.columns[column] = None
            as_what = "a duration, for end" if meaning.is_duration else column
            self.read_as[heading] = as_what + ", in milliseconds" * meaning.in_milliseconds
        return read


def _fits(cell: object, meaning: _Meaning) -> bool:
    if meaning.column in FILE_SUFFIXES:
        return is_file_for(meaning.column, cell)
    return str(cell)[:1].isdigit() if meaning.in_milliseconds else is_time(cell)


def _converted(cell: object, meaning: _Meaning, start: object) -> object:
    if meaning.in_milliseconds:
        if isinstance(cell, str) and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell):
            raise cells.BadCell(f"{shown(cell)} could have a decimal mark or a thousands separator. Write it as 1500.")
        cell = cells.number(cell) / 1000
    if meaning.is_duration:
        return round((cells.seconds(cell) or 0.0) + ((cells.seconds(start) or 0.0) if is_time(start) else 0.0), 6)
    return cell
