"""Finding the parts of the download, and each game's video."""

import argparse
import posixpath
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from mmsi import storage
from mmsi.corpus.files import parent
from mmsi.errors import Refusal
from mmsi.temporal.videos import is_video

REFERENCE_FRAMES = "reference_timestamps.json"
_PARTS = {
    "data_split_file": "data_split.json",
    "txt_dir": "transcripts/anonymized",
    "txt_labeled_dir": "transcripts/anonymized_labeled",
    "meta_dir": "meta_data",
}


@dataclass(frozen=True, slots=True)
class Layout:
    splits: str
    transcripts: str
    labelled: str
    meta: str
    keypoints: str | None  # Only an import with videos needs them.
    videos: str | None


def find_layout(arguments: argparse.Namespace) -> Layout:
    source = storage.absolute(arguments.source)
    if posixpath.basename(source) == _PARTS["data_split_file"]:
        source = parent(source)
    usual = {option: [storage.join(source, name)] for option, name in _PARTS.items()}
    if arguments.videos:
        usual |= {"keypoint_dir": _keypoint_places(source), "videos": []}
    found, problems = {}, []
    for option, places in usual.items():
        given = getattr(arguments, option)
        places = [storage.absolute(given)] if given else places
        with storage.reaching(places[0]):
            found[option] = next(filter(storage.exists, places), "")
        if not found[option]:
            problems.append(f"{places[0]} does not exist. Say where it is with --{option.replace('_', '-')}.")
    if not found["data_split_file"]:
        problems.append("SOURCE is the folder of one half of the benchmark, such as benchmark/youtube.")
    elif found["txt_dir"] and found["txt_dir"] == found["txt_labeled_dir"]:
        problems.append("--txt-dir and --txt-labeled-dir are one folder, which would put the answers in the text.")
    if problems:
        raise Refusal("\n  ".join(["the benchmark's files are not all there:", *problems]))
    splits, transcripts, labelled, meta = (found[option] for option in _PARTS)
    return Layout(splits, transcripts, labelled, meta, found.get("keypoint_dir"), found.get("videos"))


def _keypoint_places(source: str) -> list[str]:
    name = f"keypoints_{posixpath.basename(source).lower()}"
    roots = [parent(parent(source)), parent(source), source]
    nested = [storage.join(root, "keypoints", name) for root in roots if root.strip("/") and not root.endswith(":")]
    return [*nested, storage.join(source, name), storage.join(source, "keypoints")]


def find_videos(folder: str, games: Sequence[str]) -> dict[str, list[str]]:
    """The files below `folder` that bear each game's name. More than one is for the user to settle."""
    with storage.reaching(folder):
        names = list(filter(is_video, storage.files_under(folder)))
    exact: dict[str, list[str]] = {}
    alike: dict[str, list[str]] = {}
    for name in names:
        stem = posixpath.splitext(posixpath.basename(name))[0]
        exact.setdefault(stem.replace(" ", "#"), []).append(storage.join(folder, name))
        alike.setdefault(_folded(stem), []).append(storage.join(folder, name))
    return {game: exact.get(game) or alike.get(_folded(game), []) for game in games}


def _folded(name: str) -> str:
    """The benchmark writes # where the YouTube files' names have a space."""
    return re.sub(r"[#\s]+", " ", unicodedata.normalize("NFC", name)).strip().casefold()
