"""Folders of small JSON files, one a record, so that each is stored at once and by itself."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from mmsi import storage
from mmsi.errors import Refusal
from mmsi.grouping import groups

T = TypeVar("T")
_AT_ONCE = 32


class Documents(Generic[T]):
    def __init__(self, folder: str, kind: type[T], remedy: str) -> None:
        """`remedy` tells a user what deleting a damaged file costs."""
        self._folder, self._kind, self._remedy = folder, TypeAdapter(kind), remedy

    def __iter__(self) -> Iterator[T]:
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            for names in groups(self.names(), 32 * _AT_ONCE):
                yield from pool.map(self._read, names)

    def names(self) -> list[str]:
        files = storage.files_under(self._folder)
        return [file.removesuffix(".json") for file in files if file.endswith(".json") and not file.startswith(".")]

    def write(self, name: str, document: T) -> None:
        storage.write(self._location(name), self._kind.dump_json(document) + b"\n")

    def remove(self, name: str) -> None:
        storage.remove(self._location(name))

    def _read(self, name: str) -> T:
        try:
            return self._kind.validate_json(storage.read(self._location(name)))
        except ValueError as error:
            raise Refusal(f"{storage.redact(self._location(name))} is damaged. {self._remedy}") from error

    def _location(self, name: str) -> str:
        return storage.join(self._folder, f"{name}.json")
