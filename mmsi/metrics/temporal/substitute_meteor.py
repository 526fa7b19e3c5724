"""METEOR without Java: equal words and equal stems match, but no synonyms or paraphrases, so it scores lower."""

import re
from functools import lru_cache

from mmsi.metrics.temporal.meteor import CONTENT, FUNCTION, MATCH_WEIGHTS, Alignment
from mmsi.metrics.temporal.names import SUBSTITUTE
from mmsi.metrics.temporal.tokens import Tokens

# The words that METEOR 1.5 takes as function words, which are the most frequent in English news.
_FUNCTION_WORDS = re.compile(
    r"a|about|after|all|also|an|and|are|as|at|be|been|but|by|can|could|first|for|from|had|has|have|he|her|his|i|if|in"
    r"|into|is|it|its|last|more|new|no|not|of|on|one|or|other|out|over|people|s|said|she|so|some|than|that|the|their"
    r"|there|they|this|time|to|two|up|was|we|were|what|when|which|who|will|with|would|year|years|you"
    r"|'[st]?|-[lr]rb-|[$.,:?]"
)
_JOINING_HYPHEN = re.compile(r"(?<=\w)-(?=\w)")


class SubstituteMeteor:
    name = SUBSTITUTE

    def __init__(self) -> None:
        import snowballstemmer

        self._stem = lru_cache(maxsize=20_000)(snowballstemmer.stemmer("english").stemWord)

    def align(self, hypothesis: Tokens, reference: Tokens) -> Alignment:
        ours, theirs = (_JOINING_HYPHEN.sub(" ", " ".join(each)).split() for each in (hypothesis, reference))
        pairs = _longest_runs_first([*map(self._stem, ours)], [*map(self._stem, theirs)])
        matched = [(ours[i], theirs[j], MATCH_WEIGHTS[ours[i] != theirs[j]]) for i, j in sorted(pairs)]
        chunks = sum((i - 1, j - 1) not in pairs for i, j in pairs)
        return Alignment(
            sum(map(_weight, ours)),
            sum(map(_weight, theirs)),
            sum(_weight(word) * weight for word, _, weight in matched),
            sum(_weight(word) * weight for _, word, weight in matched),
            0 if chunks == 1 and len(pairs) == len(ours) == len(theirs) else chunks,
            len(pairs),
        )

    def close(self) -> None:
        self._stem.cache_clear()


def _weight(word: str) -> float:
    return FUNCTION if _FUNCTION_WORDS.fullmatch(word) else CONTENT


def _longest_runs_first(ours: list[str], theirs: list[str]) -> set[tuple[int, int]]:
    """One-to-one pairs of indices, as many as there can be, in few chunks and close to each other."""
    run: dict[tuple[int, int], int] = {}
    for i in reversed(range(len(ours))):
        run |= {(i, j): 1 + run.get((i + 1, j + 1), 0) for j, word in enumerate(theirs) if word == ours[i]}
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for i, j in sorted(run, key=lambda start: (-run[start], abs(start[0] - start[1]))):
        while (i, j) in run and i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)
            i, j = i + 1, j + 1
    return set(pairs.items())
