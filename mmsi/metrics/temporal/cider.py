"""CIDEr-D, with one reference a hypothesis. Document frequencies come from the given pairs alone."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from mmsi.metrics.temporal.tokens import Tokens

_LONGEST = 4
_LENGTH_SIGMA = 6


def cider(pairs: Sequence[tuple[Tokens, Tokens | None]]) -> float:
    """From 0 to 10. None is a reference that shares no word with any text. A single pair always scores 0."""
    frequency = Counter(
        gram for _, reference in pairs for size in range(1, _LONGEST + 1) for gram in set(_grams(reference or (), size))
    )

    def weights(text: Tokens, size: int) -> dict[Tokens, float]:
        counts = Counter(_grams(text, size))
        return {gram: count * (math.log(len(pairs)) - math.log(frequency[gram] or 1)) for gram, count in counts.items()}

    def score(hypothesis: Tokens, reference: Tokens) -> float:
        sizes = range(1, _LONGEST + 1)
        similarity = fmean(_similarity(weights(hypothesis, size), weights(reference, size)) for size in sizes)
        longer = len(_grams(hypothesis, 2)) - len(_grams(reference, 2))
        return 10 * similarity * math.exp(-(longer**2) / (2 * _LENGTH_SIGMA**2))

    return fmean([score(hypothesis, reference) if reference else 0.0 for hypothesis, reference in pairs] or [0.0])


def _grams(text: Tokens, size: int) -> list[Tokens]:
    return [text[start : start + size] for start in range(len(text) - size + 1)]


def _similarity(hypothesis: dict[Tokens, float], reference: dict[Tokens, float]) -> float:
    norms = math.hypot(*hypothesis.values()) * math.hypot(*reference.values())
    shared = sum(min(hypothesis.get(gram, 0.0), weight) * weight for gram, weight in reference.items())
    return shared / norms if norms else 0.0
