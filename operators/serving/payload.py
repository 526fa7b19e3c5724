"""What moves between the server and its replicas. No disk is shared, so work travels with its files."""

import hashlib
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mmsi.chunking.chunk import Chunk, Observations, Question
from mmsi.records import Participant
from operators.execution.batch import Batch


@dataclass(frozen=True, slots=True)
class Payload:
    """One request's work at one stage."""

    batch: Batch
    files: Mapping[str, bytes] = field(default_factory=dict)  # By name: the last part of a location in the work.


def reference_name(content: bytes, typed: str) -> str:
    """Operators cache references by location, so names are content hashes that cannot collide between clients."""
    return hashlib.sha256(content).hexdigest() + extension_of(typed)


def extension_of(typed: str) -> str:
    """All that is kept of a client's file name: it helps FFmpeg to tell the format."""
    extension = posixpath.splitext(typed)[1].lower()
    return extension if re.fullmatch(r"\.[a-z0-9]{1,8}", extension) else ".bin"


def moved(item: Any, folder: str) -> Any:
    """`item` with every file that it names in `folder`."""

    def there(location: str) -> str:
        return posixpath.join(folder, posixpath.basename(location))

    def with_video(record: Any) -> Any:
        return replace(record, video=there(record.video))

    if isinstance(item, Observations):
        return Observations(folder, tuple(map(with_video, item.voices)), tuple(map(with_video, item.faces)))
    participants = renamed(item.participants, there)
    if isinstance(item, Question):
        return replace(item, clip=with_video(item.clip), participants=participants)
    assert isinstance(item, Chunk)
    return replace(with_video(item), clips=tuple(map(with_video, item.clips)), participants=participants)


def renamed(participants: Iterable[Participant], rename: Callable[[str], str]) -> tuple[Participant, ...]:
    return tuple(
        Participant(who.name, tuple(map(rename, who.voices)), tuple(map(rename, who.images))) for who in participants
    )
