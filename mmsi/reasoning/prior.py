"""The prior: a softmax over the participants and each way of meaning nobody, with weights for their evidence."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import resources
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from mmsi.errors import Refusal
from mmsi.reasoning.decision import Belief, Distribution, softmax
from mmsi.reasoning.evidence import Evidence, evidence_of, hindsight_of
from mmsi.reasoning.evidence.encoder import Encoder
from mmsi.reasoning.rules import RULES, Rules
from mmsi.records import MEANS, Clip, Cues
from mmsi.tasks import TASKS

PARTICIPANT, ANY_KIND = "participant", "nobody"
KINDS = tuple(kind for kind in MEANS if kind != ANY_KIND)
Weights = dict[str, dict[str, float]]
"""By feature, for a PARTICIPANT and for each of KINDS. Those of ANY_KIND count for every kind."""

_KNOWN_KIND = 0.5  # The share of nobody's probability from which an answer states a kind.


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class TaskPrior(_Stored):
    weights: Weights
    threshold: float = Field(ge=0, le=1)  # The least probability at which somebody is named, if nobody may be.
    hindsight: Weights = {}  # Added to the others where the later turns are given.
    kinds_known: bool = True  # False: it was fitted on labels that say only `nobody`.


class Prior(_Stored):
    format_version: Literal[2]
    tasks: dict[str, TaskPrior]
    encoder: Encoder | None = None

    def belief(self, clip: Clip, cues: Cues, names: Sequence[str], nobody: bool) -> Belief:
        """Without `nobody`, the probabilities are those given that somebody is meant."""
        if (own := self.tasks.get(clip.task)) is None:
            return RULES.belief(clip, cues, names, nobody)
        found = scores(own.weights, evidence_of(clip, cues, names, self.encoder))
        if clip.later:
            found += scores(own.hindsight, hindsight_of(clip, cues, names))
        if not nobody:
            return Belief(softmax(found[: len(names)]), calibrated=True)
        people, kinds = np.split(softmax(found), [len(names)])
        known = own.kinds_known and kinds.max() >= _KNOWN_KIND * kinds.sum()
        means = KINDS[int(kinds.argmax())] if known else "nobody"
        return Belief(np.append(people, kinds.sum()), calibrated=True, threshold=own.threshold, means=means)

    def unknown_names(self) -> list[str]:
        used = {option for own in self.tasks.values() for option in (*own.weights, *own.hindsight)}
        return sorted(self.tasks.keys() - TASKS.keys()) + sorted(used - {PARTICIPANT, *MEANS})

    def as_json(self) -> bytes:
        return f"{json.dumps(self.model_dump(), separators=(',', ':'))}\n".encode()


def scores(weights: Weights, evidence: Evidence) -> Distribution:
    """The log-odds of each participant, and then of each of KINDS."""

    def weighed(option: str, features: Mapping[str, float]) -> float:
        own = weights.get(option, {})
        return sum(own.get(name, 0.0) * value for name, value in features.items())

    shared = weighed(ANY_KIND, evidence.nobody)
    people = [weighed(PARTICIPANT, features) for features in evidence.participants]
    return np.array([*people, *(shared + weighed(kind, evidence.nobody) for kind in KINDS)], dtype=np.float64)


@cache
def shipped_prior(name: str) -> Prior:
    return Prior.model_validate_json(resources.files(__package__).joinpath(f"shipped/{name}.json").read_bytes())


def read_prior(stored: bytes, name: str) -> Prior | Rules:
    remedy = "Make it again with `mmsi fit-prior`."
    either: TypeAdapter[Prior | Rules] = TypeAdapter(Annotated[Prior | Rules, Field(discriminator="format_version")])
    try:
        prior = either.validate_json(stored)
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join([*map(str, first["loc"][1:]), first["msg"]])
        raise Refusal(f"{name} (reasoning.prior) is not a fitted prior: {problem}. {remedy}") from None
    if unknown := prior.unknown_names():
        raise Refusal(f"{name} (reasoning.prior) has an unknown task or feature, {unknown[0]!r}. {remedy}")
    return prior
