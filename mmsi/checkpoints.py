"""Finding a model's files: a hub name, a file in a hub repository, a local path or an object-store URI."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from mmsi import storage
from mmsi.errors import ModelError

RANDOM_WEIGHTS_MARKER = "RANDOM_WEIGHTS"
"""A file of this name, in a checkpoint's folder, marks its weights as random."""

_HUB_NAME = re.compile(r"(?P<repo>\w[\w.-]*/[\w.-]+)(?:/(?P<file>[^@]+))?(?:@(?P<revision>[\w./-]+))?")
HUB_FILES = ("*.json", "*.safetensors", "*.txt", "*.jinja", "*.model", "*.yaml")
_MAX_HASHED_BYTES = 512 * 2**20  # A larger local file is too slow to hash at every start.


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "omni-mmsi"
    return Path(os.environ.get("MMSI_CACHE", default))


def cached(key: str, build: Callable[[Path], object]) -> Path:
    """The cache's folder for `key`, which `build` fills on first use. Safe when several actors race."""
    folder = cache_folder() / key
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent, prefix=".draft-"))
        try:
            build(draft)
            draft.chmod(0o755)
            draft.rename(folder)
        except OSError:
            if not folder.exists():
                raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return folder


def on_hub(name: str) -> bool:
    return storage.is_local(name) and not os.path.exists(name) and _HUB_NAME.fullmatch(name) is not None


def revision(name: str, setting: str) -> str:
    """What `name` holds now: a hub commit, or a digest of its files."""
    if on_hub(name):
        return _hub_revision(name, setting)
    location = _existing(name, setting)
    digest = hashlib.sha256()
    for file in _files(location):
        if not any(part.startswith(".") for part in file.split("/")):
            digest.update(f"{file}\0{_content(storage.join(location, file))}\0".encode())
    return digest.hexdigest()[:40]


def fetch(name: str, setting: str, pinned: str | None = None, patterns: Sequence[str] = HUB_FILES) -> Path:
    """The local file or folder that holds `name`. From a hub repository, only files that match `patterns`."""
    if on_hub(name):
        return _hub_download(name, setting, pinned, patterns)
    location = _existing(name, setting)
    if storage.is_local(location):
        return Path(location)
    store, path = storage.filesystem(location)
    base = Path(path).name

    def download(folder: Path) -> None:
        for file in _files(location):
            target = folder / base / file
            target.parent.mkdir(parents=True, exist_ok=True)
            source = f"{path}/{file}".rstrip("/")
            storage.retrying(location, lambda: store.get_file(source, str(target)))  # noqa: B023

    key = hashlib.sha256(f"{location}@{pinned or revision(name, setting)}".encode()).hexdigest()[:32]
    return cached(f"downloads/{key}", download) / base


def has_random_weights(name: str) -> bool:
    if on_hub(name):
        return False
    location = storage.absolute(name)
    return storage.exists(storage.join(location, "." if storage.is_folder(location) else "..", RANDOM_WEIGHTS_MARKER))


def unloadable(name: str, setting: str, cause: object) -> ModelError:
    return ModelError(
        f"cannot load {storage.redact(name)} ({setting}): {storage.redact(str(cause)).strip().rstrip('.')}. "
        f"Point `--set {setting}=...` at a hub name, folder or URI that holds this model (see docs/models.md)."
    )


def _existing(name: str, setting: str) -> str:
    if not storage.exists(location := storage.absolute(name)):
        raise unloadable(name, setting, "there is no such file or folder")
    return location


def _files(location: str) -> list[str]:
    return storage.files_under(location) if storage.is_folder(location) else [""]


def _content(location: str) -> str:
    described = storage.info(location) or {}
    if not storage.is_local(location) or described.get("size", 0) > _MAX_HASHED_BYTES:
        return storage.version(described)
    with open(location, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _hub_parts(name: str) -> tuple[str, str | None, str | None]:
    match = _HUB_NAME.fullmatch(name)
    assert match is not None
    return match["repo"], match["file"], match["revision"]


def _hub_revision(name: str, setting: str) -> str:
    from huggingface_hub import constants, model_info

    repo, _, wanted = _hub_parts(name)
    wanted = wanted or "main"
    if re.fullmatch(r"[0-9a-f]{40}", wanted):
        return wanted
    ref = Path(constants.HF_HUB_CACHE, f"models--{repo.replace('/', '--')}", "refs", wanted)
    try:
        commit = str(model_info(repo, revision=wanted, timeout=20).sha)
    except Exception as error:
        # A node without internet runs on what was fetched beforehand.
        if ref.is_file():
            return ref.read_text().strip()
        raise unloadable(name, setting, f"it is no local path, and the hub answered: {_first_line(error)}") from error
    # The hub's client records no branch when it downloads by commit, and an offline run needs one.
    if not ref.is_file() or ref.read_text() != commit:
        with suppress(OSError):  # A read-only cache still serves this run.
            storage.write(str(ref), commit.encode())
    return commit


def _hub_download(name: str, setting: str, pinned: str | None, patterns: Sequence[str]) -> Path:
    from huggingface_hub import snapshot_download

    repo, file, _ = _hub_parts(name)
    commit = pinned or _hub_revision(name, setting)
    wanted = [file, f"{file}/*"] if file else list(patterns)
    try:
        folder = Path(snapshot_download(repo, revision=commit, allow_patterns=wanted))
    except Exception as error:
        raise unloadable(name, setting, f"the download failed: {_first_line(error)}") from error
    if file and not (folder / file).exists():
        raise unloadable(name, setting, f"{repo} has no file {file}")
    return folder / file if file else folder


def _first_line(error: Exception) -> str:
    return next((line for line in str(error).splitlines() if line.strip()), type(error).__name__)
