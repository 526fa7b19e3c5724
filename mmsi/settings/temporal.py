"""Settings of the temporal tasks and of the TimeChat model."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from mmsi.settings.base import Section
from mmsi.settings.reasoning import ReasoningSettings


class TemporalSettings(Section):
    frames: int | None = Field(default=None, ge=1, le=1024)
    """Frames spread over each clip. By default 16, or 96 for a TimeChat model."""
    frame_size: int | None = Field(default=None, ge=56)
    """A frame's longer side, in pixels. By default `reasoning.frame_size`, or 560 for a TimeChat model."""
    transcript: bool = False
    """Give the model the timed transcript, from the ASR pool."""
    sound: bool = False
    """Give the clip's sound to a model that can hear."""
    wording: int | None = Field(default=None, ge=0, le=5)
    """Ask every sample in this one of the six wordings. By default, its id chooses."""
    cut_to_duration: bool = False
    """Cut predicted spans to the clip. The official scorers do not, so leave it off for benchmark figures."""

    captioner: str | None = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
    """The model that describes frames for the caption reasoners; null leaves that to `reasoning.model`."""
    caption_frames: int = Field(default=50, ge=1, le=1024)
    """Frames that are described in each clip."""
    caption_tokens: int = Field(default=64, ge=1)
    """The longest description of a frame."""
    detector: str = "facebook/detr-resnet-50"
    """The DETR checkpoint that finds objects for the videochat-text reasoner."""

    def checkpoints(self, reasoning: ReasoningSettings) -> Mapping[str, str]:
        """The models that the reasoning stage loads beside its own, by setting name."""
        models = {
            "temporal.captioner": self.captioner if reasoning.reads_captions else None,
            "temporal.detector": self.detector if reasoning.reads_detections else None,
        }
        return {setting: name for setting, name in models.items() if name}


class TimeChatSettings(Section):
    window: int | None = Field(default=None, ge=1)
    """Frames in each window of the video Q-Former. By default, as the adapter or model was trained."""
    stride: int | None = Field(default=None, ge=1)
    """Frames from the start of one window to the next. By default, as the adapter or model was trained."""
    time_tokenizer: Literal["bert", "llama"] | None = None
    """Whose tokens spell a frame's time for the frame Q-Former. By default, as the adapter or model says."""
    temperature: float = Field(default=1.0, ge=0)
    """The temperature of its replies; 0 writes greedily."""
    top_p: float = Field(default=0.8, gt=0, le=1)
    """Sample among the likeliest tokens that together have this probability."""
    max_new_tokens: int = Field(default=512, ge=1)
    """Its longest reply. Prompt and reply share the model's 2,048 tokens."""
