"""What every Whisper back end returns, and how its tokens become words."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from mmsi.errors import Refusal
from mmsi.media import Waveform
from mmsi.records import Word

FEWEST_FRAMES = 20  # Of 10 ms. The alignment needs some room, however short the sound.
_OPENING_MARKS = "¿¡"


@dataclass(frozen=True, slots=True)
class Transcript:
    """Times are seconds from the start of the waveform. A word's score is the model's probability of it."""

    language: str
    segments: tuple[tuple[Word, ...], ...]
    languages: Mapping[str, float] = field(default_factory=dict)  # Each one's probability.
    no_speech_probability: float = 0.0

    @property
    def language_probability(self) -> float:
        return self.languages.get(self.language, 1.0)


@dataclass(frozen=True, slots=True)
class Piece:
    """A word or a punctuation mark, aligned to the sound."""

    text: str
    token_count: int
    start: float
    end: float
    probability: float = 1.0


@dataclass(frozen=True, slots=True, eq=False)
class Request:
    waveform: Waveform
    language: str | None = None  # None: that of the settings, or else detected.


class Recogniser(Protocol):
    details: Mapping[str, object]

    def __call__(self, waveforms: Sequence[Waveform], language: str | None = None) -> list[Transcript]:
        """Transcribe a batch of waveforms of at most 30 s each, without sampling."""


def check_language(language: str | None, known: Sequence[str], model: str) -> None:
    if language is not None and language not in known:
        raise Refusal(
            f"{model} does not know the language `{language}` (asr.language). "
            f"Leave the setting out to detect it, or use one of: {', '.join(sorted(known))}."
        )


def segments_of(tokens: Sequence[int], end_of_text: int, pieces: Iterable[Piece]) -> tuple[tuple[Word, ...], ...]:
    """Group the aligned pieces of `tokens` into words, and the words into the segments that timestamp tokens mark."""
    # Every token from `end_of_text` up is special, so counting those passed gives each text token a segment.
    segment_of_token, passed = [], 0
    for token in tokens:
        if token >= end_of_text:
            passed += 1
        else:
            segment_of_token.append(passed)

    segments: dict[int, list[Word]] = {}
    position, opening = 0, ""
    for piece in pieces:
        if position >= len(segment_of_token):
            break
        words = segments.setdefault(segment_of_token[position], [])
        position += piece.token_count
        if not _is_punctuation(piece.text):
            if words and not opening and _continues_word(words[-1].text, piece.text):
                words[-1] = replace(words[-1], end=piece.end, text=words[-1].text + piece.text)
            else:
                words.append(Word(piece.start, piece.end, opening + piece.text, score=piece.probability))
            opening = ""
        elif words and not opening and not piece.text.startswith((" ", *_OPENING_MARKS)):
            # The alignment gives a mark the pause that follows the word, so the word keeps its own end.
            words[-1] = replace(words[-1], text=words[-1].text + piece.text)
        else:
            opening += piece.text
    return tuple(tuple(words) for words in segments.values() if words)


def _is_punctuation(text: str) -> bool:
    return all(unicodedata.category(character)[0] in "PZC" for character in text)


def _continues_word(before: str, text: str) -> bool:
    """Whisper's tokenizers start a new piece at the hyphen of "well-known" and at the point of "3.5"."""
    return text[0] in "-'.," and not before[-1].isspace()
