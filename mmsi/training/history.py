"""An adapter's training history, and its loss curve."""

import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from mmsi.grouping import groups
from mmsi.report.plots import line_plot

_MAX_POINTS = 60


@dataclass(slots=True)
class History:
    """A checkpoint's state other than tensors, stored as JSON."""

    losses: list[float | None] = field(default_factory=list)  # Of each step. None: all its samples failed.
    epochs: list[dict[str, Any]] = field(default_factory=list)
    failures: dict[str, list[str]] = field(default_factory=dict)  # The stage and the reason, by sample id.
    seconds: float = 0.0

    @property
    def step(self) -> int:
        return len(self.losses)

    @property
    def has_learned(self) -> bool:
        return any(loss is not None for loss in self.losses)

    def end_epoch(self, validation: dict[str, Any] | None) -> None:
        """`validation` has the `loss` on held-out scenes, and `scores` by task."""
        loss = _mean(self.losses[self.epochs[-1]["step"] if self.epochs else 0 :])
        self.epochs.append({"epoch": len(self.epochs) + 1, "step": self.step, "loss": loss, "validation": validation})

    def curve(self, title: str) -> str:
        """Each point is the mean of the steps since the one before."""
        width = math.ceil(self.step / _MAX_POINTS)
        training = [_mean(group) for group in groups(self.losses, width)]
        held_out = {
            (each["step"] - 1) // width: each["validation"]["loss"] for each in self.epochs if each["validation"]
        }
        series = {"training": training}
        if held_out:
            series["held-out scenes"] = [held_out.get(point) for point in range(len(training))]
        steps = [min(self.step, (point + 1) * width) for point in range(len(training))]
        return line_plot(title, steps, series, "loss of a reply's token", x_label="step")


def _mean(losses: list[float | None]) -> float | None:
    known = [loss for loss in losses if loss is not None]
    return round(fmean(known), 4) if known else None
