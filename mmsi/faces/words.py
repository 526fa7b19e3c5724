"""Letting the picture name a phrase whose voice could be either of two people's."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby

import numpy as np
from scipy.special import expit, logit

from mmsi.attribution.speaker_path import pauses
from mmsi.chunking.chunk import Transcription
from mmsi.faces.speaking import Evidence
from mmsi.records import Word

_LEAST_SEEN = 0.4  # Seconds, and half of the phrase.
_SPEAKING, _RESTING = 0.5, -2.5  # Mean log odds.
_SUREST_VOICE = 0.999
_WEIGHT = 1.5  # For each second.


def renamed_by_lips(transcription: Transcription, video: str, lips: Mapping[str, Evidence]) -> Transcription:
    """A phrase moves only if its speaker is seen resting and just one other speaking, by more than the voice was sure.

    So a voice that is off screen, or a stranger's, keeps its words whatever the mouths in view do.
    """
    words = [word for segment in transcription.segments for word in segment]
    if not words:
        return transcription
    phrases = zip(np.r_[0, np.cumsum(pauses(words))], words, strict=True)
    runs = ([word for _, word in run] for _, run in groupby(phrases, lambda each: (each[0], each[1].speaker)))
    renamed = (word for run in runs for word in _renamed(run, video, lips))
    return replace(transcription, segments=tuple(tuple(next(renamed) for _ in own) for own in transcription.segments))


def _renamed(phrase: list[Word], video: str, lips: Mapping[str, Evidence]) -> list[Word]:
    start, end, speaker = phrase[0].start, phrase[-1].end, phrase[0].speaker
    seen = {name: evidence.during(video, start, end) for name, evidence in lips.items()}
    least = max(_LEAST_SEEN, (end - start) / 2)
    means = {name: own.odds / own.weight for name, own in seen.items() if own.weight >= least}
    speaking = [name for name, mean in means.items() if mean >= _SPEAKING]
    if speaker is None or means.get(speaker, 0.0) > _RESTING or len(speaking) != 1:
        return phrase
    by_voice = logit(np.clip(np.mean([word.score for word in phrase]), 0.5, _SUREST_VOICE))
    lead = _WEIGHT * (seen[speaking[0]].odds - seen[speaker].odds) - by_voice
    return (
        [replace(word, speaker=speaking[0], score=round(float(expit(lead)), 3)) for word in phrase]
        if lead > 0
        else phrase
    )
