"""What a small pretrained text encoder adds: the pronoun's sense in its context, and the pronoun that suits a name."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from mmsi.errors import ModelError
from mmsi.metrics.sentences import SentenceModel
from mmsi.reasoning.evidence.exchange import Exchange, Features
from mmsi.settings.reasoning import SHIPPED_PRIOR

MODEL = "Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9"

_BEFORE, _AFTER = 140, 70  # Characters of context.
_AXES = 48
_SCALE = 0.4  # Of a typical axis, so that the weights' spread suits these features as it does the others.
_USUALLY_SHE = ("Mary", "Susan", "Emily", "Karen", "Sophie", "Rachel", "Fatima", "Olga")
_USUALLY_HE = ("John", "David", "Michael", "Peter", "Thomas", "Robert", "Ahmed", "Igor")


class Encoder(BaseModel):
    """A model, and the principal axes of its states, whose weights a prior holds."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    model: str
    centre: list[float]
    axes: list[list[float]]

    @classmethod
    def fitted_to(cls, exchanges: Sequence[Exchange]) -> "Encoder":
        states = np.array([_state(MODEL, *_context(exchange)) for exchange in exchanges], dtype=np.float64)
        centre = states.mean(axis=0)
        _, sizes, axes = np.linalg.svd(states - centre, full_matrices=False)
        axes = axes[:_AXES] * _SCALE / (sizes[:_AXES].mean() / len(states) ** 0.5 or 1)
        return cls(model=MODEL, centre=centre.round(3).tolist(), axes=axes.round(3).tolist())

    def load(self) -> None:
        _model(self.model)

    def of_nobody(self, exchange: Exchange) -> Features:
        if not exchange.last.text:
            return {}
        values = np.array(self.axes) @ (_state(self.model, *_context(exchange)) - self.centre)
        return {f"axis_{n}": value for n, value in enumerate(values.tolist())}

    def suits_she(self, name: str) -> float:
        """From -1, for a first name that text goes on to call "he", to 1. A label such as Player2 has 0."""
        first = name.replace("_", " ").rpartition(",")[2].split()[:1]
        return _suits_she(self.model, first[0]) if first and first[0].isalpha() else 0.0


def _context(exchange: Exchange) -> tuple[str, int]:
    """The text around the pronoun, and the pronoun's offset in it."""
    text = exchange.last.text
    offset = min(exchange.offset, max(0, len(text) - 1))
    before = "".join(f"{turn.text} - " for turn in exchange.earlier[-1:]) + text[:offset]
    return before[-_BEFORE:] + text[offset : offset + _AFTER], len(before[-_BEFORE:])


@lru_cache(maxsize=8_192)
def _state(model: str, text: str, offset: int) -> NDArray[np.float32]:
    word, whole = _model(model).states(text, offset)
    return word + whole


@lru_cache(maxsize=8_192)
def _suits_she(model: str, name: str) -> float:
    embed = _model(model)
    she, he = embed(_USUALLY_SHE).mean(axis=0), embed(_USUALLY_HE).mean(axis=0)
    return float(np.clip(2 * (embed([name])[0] - (she + he) / 2) @ (she - he) / np.square(she - he).sum(), -1, 1))


@cache
def _model(name: str) -> SentenceModel:
    try:
        return SentenceModel(name)
    except ModelError as error:
        raise ModelError(
            f"cannot load {name}, the prior's text encoder ({error.__cause__ or error}). Run `mmsi fetch` where the "
            f"hub can be reached, or use a prior without a model: {SHIPPED_PRIOR}, or one fitted with "
            f"`--start {SHIPPED_PRIOR}`."
        ) from error
