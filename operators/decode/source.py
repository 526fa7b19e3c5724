"""A media file's bytes, read by ranges from any store."""

import io
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager

import av

from mmsi import storage
from mmsi.errors import SampleError

BLOCK_BYTES = 512 * 1024
_CACHED_BLOCKS = 64


class Source:
    def __init__(self, location: str) -> None:
        self.location = location
        self.store_error: Exception | None = None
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

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """Explain FFmpeg's errors. If the store failed inside the block, its error is raised instead."""
        try:
            yield
        except av.FFmpegError as error:
            raise self.error(f"cannot be decoded ({error.strerror}). Export it again as H.264 and AAC.") from error
        finally:
            if self.store_error is not None:
                raise self.store_error from None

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
        """Demuxers take a failed read for the end of the file, so the error is kept for `decoding` to raise."""
        try:
            data = b"" if self._source.store_error else self._source.read(self._position, count)
        except Exception as error:
            data, self._source.store_error = b"", error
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
