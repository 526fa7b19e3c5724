"""Turns as subtitles that can be read: two short lines at most, for a few seconds."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from mmsi.records import Utterance, Word

LINE_WIDTH = 42  # Broadcasters' usual limits.
LONGEST_SECONDS = 7.0
_SHORTEST_SECONDS = 1.0
_BRIEFEST_SECONDS = 0.05  # Players drop a subtitle that has no length.
_UNBROKEN_CHARACTERS = 8  # Of a script without spaces, where the words have no times.
_PUNCTUATION_SCORES = dict.fromkeys(".?!\u3002\uff1f\uff01", 0.35) | dict.fromkeys(",;:\u3001\uff0c", 0.2)


@dataclass(frozen=True, slots=True)
class Subtitle:
    speaker: str | None
    start: float
    end: float
    lines: tuple[str, ...]


def subtitles_of(turns: Iterable[Utterance], *, named: bool = False) -> list[Subtitle]:
    """In order of time. With `named`, each first line leaves room for `Name: `."""
    found = []
    for turn in turns:
        speaker = one_line(turn.speaker or "") or None
        indent = min(_width(speaker) + 2, LINE_WIDTH // 2) if named and speaker else 0
        for words, lines in _pieces(_timed_words(turn), indent):
            start = words[0].start
            end = min(max(word.end for word in words), start + LONGEST_SECONDS)
            found.append(Subtitle(speaker, start, max(end, start + _BRIEFEST_SECONDS), lines))
    found.sort(key=lambda subtitle: subtitle.start)
    # Short subtitles are extended, up to the next one. The last is not, since it could outlast its recording.
    extended = [
        replace(one, end=max(one.end, min(one.start + _SHORTEST_SECONDS, following.start)))
        for one, following in pairwise(found)
    ]
    return extended + found[-1:]


def one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()


def clock(seconds: float, decimal_mark: str = ".") -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}{decimal_mark}{milliseconds % 1000:03}"


def _timed_words(turn: Utterance) -> list[Word]:
    """Where the words have no times, they share the turn's by their lengths."""
    if turn.words:
        return [word for word in turn.words if one_line(word.text)]
    parts = []
    for word in one_line(turn.text).split():
        step = _UNBROKEN_CHARACTERS if _width(word) > max(len(word), LINE_WIDTH // 2) else len(word)
        parts += [" " * (not at) + word[at : at + step] for at in range(0, len(word), step)]
    edges = [0, *accumulate(map(len, parts))]
    times = [turn.start + (turn.end - turn.start) * edge / (edges[-1] or 1) for edge in edges]
    return [Word(start, end, part) for (start, end), part in zip(pairwise(times), parts, strict=True)]


def _pieces(words: Sequence[Word], indent: int) -> Iterator[tuple[Sequence[Word], tuple[str, ...]]]:
    waiting = [words] if words else []
    while waiting:
        piece = waiting.pop()
        lines = _lines(piece, indent) if piece[-1].end - piece[0].start <= LONGEST_SECONDS else None
        if lines or len(piece) == 1:
            yield piece, lines or (_text(piece),)
        else:
            cut = _best_cut(piece)
            waiting += [piece[cut:], piece[:cut]]


def _best_cut(words: Sequence[Word]) -> int:
    """Near the middle, and at a pause or a punctuation mark if there is one."""

    def score(cut: int) -> float:
        pause = min(1.0, max(0.0, words[cut].start - words[cut - 1].end))
        return _PUNCTUATION_SCORES.get(words[cut - 1].text[-1], 0) + pause / 3 - abs(cut / len(words) - 0.5)

    return max(range(1, len(words)), key=score)


def _lines(words: Sequence[Word], indent: int) -> tuple[str, ...] | None:
    """One line, or the two most even ones. None if they need more."""
    total = indent + _width(_text(words))
    if total <= LINE_WIDTH:
        return (_text(words),)
    if total > 2 * LINE_WIDTH + 1:
        return None
    pairs = [(_text(words[:cut]), _text(words[cut:])) for cut in range(1, len(words))]
    widths = {pair: max(indent + _width(pair[0]), _width(pair[1])) for pair in pairs}
    return min((pair for pair in pairs if widths[pair] <= LINE_WIDTH), key=widths.__getitem__, default=None)


def _text(words: Sequence[Word]) -> str:
    return one_line("".join(word.text for word in words))


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in ("W", "F") else 1 for character in text)
