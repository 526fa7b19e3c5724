"""Checking Whisper's words against the sound: it invents some, repeats some and skips some."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from mmsi.records import Word
from operators.asr.voice_activity import Span

Segments = tuple[tuple[Word, ...], ...]

_NEAR_SPEECH = 0.4  # Seconds. Word times and voice activity each err by about half of this.
_PAUSE = 0.15  # No word holds a longer silence.
_DECAY = 0.15  # Whisper ends a word about this long before its sound dies away.
_MIN_WORD_SECONDS = 0.06  # Seconds a word, over a phrase: faster than anybody speaks.
_MIN_LOOP_WORDS = 6  # Words. "No, no, no" is speech.
_STUTTER = re.compile(r"(\D{1,12}?)\1{7,}")
_SKIPPED_SPEECH = 0.8  # Seconds of speech without a word that are worth transcribing again.


def cleaned(segments: Segments, speech: Sequence[Span]) -> Segments:
    """Without loops and words that nobody spoke, and with each word's times trimmed to the speech."""
    words = [word for segment in segments for word in segment]
    looped = _looped(words)
    fitted = iter([None if index in looped else _fitted(word, speech) for index, word in enumerate(words)])
    kept = [tuple(word for _ in segment if (word := next(fitted)) is not None) for segment in segments]
    return tuple(segment for segment in kept if segment)


def skipped(segments: Segments, speech: Sequence[Span]) -> list[Span]:
    """The gaps between words that contain speech."""
    words = [word for segment in segments for word in segment]
    edges = [(0.0, 0.0), *((word.start, word.end) for word in words), (float("inf"), float("inf"))]
    gaps = [_overlaps(speech, before[1], after[0]) for before, after in pairwise(edges)]
    return [(parts[0][0], parts[-1][1]) for parts in gaps if _length(parts) >= _SKIPPED_SPEECH]


def _looped(words: Sequence[Word]) -> set[int]:
    """The indices of repeats that cannot have been spoken, since the alignment found no time for one of them."""
    texts = [re.sub(r"\W", "", word.text.lower()) for word in words]
    looped: set[int] = set()
    for size in range(1, len(words) // 2 + 1):
        first = 0
        while first + 2 * size <= len(words):
            phrase, last = texts[first : first + size], first + size
            while texts[last : last + size] == phrase:
                last += size
            repeats = last - first > size and last - first >= _MIN_LOOP_WORDS
            copies = range(first, last, size)
            if repeats and any(words[at + size - 1].end - words[at].start < size * _MIN_WORD_SECONDS for at in copies):
                looped.update(range(first + size, last))
            first = max(first + 1, last - size)
    return looped


def _fitted(word: Word, speech: Sequence[Span]) -> Word | None:
    if not _overlaps(speech, word.start - _NEAR_SPEECH, word.end + _NEAR_SPEECH):
        return None
    word = replace(word, text=_STUTTER.sub(r"\1\1\1", word.text))
    # The alignment leaves no gaps, so a word next to a pause includes it, and often the edge of another word too.
    runs: list[list[Span]] = []
    for part in _overlaps(speech, word.start, word.end):
        if runs and part[0] - runs[-1][-1][1] < _PAUSE:
            runs[-1].append(part)
        else:
            runs.append([part])
    if not runs:
        return word
    own = max(runs, key=lambda run: _length(run) - _DECAY * (run[0][0] == word.start))
    return replace(word, start=own[0][0], end=own[-1][1])


def _overlaps(spans: Sequence[Span], start: float, end: float) -> list[Span]:
    return [(max(first, start), min(last, end)) for first, last in spans if max(first, start) < min(last, end)]


def _length(spans: Sequence[Span]) -> float:
    return sum(end - start for start, end in spans)
