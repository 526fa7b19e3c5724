"""METEOR 1.5's formula for English, and what a scorer must provide to be used with it."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from mmsi.metrics.temporal.tokens import Tokens

MATCH_WEIGHTS = (1.0, 0.6, 0.8, 0.6)  # Exact, stem, synonym, paraphrase.
CONTENT, FUNCTION = 0.75, 0.25
_ALPHA, _BETA, _GAMMA = 0.85, 0.2, 0.6


class MeteorError(Exception):
    """The scorer cannot be run. The message gives the cause and the remedy."""


class Alignment(NamedTuple):
    """What the formula needs of aligned sentences. All but the last two are weighted counts of words."""

    hypothesis_length: float
    reference_length: float
    hypothesis_matched: float
    reference_matched: float
    chunks: float  # None are counted where the two sentences match whole and in order.
    matches: float


class Meteor(Protocol):
    name: str

    def align(self, hypothesis: Tokens, reference: Tokens) -> Alignment: ...

    def close(self) -> None: ...


def score(alignments: Iterable[Alignment]) -> float:
    """From 0 to 1. Several alignments are pooled, not averaged."""
    total = Alignment(*map(sum, zip(Alignment(0, 0, 0, 0, 0, 0), *alignments, strict=True)))
    if not total.matches:
        return 0.0
    precision = total.hypothesis_matched / total.hypothesis_length
    recall = total.reference_matched / total.reference_length
    mean = precision * recall / (_ALPHA * precision + (1 - _ALPHA) * recall)
    return float(mean * (1 - _GAMMA * (total.chunks / total.matches) ** _BETA))
