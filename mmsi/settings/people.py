"""Settings of the stage that finds and names people."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Literal

from pydantic import Field

from mmsi.settings.base import StageSettings


@dataclass(frozen=True, slots=True)
class AppearanceScale:
    """What one appearance model's cosine similarities mean."""

    stranger: float  # Under this, a person is not the one in a reference image, whatever its camera and light.
    same_person: float  # Under this, two people in one scene's recordings are different.
    spread: float  # A lead of this much makes one name e times as likely as another.
    behind_peers: float = math.inf  # How far a weak match may fall short of the other matches in its frame.


# By back end, which is a file in operators/people/. The first whose pattern fits a checkpoint's name loads it.
_DETECTORS = {
    "yolo": (r"\.pt$", 0.4),  # With the confidence at which a detection is a person.
    "detr": ("", 0.7),
}
_EMBEDDERS = {
    # torchreid's trainer names its files like model.pth.tar-150.
    "osnet": (r"\.(pt|tar)[^.]*$", AppearanceScale(stranger=0.45, same_person=0.7, spread=0.06, behind_peers=0.24)),
    "dinov2": ("", AppearanceScale(stranger=0.72, same_person=0.85, spread=0.03, behind_peers=0.12)),
}


class PeopleSettings(StageSettings):
    detector: str = Field(default="facebook/detr-resnet-50", min_length=1)
    """The person detector: a Transformers DETR checkpoint, or an ultralytics `.pt` file."""
    appearance: str = Field(default="facebook/dinov2-small", min_length=1)
    """The appearance model: a Transformers DINOv2 checkpoint, or a file of OSNet person-ReID weights."""
    frames: int = Field(default=5, ge=1, le=64)
    """Frames in which the joint rule looks for a sample's people, the last one included."""
    frame_interval: float = Field(default=0.5, ge=0.04)
    """Seconds between those frames."""
    tracking: Literal["pixels", "detector"] = "pixels"
    """How people are found in the earlier frames: `pixels` follows only those whose name is in doubt, by their
    pixels; `detector` detects and embeds everybody in every frame, which takes several times as long."""
    frame_size: int = Field(default=800, ge=64)
    """Longer side of a frame, in pixels."""
    min_confidence: float | None = Field(default=None, gt=0, le=1)
    """Confidence at which a detection is a person; by default 0.7 for DETR and 0.4 for YOLO."""
    stranger_threshold: float | None = Field(default=None, ge=-1, le=1)
    """Similarity to a reference image under which a person gets no name; by default 0.72 for DINOv2, 0.45 for OSNet."""
    enrolment_threshold: float | None = Field(default=None, ge=-1, le=1)
    """Similarity under which automatic enrolment registers a new face; by default 0.85 for DINOv2, 0.7 for OSNet."""

    @property
    def detector_backend(self) -> str:
        return _backend_for(self.detector, _DETECTORS)

    @property
    def appearance_backend(self) -> str:
        return _backend_for(self.appearance, _EMBEDDERS)

    @property
    def confidence(self) -> float:
        return self.min_confidence or _DETECTORS[self.detector_backend][1]

    @property
    def scale(self) -> AppearanceScale:
        _, scale = _EMBEDDERS[self.appearance_backend]
        if self.stranger_threshold is not None:
            scale = replace(scale, stranger=self.stranger_threshold, behind_peers=math.inf)
        if self.enrolment_threshold is not None:
            scale = replace(scale, same_person=self.enrolment_threshold)
        return scale

    def checkpoints(self) -> Mapping[str, str]:
        return {"people.detector": self.detector, "people.appearance": self.appearance}


def _backend_for(checkpoint: str, backends: Mapping[str, tuple[str, object]]) -> str:
    """By the last part of a path, URI or hub name, which may end in `@revision`."""
    name = PurePosixPath(checkpoint.partition("?")[0]).name.partition("@")[0].lower()
    return next(backend for backend, (pattern, _) in backends.items() if re.search(pattern, name))
