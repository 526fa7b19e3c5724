"""Names for files and for fields that cannot hold every character."""

import hashlib
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Mapping

PREVIEW_MARK = ".preview"  # By which `mmsi label` tells a preview from a new recording.
_LONGEST_PART = 200  # Bytes. File systems allow 255, and a suffix follows.


def file_stems(paths: Collection[str]) -> dict[str, str]:
    """Relative paths without extensions, which stay inside the output and differ even where case is ignored."""
    stems = {path: _inside(posixpath.splitext(path)[0]) for path in paths}
    shared = _shared(stems)
    return distinct({path: _inside(path) if path in shared else stem for path, stem in stems.items()})


def without_common_folder(paths: Collection[str]) -> dict[str, str]:
    common = posixpath.commonprefix(list(paths)).rfind("/") + 1
    return {path: path[common:] for path in paths}


def distinct(simplified: Mapping[str, str]) -> dict[str, str]:
    """Names that were simplified to the same get a digest of what they were."""
    shared = _shared(simplified)
    return {
        name: f"{simple}-{hashlib.sha256(name.encode()).hexdigest()[:6]}" if name in shared else simple
        for name, simple in simplified.items()
    }


def _shared(simplified: Mapping[str, str]) -> set[str]:
    counts = Counter(simple.casefold() for simple in simplified.values())
    return {name for name, simple in simplified.items() if counts[simple.casefold()] > 1}


def _inside(path: str) -> str:
    parts = [re.sub(r'[\x00-\x1f<>:"\\|?*]', "_", part) for part in path.split("/") if part.strip(".")]
    return "/".join(part.encode()[:_LONGEST_PART].decode(errors="ignore") for part in parts) or "recording"
