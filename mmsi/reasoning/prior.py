"""The turn-taking prior: a softmax over weighted features, by default rules or fitted to labelled samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from mmsi.errors import Refusal
from mmsi.reasoning.turn_taking import FEATURES, features
from mmsi.records import Utterance
from mmsi.tasks import TASKS

_L2_PENALTY = 1.0  # Towards the default weights, so that features without data keep them.


@dataclass(frozen=True, slots=True)
class Example:
    utterances: Sequence[Utterance]
    names: Sequence[str]
    answer: str


class Prior(BaseModel):
    """Stored as JSON. A task that it does not list uses its default weights."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format_version: Literal[1]
    weights: dict[str, dict[str, float]]

    def probabilities(self, task: str, utterances: Sequence[Utterance], names: Sequence[str]) -> NDArray[np.float64]:
        return _softmax(features(utterances, names) @ _vector(self.weights.get(task, TASKS[task].rules)))


DEFAULT_PRIOR = Prior(format_version=1, weights={})


def read_prior(stored: bytes, name: str) -> Prior:
    remedy = "Make it again with `mmsi fit-prior`."
    try:
        prior = Prior.model_validate_json(stored)
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join([*map(str, first["loc"]), first["msg"]])
        raise Refusal(f"{name} (reasoning.prior) is not a fitted prior: {problem}. {remedy}") from None
    for task, weights in prior.weights.items():
        if unknown := sorted({task} - set(TASKS)) or sorted(set(weights) - set(FEATURES)):
            raise Refusal(f"{name} (reasoning.prior) has an unknown task or feature, {unknown[0]!r}. {remedy}")
    return prior


def fit_prior(examples: Mapping[str, Sequence[Example]]) -> Prior:
    """A conditional logistic regression for each task."""
    return Prior(format_version=1, weights={task: _fit(task, rows) for task, rows in examples.items()})


def _fit(task: str, examples: Sequence[Example]) -> dict[str, float]:
    from scipy.optimize import minimize

    rules = _vector(TASKS[task].rules)
    rows = [(features(row.utterances, row.names), row.names.index(row.answer)) for row in examples]

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        value = _L2_PENALTY / 2 * float(np.sum((weights - rules) ** 2))
        gradient = _L2_PENALTY * (weights - rules)
        for table, answer in rows:
            probabilities = _softmax(table @ weights)
            value -= np.log(probabilities[answer])
            gradient += probabilities @ table - table[answer]
        return value, gradient

    fitted = minimize(loss, rules, jac=True, method="L-BFGS-B").x
    return {feature: round(float(weight), 4) for feature, weight in zip(FEATURES, fitted, strict=True)}


def _vector(weights: Mapping[str, float]) -> NDArray[np.float64]:
    return np.array([weights.get(feature, 0.0) for feature in FEATURES])


def _softmax(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    odds = np.exp(scores - scores.max())
    return odds / odds.sum()
