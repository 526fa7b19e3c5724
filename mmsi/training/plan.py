"""One adapter's training: what is held out, and what each step holds. Nothing here depends on the workers."""

import math
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mmsi.grouping import groups
from mmsi.run.fingerprint import digest
from mmsi.settings import Settings
from mmsi.training.examples import TrainingSample

_MAX_HELD_OUT = 500  # A standard error of about two points. More would only take time from training.
_MAX_VALIDATIONS = 10


@dataclass(frozen=True, slots=True)
class TrainingPlan:
    name: str
    settings: Settings
    samples: tuple[TrainingSample, ...]
    held_out: tuple[TrainingSample, ...]
    folder: str  # Where the adapter goes.
    card: Mapping[str, Any]  # What is stored beside it, as far as known before training.

    @property
    def batch_size(self) -> int:
        return self.settings.training.batch_size or 1

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.samples) / self.batch_size)

    @property
    def steps(self) -> int:
        return self.settings.training.epochs * self.steps_per_epoch

    def batches(self, epoch: int) -> list[list[TrainingSample]]:
        order = random.Random(seed_of(self.settings, epoch)).sample(self.samples, len(self.samples))
        return list(groups(order, self.batch_size))

    def learning_rate(self, step: int) -> float:
        """Linear warm-up, then cosine decay. `step` counts from 0."""
        training = self.settings.training
        warmup_steps = round(training.warmup * self.steps)
        if step < warmup_steps:
            floor, height = training.warmup_from, (step + 1) / (warmup_steps + 1)
        else:
            floor, height = (
                training.decay_to,
                (1 + math.cos(math.pi * (step - warmup_steps) / (self.steps - warmup_steps))) / 2,
            )
        return training.learning_rate * (floor + (1 - floor) * height)

    def validates_after(self, epoch: int) -> bool:
        epochs = self.settings.training.epochs
        return bool(self.held_out) and (epochs - 1 - epoch) % math.ceil(epochs / _MAX_VALIDATIONS) == 0


def seed_of(settings: Settings, epoch: int, sample_id: str = "") -> int:
    return int(digest(settings.training.seed, epoch, sample_id), 16) >> 1


def held_out_scenes(samples: Sequence[TrainingSample], share: float) -> set[str]:
    """Whole scenes, since the samples of one share their people and often their turns.

    The choice does not depend on any seed or setting but `share`, so that two trainings can be compared.
    """
    sizes = Counter(sample.clip.scene for sample in samples)
    if not share or len(sizes) < 2:
        return set()
    scenes = sorted(sizes, key=digest)
    room, chosen = min(share * len(samples), _MAX_HELD_OUT), set()
    for scene in scenes:
        if sizes[scene] <= room:
            chosen.add(scene)
            room -= sizes[scene]
    return chosen or {min(scenes, key=sizes.__getitem__)}
