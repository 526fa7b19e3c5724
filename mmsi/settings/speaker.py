"""Settings of speaker verification."""

from collections.abc import Mapping

from pydantic import Field

from mmsi.settings.base import StageSettings

RESEMBLYZER = "resemblyzer"
"""Stands for the GE2E weights in one release of Resemblyzer, which a digest in the code pins."""


class SpeakerSettings(StageSettings):
    model: str = RESEMBLYZER
    """`resemblyzer`, a copy of its pretrained.pt, or a SpeechBrain ECAPA checkpoint."""
    threshold: float | None = Field(default=None, ge=-1, le=1)
    """Similarity to the nearest reference under which a voice is a stranger's; -1 names everybody.
    If unset, the model's own: 0.78 for GE2E, and 0.3 for ECAPA."""

    def checkpoints(self) -> Mapping[str, str]:
        return {} if self.model == RESEMBLYZER else {"speaker.model": self.model}
