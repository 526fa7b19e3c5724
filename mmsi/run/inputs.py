"""Telling whether a sample's recording, references and question are still what a result was made from."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from mmsi import storage
from mmsi.grouping import groups
from mmsi.records import Clip, Participant
from mmsi.run.fingerprint import digest
from mmsi.run.journal import Inputs

T = TypeVar("T")
_AT_ONCE = 32


def versions(videos: Iterable[str], *, by_content: bool = False) -> Iterator[tuple[str, str | None]]:
    """Each recording's size and ETag or time, or None if it cannot be reached.

    `by_content` is for a small corpus that was copied along with the job, and so has new times on every run.
    """

    def version(video: str) -> str | None:
        try:
            described = storage.info(video)
        except Exception as error:
            if storage.is_transient(error) and not storage.is_local(video):
                raise
            return None  # Decoding will meet the same error, and record it for the sample.
        if described is None:
            return None
        return _content(video) if by_content and described["type"] == "file" else storage.version(described)

    return _each(version, videos)


def reference_digests(
    scenes: Iterable[str], participants: Callable[[str], Sequence[Participant]]
) -> Iterator[tuple[str, str]]:
    def of_scene(scene: str) -> str:
        return digest(
            [
                (who.name, list(map(_content, who.voices)), list(map(_content, who.images)))
                for who in participants(scene)
            ]
        )

    return _each(of_scene, scenes)


def inputs_of(clip: Clip, corpus: str, version: str | None, references: str) -> Inputs:
    # Relative to the corpus, and without a signature: neither a move nor a new signed link changes the recording.
    video = storage.redact((clip.video or "").removeprefix(f"{corpus}/"))
    cues = clip.cues and (
        [(turn.speaker, turn.start, turn.end, turn.text) for turn in clip.cues.utterances],
        [(person.participant, person.box) for person in clip.cues.people],
    )
    heard = [(turn.speaker, turn.start, turn.end, turn.text) for turn in clip.transcript or ()]
    # Each counts only if it is there, so that the digests in stored runs still hold.
    later = [("later", turn.speaker, turn.start, turn.end, turn.text) for turn in clip.later]
    optional = [clip.query, heard, clip.cues and clip.cues.extra, clip.cues and clip.cues.looks, later]
    question = digest(clip.task, clip.pronoun, cues, *filter(None, optional))
    return Inputs(digest(video, version, clip.start, clip.end), references, question)


def _content(location: str) -> str:
    return hashlib.sha256(storage.read(location)).hexdigest()


def _each(function: Callable[[str], T], items: Iterable[str]) -> Iterator[tuple[str, T]]:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for group in groups(items, 32 * _AT_ONCE):
            yield from zip(group, pool.map(function, group), strict=True)
