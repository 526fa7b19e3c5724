"""Folders of small JSON files, one a record, so that each write is atomic and independent."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from mmsi import storage
from mmsi.errors import Refusal
from mmsi.grouping import groups

T = TypeVar("T")
_THREADS = 32


class Stale(Exception):
    """A page decided on a state that has changed since. The message is shown to the reviewer."""


class Documents(Generic[T]):
    def __init__(self, folder: str, kind: type[T], remedy: str) -> None:
        """`remedy` tells a user what deleting a damaged file costs."""
        self._folder, self._kind, self._remedy = folder, TypeAdapter(kind), remedy

    def __iter__(self) -> Iterator[T]:
        # Hidden files are unfinished writes.
        files = filter(re.compile(r"[^.].*\.json").fullmatch, storage.files_under(self._folder))
        with ThreadPoolExecutor(_THREADS) as pool:
            for group in groups(files, 32 * _THREADS):
                yield from pool.map(self._read, (storage.join(self._folder, file) for file in group))

    def get(self, name: str) -> T | None:
        try:
            return self._read(self._location(name))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def put(self, name: str, document: T | None) -> None:
        """None removes it."""
        if document is None:
            self.remove(name)
        else:
            self.write(name, document)

    def write(self, name: str, document: T) -> None:
        storage.write(self._location(name), self._kind.dump_json(document) + b"\n")

    def remove(self, name: str) -> None:
        storage.remove(self._location(name))

    def _read(self, location: str) -> T:
        try:
            return self._kind.validate_json(storage.read(location))
        except ValueError as error:
            raise Refusal(f"{storage.redact(location)} is damaged. {self._remedy}") from error

    def _location(self, name: str) -> str:
        return storage.join(self._folder, f"{name}.json")
