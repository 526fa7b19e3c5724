"""Checking Whisper's words against the sound: it invents some, repeats some and skips some."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

from mmsi.records import Word
from operators.asr.transcript import Transcript
from operators.asr.voice_activity import Span

Segments = tuple[tuple[Word, ...], ...]

_NEAR_SPEECH = 0.4  # Seconds. Word times and voice activity each err by about half of this.
_PAUSE = 0.15  # No word holds a longer silence.
_DECAY = 0.15  # Whisper ends a word about this long before its sound dies away.
_MIN_WORD_SECONDS = 0.06  # Seconds a word, over a phrase: faster than anybody speaks.
_MIN_LOOP_WORDS = 6  # Words. "No, no, no" is speech.
_STUTTER = re.compile(r"(\D{1,12}?)\1{7,}")
_LONGEST_WORD = 2.0  # Seconds of speech. The alignment stretches a word over what Whisper skipped.
_BLIP = 0.35  # Seconds. Voice activity takes the start of some notes for speech.
_GUESS, _LIKELY = 0.15, 0.5  # Probabilities, of a word or a language.
_PERHAPS_NO_SPEECH, _NO_SPEECH = 0.4, 0.6  # Whisper's own probability of that.


def is_invented(transcript: Transcript) -> bool:
    """Given music or noise, Whisper doubts that anybody speaks, guesses a first word, and goes on from there."""
    words = [word for segment in transcript.segments for word in segment]
    if not words or transcript.no_speech_probability < _PERHAPS_NO_SPEECH:
        return False
    doubted = min(transcript.language_probability, fmean(word.score for word in words)) < _LIKELY
    return doubted and (words[0].score < _GUESS or transcript.no_speech_probability >= _NO_SPEECH)


def trusted(segments: Segments, speech: Sequence[Span], *, again: bool) -> Segments:
    """Without guesses at a blip, and words that last seconds. Heard `again`, a likely word may be that long."""

    def is_stretched(word: Word) -> bool:
        excused = (again and word.score >= _LIKELY) or any(map(str.isdigit, word.text))
        return seconds(speech, word.start, word.end) > _LONGEST_WORD and not excused

    def is_guess(words: Sequence[Word]) -> bool:
        around = seconds(speech, words[0].start - _NEAR_SPEECH, words[-1].end + _NEAR_SPEECH)
        return around < _BLIP and words[0].score < _GUESS

    kept = (tuple(word for word in words if not is_stretched(word)) for words in segments if not is_guess(words))
    return tuple(filter(None, kept))


def cleaned(segments: Segments, speech: Sequence[Span]) -> Segments:
    """Without loops and words that nobody spoke, and with each word's times trimmed to the speech."""
    words = [word for segment in segments for word in segment]
    looped = _looped(words)
    fitted = iter([None if index in looped else _fitted(word, speech) for index, word in enumerate(words)])
    kept = [tuple(word for _ in segment if (word := next(fitted)) is not None) for segment in segments]
    return tuple(segment for segment in kept if segment)


def skipped(segments: Segments, speech: Sequence[Span], least: float) -> list[Span]:
    """The gaps between words that hold at least so many seconds of speech."""
    gaps = [_overlaps(speech, *gap) for gap in between(segments)]
    return [(parts[0][0], parts[-1][1]) for parts in gaps if _length(parts) >= least]


def between(segments: Segments, length: float = math.inf, margin: float = 0.0) -> list[Span]:
    """The gaps before, between and after the words."""
    words = ((word.start - margin, word.end + margin) for segment in segments for word in segment)
    return [(before[1], after[0]) for before, after in pairwise([(0.0, 0.0), *words, (length, length)])]


def seconds(speech: Sequence[Span], start: float = 0.0, end: float = math.inf) -> float:
    return _length(_overlaps(speech, start, end))


def united(one: Sequence[Span], other: Sequence[Span]) -> list[Span]:
    spans: list[Span] = []
    for start, end in sorted([*one, *other]):
        if spans and start <= spans[-1][1]:
            start, end = spans[-1][0], max(end, spans.pop()[1])
        spans.append((start, end))
    return spans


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
