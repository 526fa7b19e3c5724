"""Whether a place can be read or written from this process. Each function gives the cause, or None if it can."""

import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from mmsi import storage
from mmsi.errors import Refusal


@contextmanager
def marker_in(folder: str) -> Iterator[str]:
    """A file that was written there and read back. It goes afterwards, with the folders that it needed."""
    marker = storage.join(folder, f".mmsi-doctor-{uuid.uuid4().hex}")
    made = [each for each in Path(marker).parents if not os.path.exists(each)] if storage.is_local(folder) else []
    try:
        with storage.reaching(folder, "write to"):
            storage.write(marker, b"ok")
            storage.read(marker)
        try:
            yield marker
        finally:
            with storage.reaching(folder, "delete from"):
                storage.remove(marker)
    finally:
        for each in made:
            with suppress(OSError):
                each.rmdir()


def cannot_write(folder: str) -> str | None:
    try:
        with marker_in(folder):
            return None
    except Refusal as refusal:
        return str(refusal)


def cannot_read(locations: Sequence[str]) -> str | None:
    try:
        for location in locations:
            with storage.reaching(location), storage.open_file(location) as file:
                file.read(1)
    except Refusal as refusal:
        return str(refusal)
    return None
