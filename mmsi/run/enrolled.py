"""The references that automatic enrolment writes into a run. A user may edit them, and then they are the user's."""

import hashlib
import json
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from mmsi import storage
from mmsi.corpus.problems import Problems
from mmsi.corpus.references import read_references
from mmsi.corpus.writing import write_references
from mmsi.records import Participant
from mmsi.run import enrolment_notes, layout, ownership, record

TABLE = layout.ENROLMENT
_RECEIPT = f"{layout.JOURNAL}/enrolment.json"
_OWN_FILE = re.compile(r"/references/[\w-]*-[0-9a-f]{8}/[\w-]*-[0-9a-f]{8}\.(wav|png)$")
Scenes = dict[str, tuple[Participant, ...]]


def folder_of(run: str, scene: str) -> str:
    """A scene's name may hold anything, so it is no file name as it stands."""
    return storage.join(run, "references", f"{_readable(scene)}-{_digest(scene.encode())[:8]}")


def read(run: str, *, files_needed: bool = True) -> Scenes:
    if not storage.exists(storage.join(run, TABLE)):
        return {}
    problems = Problems(strict=False)  # Its scenes are named after files, which may differ by case alone.
    scenes = read_references(storage.join(run, TABLE), problems).scenes
    if files_needed:
        problems.refuse_if_any()
    return {scene: participants for scene, participants in scenes.items() if participants}


def write(run: str, scenes: Mapping[str, Sequence[Participant]]) -> None:
    edited = storage.exists(storage.join(run, TABLE)) and not _is_table_untouched(run)
    if not storage.exists(storage.join(run, TABLE)):  # So that no crash leaves a table that passes for the user's own.
        record.write_json(run, _RECEIPT, {"sha256": None})
    write_references(run, scenes)
    record.write_json(run, _RECEIPT, {"sha256": None if edited else _table_digest(run)})


def completed(given: Sequence[Participant], stored: Sequence[Participant]) -> tuple[Participant, ...]:
    """`given`, with the voices and pictures that they lacked and enrolment has cut for them."""

    def gained(files: Sequence[str]) -> tuple[str, ...]:
        return tuple(filter(_OWN_FILE.search, files))

    found = {who.name: who for who in stored}
    return tuple(
        replace(who, voices=who.voices or gained(own.voices), images=who.images or gained(own.images))
        if (own := found.get(who.name))
        else who
        for who in given
    )


def write_file(folder: str, participant: str, suffix: str, content: bytes) -> str:
    """The name holds a digest of the content, so that a file which a user has replaced can be told from ours."""
    location = storage.join(folder, f"{_readable(participant)}-{_digest(content)[:8]}{suffix}")
    storage.write(location, content)
    return location


def files_named_after(run: str, scene: str, participant: str) -> list[str]:
    """Those that `write_file` has made, whether or not the table still lists them."""
    folder, own = folder_of(run, scene), re.compile(rf"{_readable(participant)}-[0-9a-f]{{8}}\.(wav|png)")
    return [storage.join(folder, name) for name in storage.names_in(folder) if own.fullmatch(name)]


def is_own_file(run: str, file: str) -> bool:
    """Whether a reference file lies where enrolment writes. One that the user has put there counts."""
    return file.startswith(f"{storage.join(run, 'references')}/")


def is_untouched(run: str) -> bool:
    """Whether there is an enrolment, and all of it is as it was written."""
    if not _is_table_untouched(run):
        return False
    files = _own_files(run)
    return all(_digest(storage.read(file))[:8] in posixpath.basename(file) for file in files)


def is_foreign(run: str) -> bool:
    """Whether the folder holds a references table that no run began."""
    return storage.exists(storage.join(run, TABLE)) and not storage.exists(storage.join(run, _RECEIPT))


def is_replaceable(run: str, given: Iterable[str]) -> bool:
    """Whether a new run may enrol again: nobody has edited this, and the `given` references do not use it."""
    return is_untouched(run) and not any(storage.real(file).startswith(f"{storage.real(run)}/") for file in given)


def remove(run: str) -> None:
    ownership.remove(
        run, [_RECEIPT, enrolment_notes.FILE, TABLE, *(file.removeprefix(f"{run}/") for file in _own_files(run))]
    )


def _own_files(run: str) -> list[str]:
    return [
        file
        for scene, participants in read_references(storage.join(run, TABLE), Problems()).scenes.items()
        for who in participants
        for file in (*who.voices, *who.images)
        if file.startswith(f"{folder_of(run, scene)}/") and storage.exists(file)
    ]


def _readable(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:40]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _table_digest(run: str) -> str:
    return _digest(storage.read(storage.join(run, TABLE)))


def _is_table_untouched(run: str) -> bool:
    try:
        return bool(json.loads(storage.read(storage.join(run, _RECEIPT)))["sha256"] == _table_digest(run))
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError):
        return False
