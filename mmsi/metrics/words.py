"""Word error rate, and word-level speaker accuracy."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from mmsi.records import Utterance

NEAR_SECONDS = 0.3
_APOSTROPHES = "'\u2019\u02bc"
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Chinese characters.
_WORD = re.compile(f"[{_UNSPACED}]|[^\\s{_UNSPACED}]+")


def normalised_words(text: str) -> list[str]:
    """Without case or apostrophes, and split at spaces and other punctuation. Unspaced scripts go by character."""
    folded = (letter for letter in unicodedata.normalize("NFKC", text).casefold() if letter not in _APOSTROPHES)
    return _WORD.findall("".join(" " if unicodedata.category(letter)[0] in "PS" else letter for letter in folded))


def word_errors(gold: Iterable[Utterance], predicted: Iterable[Utterance]) -> tuple[int, int]:
    """Substitutions, deletions and insertions, and the number of gold words. Speakers are ignored."""
    truth = _transcript(gold)
    return (Levenshtein.distance(truth, _transcript(predicted)), len(truth)) if truth else (0, 0)


def word_speakers(gold: Sequence[Utterance], predicted: Sequence[Utterance]) -> Iterator[bool]:
    """For each timed gold word that nobody talks over, whether the predicted turn at its midpoint has its speaker."""
    timed = [(word.start, word.end, turn.speaker) for turn in gold for word in turn.words]
    if not timed:
        return
    starts, ends, speakers = (np.array(column) for column in zip(*timed, strict=True))
    for start, end, speaker in timed:
        middle = (start + end) / 2
        if all(other == speaker for other in speakers[(starts <= middle) & (middle <= ends)]):
            yield _speaker_at(middle, predicted) == speaker


def _transcript(turns: Iterable[Utterance]) -> list[str]:
    """In the order of speaking: where words have times, a remark made during a long turn goes inside it."""
    pieces = (piece for turn in turns for piece in turn.words or (turn,))
    return [word for piece in sorted(pieces, key=lambda piece: piece.start) for word in normalised_words(piece.text)]


def _speaker_at(time: float, turns: Sequence[Utterance]) -> str | None:
    def gap(turn: Utterance) -> float:
        return max(0.0, turn.start - time, time - turn.end)

    near = [turn for turn in turns if gap(turn) <= NEAR_SECONDS]
    return min(near, key=lambda turn: (gap(turn), turn.end - turn.start)).speaker if near else None
