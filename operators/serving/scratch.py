"""A replica's private folder, which holds uploads only while an operator reads them."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = "mmsi-serve-"
_FIXED_TIME = (1, 1)  # The reasoner's cache key includes a file's mtime, so it must not vary.


class Scratch:
    def __init__(self) -> None:
        _clear_abandoned()
        self.folder = Path(tempfile.mkdtemp(prefix=PREFIX))
        self._lock = os.open(self.folder, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)  # Held until this process ends, in whatever way.

    @contextmanager
    def holding(self, files: Mapping[str, bytes]) -> Iterator[None]:
        self.folder.mkdir(0o700, exist_ok=True)  # macOS clears away a temporary folder that lies idle for days.
        try:
            for name, content in files.items():
                (self.folder / name).write_bytes(content)
                os.utime(self.folder / name, _FIXED_TIME)
            yield
        finally:
            for file in self.folder.iterdir():
                file.unlink(missing_ok=True)

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        os.close(self._lock)


def _clear_abandoned() -> None:
    """Delete what replicas held when they were killed."""
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError):  # It is in use, or is not ours.
            lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # An empty one may have just been made, by a replica that is about to lock it.
                if os.fstat(lock).st_uid == os.getuid() and os.listdir(lock):
                    shutil.rmtree(folder)
            finally:
                os.close(lock)
