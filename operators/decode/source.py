"""A media file's bytes, read by ranges from any store."""

import io
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager

from mmsi import storage
from mmsi.errors import SampleError

BLOCK_BYTES = 512 * 1024
_CACHED_BLOCKS = 64


class Source:
    def __init__(self, location: str) -> None:
        self.location = location
        self._failure: Exception | None = None
        described = storage.info(location)
        if described is None:
            raise self.error("does not exist. Correct the path, or add the file.")
        if described["type"] == "directory":
            raise self.error("is a folder. Name the file itself.")
        if described["size"] is None:
            raise self.error("is on a server that does not tell its size. Copy it to a folder or an object store.")
        self.size: int = described["size"]
        if not self.size:
            raise self.error("is empty (0 bytes). Copy or download it again.")
        self._file = storage.RangedFile(location, self.size, BLOCK_BYTES, _CACHED_BLOCKS)

    def error(self, problem: str) -> SampleError:
        return SampleError(f"{storage.redact(self.location)} {problem}")

    def read(self, start: int, count: int) -> bytes:
        self._file.seek(max(0, start))
        return self._file.read(max(0, count + min(0, start)))

    def read_for_ffmpeg(self, start: int, count: int) -> bytes:
        """Demuxers take a failed read for the end of the file, so the error is kept for `watched` to raise."""
        if self._failure is None:
            try:
                return self.read(start, count)
            except Exception as error:
                self._failure = error
        return b""

    @contextmanager
    def watched(self) -> Iterator[None]:
        """If the store failed inside the block, raise its error in place of whatever the decoder made of it."""
        try:
            yield
        finally:
            if self._failure is not None:
                raise self._failure from None

    def close(self) -> None:
        self._file.close()


class Cursor:
    """A source as the file object that PyAV reads."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._position = 0
        # FFmpeg uses the extension as a hint. It would read a pattern or a protocol into the rest of a name.
        extension = posixpath.splitext(storage.redact(source.location))[1]
        self.name = "media" + (extension if re.fullmatch(r"\.[A-Za-z0-9]+", extension) else "")

    def read(self, count: int) -> bytes:
        data = self._source.read_for_ffmpeg(self._position, count)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._source.size}[whence]
        if target < 0:
            return -1
        self._position = target
        return target

    def tell(self) -> int:
        return self._position
