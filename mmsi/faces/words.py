"""Letting the picture name a phrase whose voice could be either of two people's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
from scipy.special import expit, logit

from mmsi.attribution.speaker_path import pauses
from mmsi.chunking.chunk import Transcription
from mmsi.faces.speaking import Evidence
from mmsi.records import Word

Phrase = Sequence[Word]

_SURE_VOICE = 0.99
_LEAST_SEEN = 0.4  # Seconds, and half of the phrase.
_SPEAKING, _RESTING = 0.5, -2.5  # Mean log odds.
_WEIGHT = 1.5  # For each second.


def doubtful_phrases(transcription: Transcription) -> list[Phrase]:
    """Those that the voice model gave to a participant without being sure. A stranger keeps their words."""
    if not (words := [word for segment in transcription.segments for word in segment]):
        return []
    numbered = zip(np.r_[0, np.cumsum(pauses(words))], words, strict=True)
    phrases = ([word for _, word in run] for _, run in groupby(numbered, lambda each: (each[0], each[1].speaker)))
    return [
        each
        for each in phrases
        if each[0].speaker and each[-1].end - each[0].start >= _LEAST_SEEN and _score(each) < _SURE_VOICE
    ]


def renamed_by_lips(phrase: Phrase, video: str, lips: Mapping[str, Evidence]) -> dict[Word, Word]:
    """A phrase moves only if its speaker is seen resting and just one other speaking, by more than the voice was sure.

    So a voice that is off screen keeps its words, whatever the mouths in view do.
    """
    start, end, speaker = phrase[0].start, phrase[-1].end, phrase[0].speaker or ""
    seen = {name: evidence.during(video, start, end) for name, evidence in lips.items()}
    least = max(_LEAST_SEEN, (end - start) / 2)
    means = {name: own.odds / own.weight for name, own in seen.items() if own.weight >= least}
    speaking = [name for name, mean in means.items() if mean >= _SPEAKING]
    if means.get(speaker, 0.0) > _RESTING or len(speaking) != 1:
        return {}
    lead = _WEIGHT * (seen[speaking[0]].odds - seen[speaker].odds) - logit(max(0.5, _score(phrase)))
    score = round(float(expit(lead)), 3)
    return {word: replace(word, speaker=speaking[0], score=score) for word in phrase} if lead > 0 else {}


def with_words(transcription: Transcription, changed: Mapping[Word, Word]) -> Transcription:
    segments = tuple(tuple(changed.get(word, word) for word in segment) for segment in transcription.segments)
    return replace(transcription, segments=segments)


def _score(phrase: Phrase) -> float:
    return sum(word.score for word in phrase) / len(phrase)
