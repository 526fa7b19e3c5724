"""A recording that is to be labelled, its scene, and the parts in which it is transcribed."""

import hashlib
import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from mmsi import storage
from mmsi.attribution.turns import utterances_of
from mmsi.chunking.chunk import Chunk
from mmsi.chunking.planning import CHUNK_SECONDS
from mmsi.corpus.problems import listing
from mmsi.corpus.references import References
from mmsi.errors import Refusal
from mmsi.records import Clip, Cues, Failure, Result, StageWarning
from mmsi.tasks import STI

_SAMPLED_BYTES = 64 << 10
_SAMPLED_PLACES = 5


@dataclass(frozen=True, slots=True)
class MediaInfo:
    """The result of probing one version of a recording."""

    name: str
    version: str | None = None
    duration: float = 0.0
    has_sound: bool = False
    has_picture: bool = False
    failure: Failure | None = None
    warnings: tuple[StageWarning, ...] = ()
    digest: str | None = None  # See `sampled_digest`.
    first_location: str | None = None  # If it has moved. The digests of its questions hold this one.
    copy_version: str | None = None  # That of the copy where it is now.


@dataclass(frozen=True, slots=True)
class Recording:
    video: str
    scene: str
    measure: MediaInfo

    @property
    def name(self) -> str:
        return self.measure.name

    def parts(self) -> Iterator[Clip]:
        """One for each chunk. They are planned as STI samples are, since they too need words with names."""
        duration = self.measure.duration
        for number in range(math.ceil(duration / CHUNK_SECONDS)):
            start = number * CHUNK_SECONDS
            end = min(duration, start + CHUNK_SECONDS)
            yield Clip(f"{self.name}@{start:.0f}", self.scene, STI.name, self.video, start, end)


def recording_of(sample_id: str) -> str:
    """A part's or a question's id is its recording's name, `@` and a time."""
    return sample_id.rpartition("@")[0]


def sampled_digest(video: str) -> str:
    """Of a few stretches of a file: with its size, enough to know a copy by."""
    size, digest = (storage.info(video) or {}).get("size") or 0, hashlib.sha256()
    with closing(storage.RangedFile(video, size, _SAMPLED_BYTES, 2)) as file:
        for place in range(_SAMPLED_PLACES):
            file.seek(max(0, size - _SAMPLED_BYTES) * place // (_SAMPLED_PLACES - 1))
            digest.update(file.read(_SAMPLED_BYTES))
    return digest.hexdigest()[:16]


def transcribed(chunk: Chunk) -> Iterator[Result]:
    """Each part's turns, with their language. A part consists of whole windows, so no word is cut."""
    for clip in chunk.clips:
        unbounded = replace(clip, start=0.0, end=math.inf)
        turns = [
            replace(turn, language=transcription.language)
            for transcription in chunk.only(clip).transcriptions
            for turn in utterances_of([transcription], unbounded)
        ]
        yield Result(clip.sample_id, clip.task, Cues(tuple(turns), warnings=chunk.warnings_of(clip)))


def scenes_of(names: Collection[str], references: References, folder: str = "") -> dict[str, str]:
    """Each recording's scene: the one in `references` that bears its name or its folder's, or else its own.

    `names` are paths below `folder`.
    """
    listed = _scenes_with_participants(references)
    # The folder's own name counts last: it may be that of one scene among several in it.
    matched = _matched(names, set(listed), "") or _matched(names, set(listed), PurePosixPath(folder).name)
    if len(listed) == 1 and not matched:
        return dict.fromkeys(names, listed[0])
    if listed and not matched:
        raise Refusal(
            f"no scene in {references.location} ({listing(listed)}) is named after a recording ({listing(names)}). "
            "Name each scene after its recording's file or folder, or give a single scene, which then holds for all."
        )
    return {name: matched.get(name, name) for name in names}


def unused_scenes(scenes: Mapping[str, str], references: References) -> list[str]:
    """Scenes that match no recording. A misspelt one would otherwise lead to automatic enrolment unnoticed."""
    used = set(scenes.values())
    return [scene for scene in _scenes_with_participants(references) if scene not in used]


def _scenes_with_participants(references: References) -> list[str]:
    return [scene for scene, participants in references.scenes.items() if participants]


def _matched(names: Collection[str], scenes: Collection[str], folder: str) -> dict[str, str]:
    found = {name: next(filter(scenes.__contains__, _aliases(PurePosixPath(folder, name))), None) for name in names}
    return {name: scene for name, scene in found.items() if scene}


def _aliases(path: PurePosixPath) -> list[str]:
    folders = [alias for folder in path.parents[:-1] for alias in (str(folder), folder.name)]
    return [str(path), str(path.with_suffix("")), path.name, path.stem, *folders]
