"""Finished samples, stored whole in files that are written once and never changed."""

import gzip
import threading
import uuid
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from mmsi import storage
from mmsi.errors import Refusal
from mmsi.grouping import groups
from mmsi.records import Result
from mmsi.run import layout, ownership

T = TypeVar("T")

ERASED = "erased "
_MOST_ENTRIES_A_FILE = 2_000
_FILES_READ_AT_ONCE = 8


@dataclass(frozen=True, slots=True)
class Inputs:
    """Digests of what a sample's result was made from."""

    media: str  # The recording and the span.
    references: str
    question: str  # The task, the pronoun, and any cues that were given.

    def comparable(self, now: "Inputs") -> "Inputs":
        """`now`, less the digests that an erasure has voided: that result stays while its recording does."""
        return replace(self, media=now.media) if self.references.startswith(ERASED) else now


@dataclass(frozen=True, slots=True)
class Entry:
    inputs: Inputs
    result: Result


ENTRY = TypeAdapter(Entry)


class Log(Generic[T]):
    """`run_id` is in every file's name, so a job that was overwritten while it ran cannot add to its successor."""

    def __init__(self, kind: TypeAdapter[T], run: str, run_id: str, before_write: Callable[[], None]) -> None:
        self._kind = kind
        self._run = run
        self._run_id = run_id
        self._before_write = before_write
        self._waiting: list[bytes] = []
        self._lock = threading.Lock()
        self._files = ownership.journal_files(run, f"{run_id}-")

    def entries(self) -> Iterator[T]:
        """Oldest first. A sample that was tried again appears again."""
        with ThreadPoolExecutor(_FILES_READ_AT_ONCE) as pool:
            for names in groups([storage.join(self._run, name) for name in self._files], _FILES_READ_AT_ONCE):
                for name, content in zip(names, pool.map(storage.read, names), strict=True):
                    yield from _parse(self._kind, name, content)

    def add(self, entry: T) -> None:
        with self._lock:
            self._waiting.append(self._kind.dump_json(entry))
        if len(self._waiting) >= _MOST_ENTRIES_A_FILE:
            self.flush()

    def flush(self) -> None:
        with self._lock:
            if not self._waiting:
                return
            self._before_write()
            name = f"{layout.JOURNAL}/{self._run_id}-{len(self._files):08d}-{uuid.uuid4().hex[:8]}.jsonl.gz"
            storage.write(storage.join(self._run, name), gzip.compress(b"\n".join(self._waiting) + b"\n", 3))
            self._files.append(name)
            self._waiting = []


class Journal(Log[Entry]):
    def __init__(self, run: str, run_id: str, before_write: Callable[[], None] = lambda: None) -> None:
        super().__init__(ENTRY, run, run_id, before_write)


def _parse(kind: TypeAdapter[T], location: str, content: bytes) -> list[T]:
    try:
        return [kind.validate_json(line) for line in gzip.decompress(content).splitlines()]
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise Refusal(
            f"{storage.redact(location)} is damaged ({type(error).__name__}). "
            "Delete that file and run the job again: only its samples are redone."
        ) from error
