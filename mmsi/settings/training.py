"""Settings of `mmsi train`. The defaults are the paper's; an architecture may bring others."""

from typing import ClassVar

from pydantic import Field

from mmsi.settings.base import Section


class TrainingSettings(Section):
    OPERATIONAL: ClassVar[frozenset[str]] = frozenset({"workers"})

    epochs: int = Field(default=3, ge=1)
    """Passes over the training samples."""
    batch_size: int | None = Field(default=None, ge=1)
    """Samples in one step, over all workers. By default, one for each worker."""
    learning_rate: float = Field(default=1e-4, gt=0)
    """The rate at the end of the warm-up, from which it falls along a cosine."""
    warmup: float = Field(default=0.1, ge=0, le=1)
    """The share of the steps over which the rate rises."""
    warmup_from: float = Field(default=0.0, ge=0, le=1)
    """The share of `learning_rate` from which it rises."""
    decay_to: float = Field(default=0.0, ge=0, le=1)
    """The share of `learning_rate` to which it falls."""
    weight_decay: float = Field(default=0.0, ge=0)
    """AdamW's, on matrices alone."""
    rank: int = Field(default=8, ge=1)
    """LoRA's rank."""
    alpha: int | None = Field(default=None, ge=1)
    """LoRA's scale, times its rank. By default, twice the rank."""
    dropout: float = Field(default=0.0, ge=0, lt=1)
    """LoRA's dropout."""
    per_task: bool = True
    """Train one adapter for each task, and not one for all."""
    shuffle_players: bool = True
    """Number the players of every sample at random, anew in each epoch."""
    validation_share: float = Field(default=0.1, ge=0, le=0.5)
    """About this share of the samples is held out, in whole scenes; 0 trains on all."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Of the first weights, the order of the samples and all else that is drawn."""
    workers: int | None = Field(default=None, ge=1)
    """Ray Train workers. By default, one for each GPU, or else one."""

    @property
    def lora_alpha(self) -> int:
        return self.alpha or 2 * self.rank
