"""How the temporal benchmarks name a video, and divide it."""

import posixpath
import re

from mmsi import storage

CLIP_SECONDS = 2
"""Highlights are rated by clips of this length."""
_VIDEO_SUFFIX = re.compile(r"\.(mp4|mkv|webm|avi|mov|m4v|mpe?g|flv|ogv|wmv|ts|3gp)\Z", re.IGNORECASE)


def is_video(path: str) -> bool:
    return bool(_VIDEO_SUFFIX.search(path))


def video_stem(video: str) -> str:
    """Without its folder, its suffix, and the `v_` that ActivityNet puts before an id, which may itself begin so."""
    name = posixpath.basename(storage.redact(video))
    return (posixpath.splitext(name)[0] if is_video(name) else name).removeprefix("v_").removeprefix("v_")
