"""Folders and object stores behind one set of functions. A location is an absolute path or an fsspec URI."""

import io
import os
import posixpath
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

import fsspec
from fsspec.caching import AllBytes
from fsspec.spec import AbstractBufferedFile
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from mmsi.errors import Refusal

T = TypeVar("T")

RANGE_BYTES = 4 << 20
_PERMANENT = (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError)
_TRANSIENT_CLIENT_ERRORS = {"ConnectionError", "HTTPClientError", "ClientError", "IncompleteReadError"}
_SCHEME = re.compile(r"([A-Za-z]\w*::)*[A-Za-z][A-Za-z0-9+.-]+://")


def is_local(location: str) -> bool:
    return not _SCHEME.match(location)


def absolute(location: str) -> str:
    location = location.removeprefix("file://")
    return os.path.abspath(os.path.expanduser(location)) if is_local(location) else location.rstrip("/")


def real(location: str) -> str:
    """With links followed, so that two names of one file are equal."""
    return os.path.realpath(location) if is_local(location) else location


def join(folder: str, *parts: str) -> str:
    """A location below `folder`. A part that is itself absolute, or a URI, replaces what precedes it."""
    for part in parts:
        if not is_local(part) or os.path.isabs(part):
            folder = absolute(part)
        elif is_local(folder):
            folder = os.path.normpath(os.path.join(folder, part))
        else:
            scheme, _, path = folder.partition("://")
            folder = f"{scheme}://{posixpath.normpath(posixpath.join(path, part))}"
    return folder


def redact(text: str) -> str:
    """`text` without the passwords and signed queries of the URIs in it."""
    text = re.sub(r"(://)[^/\s]*@", r"\1", text)
    return re.sub(r"(://[^\s?\"']*)\?[^\s\"']*", r"\1", text)


def filesystem(location: str) -> tuple[Any, str]:
    if is_local(location):
        return fsspec.filesystem("file"), location
    # Cached listings would hide what other writers did.
    return fsspec.core.url_to_fs(location, use_listings_cache=False)


def retrying(location: str, action: Callable[[], T]) -> T:
    """Run `action`, waiting out about a minute of a remote store's transient errors."""
    if is_local(location):
        return action()
    wait, stop = wait_exponential(0.5, max=30), stop_after_attempt(8)
    return Retrying(retry=retry_if_exception(is_transient), wait=wait, stop=stop, reraise=True)(action)


@contextmanager
def reaching(location: str, verb: str = "read") -> Iterator[None]:
    """Turn a store's errors, whose types depend on its library, into a refusal."""
    try:
        yield
    except Refusal:
        raise
    except Exception as error:
        cause = f"cannot {verb} {location} ({type(error).__name__}: {error})."
        raise Refusal(redact(f"{cause} Check the location, the endpoint and your access to it.")) from error


def is_transient(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return not isinstance(error, _PERMANENT)
    # botocore and aiohttp derive their connection errors from Exception, and neither need be installed.
    return any(kind.__name__ in _TRANSIENT_CLIENT_ERRORS for kind in type(error).__mro__)


def info(location: str) -> dict[str, Any] | None:
    """fsspec's description of a file or folder, or None if there is none."""
    store, path = filesystem(location)
    try:
        return retrying(location, lambda: store.info(path))
    except (FileNotFoundError, NotADirectoryError):
        return None


def exists(location: str) -> bool:
    return info(location) is not None


def is_folder(location: str) -> bool:
    return (info(location) or {}).get("type") == "directory"


def version(described: dict[str, Any]) -> str:
    """A stamp that changes with a file's content: its size, and its ETag or time."""
    keys = ("ETag", "etag", "mtime", "LastModified", "updated")
    stamp = next((described[key] for key in keys if described.get(key)), "")
    return f"{described.get('size')}:{stamp}"


def names_in(folder: str) -> list[str]:
    """The files and folders directly in a folder, sorted. Empty if there is no such folder."""
    store, path = filesystem(folder)
    try:
        found = retrying(folder, lambda: store.ls(path, detail=False))
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted({posixpath.basename(name.rstrip("/")) for name in found})


def files_under(folder: str) -> list[str]:
    """The relative paths of all files below a folder, sorted."""
    store, path = filesystem(folder)
    found = retrying(folder, lambda: store.find(path))
    return sorted(posixpath.relpath(name, path) for name in found)


class RangedFile(AbstractBufferedFile):
    """fsspec's block-cached file. A job may hold it open for hours, so each range is requested and retried alone."""

    def __init__(self, location: str, size: int, range_bytes: int, ranges_kept: int) -> None:
        self._location = location
        store, path = filesystem(location)
        cache = {"maxblocks": ranges_kept}
        super().__init__(store, path, size=size, block_size=range_bytes, cache_type="blockcache", cache_options=cache)

    def close(self) -> None:
        if not self.closed:  # The cache refers to itself, so its blocks would otherwise wait for the garbage collector.
            vars(self.cache).clear()
        super().close()

    def _fetch_range(self, start: int, end: int) -> bytes:
        return retrying(self._location, lambda: self._request(start, min(end, self.size)))

    def _request(self, start: int, end: int) -> bytes:
        data = self.fs.cat_file(self.path, start=start, end=end)
        if len(data) == self.size:  # Some web servers ignore the range.
            self.cache = AllBytes(data=data)
            return data[start:end]
        if len(data) != end - start:
            raise OSError(f"{redact(self._location)}: asked for {end - start} bytes and got {len(data)}")
        return data


def open_file(location: str) -> IO[bytes]:
    if is_local(location):
        return open(location, "rb")
    store, path = filesystem(location)
    size = retrying(location, lambda: store.size(path))
    # A web server that gives no size serves no ranges either.
    return io.BytesIO(read(location)) if size is None else RangedFile(location, size, RANGE_BYTES, ranges_kept=2)


def read(location: str) -> bytes:
    store, path = filesystem(location)
    return retrying(location, lambda: store.cat_file(path))


def write(location: str, data: bytes) -> None:
    """Store a whole file at once: a reader sees the old content or the new, never a part."""
    if not is_local(location):
        store, path = filesystem(location)
        retrying(location, lambda: store.pipe_file(path, data))
        return
    with replacing(location) as draft:
        draft.write_bytes(data)


@contextmanager
def replacing(location: str) -> Iterator[Path]:
    """A local file to write, which replaces `location` unless the block raises."""
    folder = Path(os.path.dirname(location) if is_local(location) else tempfile.gettempdir())
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f".{uuid.uuid4().hex}.draft"  # Table readers skip names with a leading dot.
    try:
        with draft.open("wb") as file:
            yield draft
            os.fsync(file.fileno())
        if is_local(location):
            draft.replace(location)
        else:
            store, path = filesystem(location)
            retrying(location, lambda: store.put_file(str(draft), path))
    finally:
        draft.unlink(missing_ok=True)


def remove(location: str) -> None:
    """Delete one file, if it is there."""
    store, path = filesystem(location)
    with suppress(FileNotFoundError):
        retrying(location, lambda: store.rm_file(path))
