"""The small pictures and sounds inside a report."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from mmsi.records import Clip


@dataclass(frozen=True, slots=True)
class PreviewRequest:
    kind: Literal["frame", "image", "voice"]
    location: str
    before: float | None = None  # For a frame. None: the recording's last.


@dataclass(frozen=True, slots=True)
class Preview:
    """A JPEG or an MP3, or the reason why there is none."""

    content: bytes = b""
    media_type: Literal["image/jpeg", "audio/mpeg"] = "image/jpeg"
    missing: str = ""

    @property
    def uri(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.content).decode()}"


Previews = Mapping[PreviewRequest, Preview]


def last_frame(clip: Clip) -> PreviewRequest | None:
    return PreviewRequest("frame", clip.video, clip.end) if clip.video else None
