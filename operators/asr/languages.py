"""Finding where the language changes. Whisper takes one for a window, and skips or translates the rest."""

import math
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from itertools import groupby, pairwise
from statistics import fmean

from mmsi.media import Waveform
from operators.asr.transcript import Transcript
from operators.asr.voice_activity import Span

_ONE_LANGUAGE = 0.85  # Its probability, below which a window may hold two.
_SURELY_ONE = 0.99
_DOUBTFUL_WORDS, _DOUBTFUL = 6, 0.4  # So many words in a row, with this mean probability, may be a translation.
_LONGEST_PART, _SHORTEST_PART = 5.0, 1.0  # Seconds.
_LONGEST_PHRASE, _SHORTEST_PHRASE = 1.5, 0.5
_SURE_SECONDS = 1.5  # Weighed by probability. A language with less is taken for a misdetection.
_FLOOR = 0.01  # Smaller probabilities mean little.


def may_be_mixed(transcript: Transcript) -> bool:
    scores = [word.score for segment in transcript.segments for word in segment]
    runs = (scores[at : at + _DOUBTFUL_WORDS] for at in range(len(scores) - _DOUBTFUL_WORDS + 1))
    doubtful = any(fmean(run) < _DOUBTFUL for run in runs)
    return transcript.language_probability < (_SURELY_ONE if doubtful else _ONE_LANGUAGE)


def stretches(
    speech: Sequence[Span], sounds: Callable[[list[Span]], list[Waveform]]
) -> Generator[list[Waveform], list[Transcript], list[Span]]:
    """The spans that are each in one language. Yields the sounds that it needs heard, and is sent their transcripts."""
    parts = _parts(speech, _LONGEST_PART, _SHORTEST_PART)
    if len(parts) == 1:
        return parts
    runs = _runs(parts, (yield sounds(parts)))
    found, start = [], speech[0][0]
    for (before, earlier), (after, later) in pairwise(runs):
        # The change may lie inside either part beside it, so their phrases are heard one by one.
        near = [span for span in speech if max(start, earlier[-1][0]) <= span[0] < later[0][1]]
        phrases = _parts(near, _LONGEST_PHRASE, _SHORTEST_PHRASE)
        if len(phrases) == 1:
            continue
        odds = [_log_odds(each, before, after) for each in (yield sounds(phrases))]
        cut = max(range(1, len(phrases)), key=lambda at: sum(odds[:at]))
        found.append((start, phrases[cut - 1][1]))
        start = phrases[cut][0]
    return [*found, (start, speech[-1][1])]


def _parts(speech: Sequence[Span], longest: float, shortest: float) -> list[Span]:
    """Cut at the longest pauses, until each is short enough."""
    start, end = speech[0][0], speech[-1][1]
    cuts = [at for at in range(1, len(speech)) if min(speech[at - 1][1] - start, end - speech[at][0]) >= shortest]
    if end - start <= longest or not cuts:
        return [(start, end)]
    cut = max(cuts, key=lambda at: speech[at][0] - speech[at - 1][1])
    return _parts(speech[:cut], longest, shortest) + _parts(speech[cut:], longest, shortest)


def _runs(parts: Sequence[Span], heard: Sequence[Transcript]) -> list[tuple[str, list[Span]]]:
    """Neighbouring parts in one language. One that is unclear alone takes the likeliest of the window's languages."""
    seconds: dict[str, float] = defaultdict(float)
    for (start, end), each in zip(parts, heard, strict=True):
        seconds[each.language] += (end - start) * each.language_probability
    spoken = [language for language in seconds if seconds[language] >= min(_SURE_SECONDS, max(seconds.values()))]
    chosen = (max(spoken, key=lambda language: each.languages.get(language, 0)) for each in heard)
    runs = groupby(zip(chosen, parts, strict=True), lambda pair: pair[0])
    return [(language, [part for _, part in run]) for language, run in runs]


def _log_odds(heard: Transcript, one: str, other: str) -> float:
    return math.log((heard.languages.get(one, 0) + _FLOOR) / (heard.languages.get(other, 0) + _FLOOR))
