"""Settings of the stage that follows faces."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from pydantic import Field

from mmsi.settings.base import StageSettings

MEDIAPIPE, DLIB, SYNCHRONY = "mediapipe", "dlib", "synchrony"
"""The first two stand for published weights that digests in the code pin. The third needs no weights."""


class FacesSettings(StageSettings):
    OPERATIONAL: ClassVar[frozenset[str]] = StageSettings.OPERATIONAL | {"enabled", "looks_in_prompt", "use_looks"}

    enabled: Literal["auto"] | bool = "auto"
    """`auto` is on in `label`, and in `eval` only for the scenes that have no references."""
    landmarks: str = Field(default=MEDIAPIPE, min_length=1)
    """`mediapipe`, or a folder with copies of its detection, face and iris models."""
    recogniser: str = Field(default=DLIB, min_length=1)
    """`dlib`, or a `.dat` file of dlib's face recognition ResNet."""
    active_speaker: str = Field(default=SYNCHRONY, min_length=1)
    """`synchrony` of lips and sound, or a file of LR-ASD weights, which is then weighed with it."""
    frame_size: int = Field(default=1280, ge=192)
    """Longer side of a frame, in pixels. Faces are found down to about 40 pixels at this size."""
    same_person: float = Field(default=0.55, gt=0)
    """Distance between two face embeddings up to which they show one person."""
    looks_in_prompt: bool = False
    """Tell a model reasoner whom the participants look at."""
    use_looks: bool = True
    """Let the looks that this stage finds weigh in the answers, as gold looks do."""

    def checkpoints(self) -> Mapping[str, str]:
        defaults = {"landmarks": MEDIAPIPE, "recogniser": DLIB, "active_speaker": SYNCHRONY}
        return {f"faces.{key}": name for key, own in defaults.items() if (name := getattr(self, key)) != own}
