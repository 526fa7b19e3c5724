"""The interface between the trainer and an architecture.

An architecture is a subclass of `Trainable` and a line in `ARCHITECTURES`. The trainer does the rest: the order of the
samples, decoding, the optimiser and its schedule, the workers, checkpoints, bad samples, validation and the records.

- Every parameter of `model` that requires a gradient is trained and checkpointed, LoRA's or not. Keep those in
  float32. The trainer adds no autocast of its own.
- `DEFAULTS` replaces the defaults of `training.*`, and `settings.training` arrives with them applied. A schedule that
  rises from 1e-6 to 3e-5 over a fifth of the steps and falls to 1e-5, in one adapter for all tasks, is
  `{"learning_rate": 3e-5, "warmup": 0.2, "warmup_from": 1 / 30, "decay_to": 1 / 3, "per_task": False}`.
- `settings.reasoning.adapter`, if it is set, is the adapter to start from.
- Torch is seeded before the constructor and before each call of `loss`. Draw all else from `Example.seed`, and keep no
  state that changes in training but the parameters, or a resumed training would end with other weights.
"""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from mmsi.reasoning.conversation import Backend
from mmsi.settings import Settings
from mmsi.training.examples import Example
from operators.runtime import Runtime

if TYPE_CHECKING:
    import torch

ARCHITECTURES = {"timechat": "operators.timechat.training:TrainableTimeChat"}
"""By the `model_type` in the model's config.json. Any other is a Transformers chat model."""
_CHAT_MODEL = "operators.training.trainable_chat:TrainableChatModel"

P = TypeVar("P")


class Trainable(ABC, Generic[P]):
    DEFAULTS: ClassVar[Mapping[str, Any]] = {}
    DRAWS_FRAMES: ClassVar[bool] = False
    """In training, cut the clip into as many intervals as it has frames, and draw one frame from each."""

    model: "torch.nn.Module"
    media: frozenset[str]
    """Which of image, audio and video it takes, as `Backend.media`."""
    micro_batch_size: int = 1
    """The most examples in one call of `loss`. A larger batch adds up the gradients of several."""

    @abstractmethod
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        """Load the model onto `hardware.device()`. Raises Refusal if it cannot be loaded."""

    @abstractmethod
    def prepare(self, example: Example) -> P:
        """All the work that needs no model. Runs in other threads. Raising skips the sample."""

    @abstractmethod
    def loss(self, batch: Sequence[P]) -> tuple["torch.Tensor", int]:
        """The cross-entropy, summed over the replies' tokens, and how many those are."""

    @abstractmethod
    def backend(self) -> Backend:
        """The model as it is now, for validation. Its requests name no adapter, and it is dropped afterwards."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write what `--adapter` loads into an empty local folder."""

    def set_training(self, training: bool) -> None:
        self.model.train(training)


def trainable_of(model_type: str | None) -> type[Trainable[Any]]:
    return pkgutil.resolve_name(ARCHITECTURES.get(model_type or "", _CHAT_MODEL))


def defaults_of(model_type: str | None) -> Mapping[str, Any]:
    # A chat model has none, and importing it would cost the driver many seconds.
    return trainable_of(model_type).DEFAULTS if model_type in ARCHITECTURES else {}
