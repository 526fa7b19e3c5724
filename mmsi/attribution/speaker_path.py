"""The best sequence of speakers for a sequence of words. Scores and costs are log odds."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from mmsi.attribution.timbre import Floats
from mmsi.records import Word

Indices = NDArray[np.intp]

_PAUSE = 0.15  # Seconds.
_SENTENCE_ENDS = tuple(".?!…。？！؟।")  # noqa: RUF001
_CHANGE_IN_SENTENCE = 4.5
_CHANGE_AT_SENTENCE_END = 1.5
_CHANGE_AT_PAUSE = 0.8


def pauses(words: Sequence[Word]) -> NDArray[np.bool_]:
    """Whether each word but the last is followed by a pause."""
    return np.array([after.start - word.end >= _PAUSE for word, after in pairwise(words)], bool)


def change_costs(words: Sequence[Word]) -> Floats:
    """What it costs to change speaker after each word but the last."""
    ends = np.array([word.text.rstrip("\"'”»)").endswith(_SENTENCE_ENDS) for word in words[:-1]], bool)
    return np.select([pauses(words), ends], [_CHANGE_AT_PAUSE, _CHANGE_AT_SENTENCE_END], _CHANGE_IN_SENTENCE)


def best_path(scores: Floats, costs: Floats) -> Indices:
    """The column for each row of `scores` that gives the highest total, less the costs of changing (Viterbi)."""
    totals, columns = scores[0], np.arange(scores.shape[1])
    origins = []
    for row, cost in zip(scores[1:], costs, strict=True):
        changed = totals.max() - cost
        origins.append(np.where(totals >= changed, columns, totals.argmax()))
        totals = np.maximum(totals, changed) + row
    path = [totals.argmax()]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    return np.array(path[::-1], np.intp)


def posteriors(scores: Floats, costs: Floats) -> Floats:
    """The probability of each column in each row, over all paths (forward-backward)."""
    before = _forward(scores, costs)
    after = _forward(scores[::-1], costs[::-1])[::-1]
    return softmax(before + scores + after, axis=1)


def _forward(scores: Floats, costs: Floats) -> Floats:
    changes = 1 - np.eye(scores.shape[1])
    forward = np.zeros(scores.shape)
    for row, cost in enumerate(costs):
        forward[row + 1] = logsumexp(forward[row] + scores[row] - cost * changes, axis=1)
    return forward
