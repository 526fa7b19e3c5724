"""The references table: each scene's participants and their files."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from mmsi import storage
from mmsi.corpus import cells, files
from mmsi.corpus.columns import Columns
from mmsi.corpus.limits import MAX_PARTICIPANTS
from mmsi.corpus.problems import Problems, shown
from mmsi.corpus.tables import Row, Table
from mmsi.corpus.unread import UnreadColumns
from mmsi.errors import Refusal
from mmsi.grouping import groups
from mmsi.records import Participant

READERS = {"scene": cells.name, "participant": cells.name, "voice": cells.path, "image": cells.path}
_FILE_COLUMNS = ("voice", "image")
_ABSENT = "does not exist"
_CONCURRENT_CHECKS = 32
_ROWS_CHECKED_TOGETHER = 1024


@dataclass(frozen=True, slots=True)
class References:
    location: str | None = None
    scenes: dict[str, tuple[Participant, ...]] = field(default_factory=dict)  # Empty for a scene listed alone.
    notices: tuple[str, ...] = ()
    intact: bool = True  # If not, a name that is absent may be in a row that could not be read.
    readings: dict[str, str] = field(default_factory=dict)  # What each column was read as.


def read_references(location: str, problems: Problems) -> References:
    columns = Columns(location, READERS, ("scene",), problems)
    table = columns.table
    scenes: dict[str, dict[str, Participant]] = {}
    first_rows: dict[str, int] = {}
    unread = UnreadColumns(columns.headings, READERS)
    for number, values in _rows_with_files(columns, unread, problems):
        if "scene" not in values:
            continue
        first_rows.setdefault(values["scene"], number)
        participants = scenes.setdefault(values["scene"], {})
        if "participant" in values:
            _add_participant(participants, values, table, number)
        elif "voice" in values or "image" in values:
            table.report(number, "no participant", "participant is missing. Say whose voice or image this is.")
    # A table of scenes alone needs no other column, but one with any more must name people.
    if "participant" not in table.columns and len(table.columns) > 1:
        columns.require("participant")
    notices = [*unread.finish(), *columns.finish()]
    _check_spellings(scenes, first_rows, table)
    intact = table.intact and not (table.columns and columns.lacking)
    listed = {scene: tuple(participants.values()) for scene, participants in scenes.items()}
    return References(location, listed, tuple(notices), intact, columns.readings())


def _check_spellings(scenes: dict[str, dict[str, Participant]], first_rows: dict[str, int], table: Table) -> None:
    """A scene that is written in two ways would lose the people under one of them."""
    spellings: dict[str, str] = {}
    for scene, participants in scenes.items():
        first = spellings.setdefault(" ".join(scene.casefold().split()), scene)
        if participants and scenes[first] and participants.keys() != scenes[first].keys():
            advice = "Spell one scene's name one way, or give two scenes distinct names."
            table.doubt(first_rows[scene], "spelling", f"scene {shown(scene)} is also written {shown(first)}. {advice}")


def _add_participant(participants: dict[str, Participant], values: Row, table: Table, number: int) -> None:
    name = values["participant"]
    if name not in participants:
        if len(participants) == MAX_PARTICIPANTS:
            limit = f"scene {shown(values['scene'])} has more than {MAX_PARTICIPANTS} participants"
            table.report(number, "participants", f"{limit}. List only those present, or split the scene.")
        elif len(participants) < MAX_PARTICIPANTS:
            for same in (other for other in participants if other.casefold().split() == name.casefold().split()):
                advice = "Spell one person's name one way, or give two people distinct names."
                table.report(number, "spelling", f"participant {shown(name)} is also written {shown(same)}. {advice}")
    known = participants.get(name) or Participant(name)
    voices, images = _with(known.voices, values.get("voice")), _with(known.images, values.get("image"))
    participants[name] = Participant(name, voices, images)


def _with(locations: tuple[str, ...], another: str | None) -> tuple[str, ...]:
    return locations if another is None or another in locations else (*locations, another)


def _rows_with_files(columns: Columns, unread: UnreadColumns, problems: Problems) -> Iterator[tuple[int, Row]]:
    """Rows with their paths made absolute and checked. Remote files are checked concurrently."""
    table = columns.table
    folder = files.parent(table.location)

    def rows() -> Iterator[tuple[int, Row]]:
        for number, row in table:
            values, _ = columns.read(number, row)
            unread.add_reference(number, row, values)
            yield number, values

    with ThreadPoolExecutor(_CONCURRENT_CHECKS) as pool:
        for batch in groups(rows(), _ROWS_CHECKED_TOGETHER):
            paths = {values[column] for _, values in batch for column in _FILE_COLUMNS if column in values}
            each = map if all(storage.is_local(path) for path in (folder, *paths)) else pool.map
            found = dict(zip(paths, each(lambda path: _check_file(folder, path), paths), strict=True))
            for number, values in batch:
                for column in values.keys() & _FILE_COLUMNS:
                    typed = values[column]
                    values[column], fault = found[typed]
                    if fault:
                        worth_a_hint = fault == _ABSENT and problems.has_room(table.location, "file")
                        hint = files.similar_file(values[column]) if worth_a_hint else ""
                        advice = "Correct the path, which is relative to this table's folder, or leave it empty."
                        table.report(number, "file", f"{column} file {typed!r} {fault}.{hint} {advice}")
                yield number, values


def _check_file(folder: str, path: str) -> tuple[str, str | None]:
    """The file's location, and what is wrong with it."""
    try:
        location = files.resolve(folder, path)
        with storage.reaching(location):
            described = storage.info(location)
    except Refusal as refusal:
        cause = refusal.__cause__
        if cause is None or (storage.is_transient(cause) and not storage.is_local(storage.join(folder, path))):
            raise  # The store is down: do not wait out the retries for every other file.
        return path, f"cannot be read ({cause})"
    if described is None:
        return location, _ABSENT
    if described["type"] == "directory":
        return location, "is a folder"
    return location, "is empty" if described.get("size") == 0 else None
