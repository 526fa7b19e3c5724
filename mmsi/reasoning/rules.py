"""The first release's prior: a softmax over turn-taking features, by hand-set rules or from a file of format 1."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from mmsi.reasoning.decision import Belief, softmax
from mmsi.reasoning.turn_taking import FEATURES, features
from mmsi.records import Clip, Cues
from mmsi.tasks import TASKS


class Rules(BaseModel):
    """It always names somebody. A task that it does not list has its hand-set weights."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format_version: Literal[1]
    weights: dict[str, dict[str, float]]

    def belief(self, clip: Clip, cues: Cues, names: Sequence[str], nobody: bool) -> Belief:
        weights = self.weights.get(clip.task, TASKS[clip.task].rules)
        return Belief(softmax(features(cues.utterances, names) @ np.array([weights.get(f, 0.0) for f in FEATURES])))

    def unknown_names(self) -> list[str]:
        used = {feature for weights in self.weights.values() for feature in weights}
        return sorted(self.weights.keys() - TASKS.keys()) + sorted(used - set(FEATURES))


RULES = Rules(format_version=1, weights={})
