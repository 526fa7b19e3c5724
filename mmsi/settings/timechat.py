"""Settings of the TimeChat model."""

from typing import Literal

from pydantic import Field

from mmsi.settings.base import Section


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
    """Its longest reply."""
