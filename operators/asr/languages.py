"""Finding where the language changes. Whisper takes one for a window, and skips or translates the rest."""

from collections.abc import Sequence
from itertools import groupby
from statistics import fmean

from operators.asr.transcript import Transcript
from operators.asr.voice_activity import Span

_ONE_LANGUAGE = 0.85  # Its probability, below which a window may hold two.
_SURELY_ONE = 0.99
_DOUBTFUL_WORDS, _DOUBTFUL = 6, 0.4  # So many words in a row, with this mean probability, may be a translation.
_SURE_OF_PART = 0.6
_LONGEST_PART, _SHORTEST_PART = 5.0, 1.0  # Seconds.
SECONDS_FOR_LANGUAGE = 3.0


def may_be_mixed(transcript: Transcript) -> bool:
    scores = [word.score for segment in transcript.segments for word in segment]
    runs = (scores[at : at + _DOUBTFUL_WORDS] for at in range(len(scores) - _DOUBTFUL_WORDS + 1))
    doubtful = any(fmean(run) < _DOUBTFUL for run in runs)
    return transcript.language_probability < (_SURELY_ONE if doubtful else _ONE_LANGUAGE)


def parts_of(speech: Sequence[Span]) -> list[Span]:
    """Cut at the longest pauses, until each is short enough to be in one language."""
    start, end = speech[0][0], speech[-1][1]
    cuts = [at for at in range(1, len(speech)) if min(speech[at - 1][1] - start, end - speech[at][0]) >= _SHORTEST_PART]
    if end - start <= _LONGEST_PART or not cuts:
        return [(start, end)]
    cut = max(cuts, key=lambda at: speech[at][0] - speech[at - 1][1])
    return parts_of(speech[:cut]) + parts_of(speech[cut:])


def stretches(parts: Sequence[Span], heard: Sequence[Transcript]) -> list[Span]:
    """Neighbouring parts in one language, joined. A short stretch of no clear language joins the nearer neighbour."""
    languages = [each.language if each.language_probability >= _SURE_OF_PART else None for each in heard]
    runs = _joined(list(zip(languages, parts, strict=True)))
    for at, (language, (start, end)) in enumerate(runs):
        if language is None and end - start < SECONDS_FOR_LANGUAGE and len(runs) > 1:
            near = [runs[other] for other in (at - 1, at + 1) if other in range(len(runs))]
            runs[at] = min(near, key=lambda run: max(run[1][0] - end, start - run[1][1]))[0], (start, end)
    return [span for _, span in _joined(runs)]


def _joined(parts: list[tuple[str | None, Span]]) -> list[tuple[str | None, Span]]:
    runs = ((language, [span for _, span in run]) for language, run in groupby(parts, lambda part: part[0]))
    return [(language, (spans[0][0], spans[-1][1])) for language, spans in runs]
