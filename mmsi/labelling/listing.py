"""Finding the recordings in files, folders, globs and object-store prefixes."""

import glob
import os
import posixpath
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from mmsi import storage
from mmsi.corpus import cells, files
from mmsi.corpus.headings import MEDIA_SUFFIXES
from mmsi.corpus.problems import counted
from mmsi.errors import Refusal
from mmsi.exports.names import PREVIEW_MARK
from mmsi.run import layout


@dataclass(frozen=True, slots=True)
class Listing:
    folder: str
    videos: dict[str, str]  # By name: the path below `folder`, spelt as a table would read it back.
    skipped: Counter[str]  # By kind of file.

    def skipped_in_words(self) -> str:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in self.skipped.most_common(5))
        total = self.skipped.total()
        return f"{counted(total, 'other file')} skipped" + (f" ({kinds})" if kinds else "")


def list_recordings(
    places: Sequence[str], output: str | None, references: Collection[str] = (), *, required: bool = True
) -> Listing:
    listing = list_files(places, output, MEDIA_SUFFIXES, references)
    if required and not listing.videos:
        raise Refusal(
            f"{', '.join(places)} holds no recording: {listing.skipped_in_words()}. Recordings are known by their "
            f"endings ({' '.join(sorted(MEDIA_SUFFIXES))}); name any other file by itself."
            + " For transcripts, add --transcripts."
            * bool(listing.skipped.keys() & {".vtt", ".srt"})
        )
    return listing


def list_files(
    places: Sequence[str], output: str | None, suffixes: Collection[str], references: Collection[str] = ()
) -> Listing:
    """Skips the files of runs, such as `output`, and the files in `references`."""
    folders, found, named = [], set(), set()
    for place in map(storage.absolute, places):
        with storage.reaching(place):
            folder, inside = _files_at(place)
        folders.append(folder)
        found.update(inside)
        if inside == [place] and len(places) == 1:  # Several paths may come from a shell glob.
            named.add(place)
    folder = _common_folder(folders)
    runs = {files.parent(file) for file in found if posixpath.basename(file) == layout.RECORD}
    runs = {run for run in runs if storage.exists(storage.join(run, layout.JOURNAL))} | ({output} if output else set())
    if output and f"{folder}/".startswith(f"{output}/"):
        raise Refusal(f"--output {output} holds the recordings themselves. Give the run a folder of its own.")
    of_runs = tuple(f"{run}/" for run in runs if not f"{folder}/".startswith(f"{run}/"))

    videos: dict[str, str] = {}
    skipped: Counter[str] = Counter()
    for file in sorted(file for file in found if not file.startswith(of_runs)):
        path = _without_signature(file).removeprefix(folder.rstrip("/") + "/")
        kind = "references" if file in references else None if file in named else _skip_reason(path, suffixes)
        name = None if kind else _name(path)
        if name is None or name in videos:
            skipped[kind or "with a name that no table can hold"] += 1
        else:
            videos[name] = file
    return Listing(folder, videos, skipped)


def _files_at(place: str) -> tuple[str, list[str]]:
    """The folder that a place stands for, and its files."""
    described = storage.info(place)  # First, since a name such as `take [1].mp4` also reads as a pattern.
    if described and described["type"] != "directory":
        return files.parent(_without_signature(place)), [place]
    if described:
        return place, list(_files_below(place, {}))
    if not glob.has_magic(place):
        remedy = "Check the path" + ("" if storage.is_local(place) else ", or end it in * for all keys that begin so")
        raise Refusal(f"{storage.redact(place)} does not exist.{files.similar_file(place)} {remedy}.")
    folder = files.parent(place)
    while glob.has_magic(folder) and not storage.exists(folder):
        folder = files.parent(folder)
    return folder, list(_matching(folder, place.removeprefix(folder).lstrip("/")))


def _matching(folder: str, pattern: str) -> Iterator[str]:
    """A folder that matches gives all below it, as it would had a shell expanded the pattern."""
    store, root = storage.filesystem(folder)
    matches = storage.retrying(folder, lambda: store.glob(posixpath.join(glob.escape(root), pattern), detail=True))
    walked: dict[PurePosixPath, bool] = {}
    for path in sorted(matches, key=lambda path: (bool(matches[path].get("islink")), path)):
        location = storage.join(folder, posixpath.relpath(path, root))
        is_folder = matches[path]["type"] == "directory" or _is_local_folder(location)
        yield from _files_below(location, walked) if is_folder else [location]


def _files_below(folder: str, walked: dict[PurePosixPath, bool]) -> Iterator[str]:
    """Follows folder links without listing a file twice. `walked` maps visited folders to True, parents to False."""
    real = PurePosixPath(os.path.realpath(folder) if storage.is_local(folder) else folder)
    if real in walked or any(map(walked.get, real.parents)):
        return
    walked |= dict.fromkeys(real.parents, False) | {real: True}
    for location in (storage.join(folder, name) for name in storage.files_under(folder)):
        yield from _files_below(location, walked) if _is_local_folder(location) else [location]


def _is_local_folder(location: str) -> bool:
    """fsspec lists a link to a folder as a file."""
    return storage.is_local(location) and os.path.isdir(location)


def _without_signature(location: str) -> str:
    return location.partition("?")[0] if location.startswith(("http://", "https://")) else location


def _common_folder(folders: Iterable[str]) -> str:
    shared = posixpath.commonprefix([f"{folder.rstrip('/')}/" for folder in folders])
    return shared[: shared.rfind("/") + 1].removesuffix("/") or "/"


def _skip_reason(path: str, suffixes: Collection[str]) -> str | None:
    parts = PurePosixPath(path)
    if any(part.startswith(".") for part in parts.parts):
        return "hidden"
    if path.endswith(f"{PREVIEW_MARK}.mp4"):
        return "previews"
    return None if parts.suffix.lower() in suffixes else parts.suffix.lower() or "without an ending"


def _name(path: str) -> str | None:
    try:
        return cells.name(path) if cells.path(f"./{path}") == f"./{path}" else None
    except cells.BadCell:
        return None
