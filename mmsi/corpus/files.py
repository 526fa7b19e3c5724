"""Finding a corpus's tables and the files that they name."""

import posixpath
import re
import unicodedata

from mmsi import storage
from mmsi.corpus.problems import closest, listing, shown
from mmsi.corpus.tables import SUFFIXES, suffix
from mmsi.errors import Refusal

_FORMATS = "JSON Lines (.jsonl), CSV (.csv, .tsv) or Parquet (.parquet)"
_OTHER_TABLES = (".xlsx", ".xls", ".ods", ".numbers", ".gz", ".yaml", ".yml")


def parent(location: str) -> str:
    return posixpath.dirname(location)


def table_at(location: str, stem: str) -> str:
    """The table that `location` is or, if it is a folder, holds."""
    with storage.reaching(location):
        described = storage.info(location)
        is_file = described is not None and described["type"] != "directory"
        if described and suffix(location) in (SUFFIXES if is_file else (".parquet",)):
            return location
        # Tried even for a file, since a web server reports its folders as files.
        if found := table_in(location, stem):
            return found
        if is_file:
            raise Refusal(f"{storage.redact(location)} is not a {stem} table. Give one as {_FORMATS}, or its folder.")
        if described is None:
            raise Refusal(f"{storage.redact(location)} does not exist.{similar_file(location)} Check the path.")
        held = listing(_names_in(location)) or "nothing"
        raise Refusal(f"{storage.redact(location)} has no {stem} table: it holds {held}. Add {stem} as {_FORMATS}.")


def table_in(folder: str, stem: str) -> str | None:
    with storage.reaching(folder):
        # Asked for by name first: the folder may hold a million recordings, or be on a server that lists nothing.
        usual = (stem + ending for ending in SUFFIXES if ending != ".txt")
        names = [name for name in usual if storage.exists(storage.join(folder, name))]
        if not names:
            alike = [name for name in _names_in(folder) if name.casefold().partition(".")[0] in (stem, stem[:-1])]
            names = [name for name in alike if suffix(name) in SUFFIXES]
            if not names and (others := [name for name in alike if suffix(name) in _OTHER_TABLES]):
                unread = storage.redact(storage.join(folder, others[0]))
                raise Refusal(f"{unread} is in a format that is not read. Save it as {_FORMATS}.")
    if len(names) > 1:
        raise Refusal(
            f"{storage.redact(folder)} has {len(names)} {stem} tables: {listing(names)}. "
            "Remove or rename all but one, or give the file itself."
        )
    return storage.join(folder, names[0]) if names else None


def resolve(folder: str, path: str) -> str:
    """Where a path in a table points. macOS and other systems spell an accent differently, so both are tried."""
    typed = storage.join(folder, path)
    if path.isascii():
        return typed
    spellings = [typed, *(storage.join(folder, unicodedata.normalize(form, path)) for form in ("NFC", "NFD"))]
    if len(set(spellings)) == 1:
        return typed
    with storage.reaching(typed):
        return next(filter(storage.exists, dict.fromkeys(spellings)), typed)


def similar_file(location: str) -> str:
    if re.search(r"/[A-Za-z]:/", location):
        return " A path with a drive letter works on one computer only."
    near = closest(posixpath.basename(location), _names_in(parent(location)), 0.75)
    return f" Did you mean {shown(near)}?" if near else ""


def _names_in(folder: str) -> list[str]:
    try:
        return storage.names_in(folder)
    except (PermissionError, NotImplementedError, ValueError):
        return []
