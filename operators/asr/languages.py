"""Finding where the language changes. Whisper takes one for a window, and skips or translates the rest."""

from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from itertools import groupby, pairwise
from statistics import fmean

from operators.asr.transcript import Request, Transcript
from operators.asr.voice_activity import Span

# An accent spreads Whisper's doubt over many languages. A second language gets most of it.
_SECOND_LANGUAGE = 0.1
_SURELY_ONE = 0.99
_DOUBTFUL_WORDS, _DOUBTFUL = 10, 0.35  # So many words in a row, with this mean probability, may be a translation.
_LONGEST_PART, _SHORTEST_PART = 5.0, 1.0  # Seconds.
_SURE_OF_PART = 0.8
_SURE_SECONDS = 1.5  # Weighed by probability. A language with less is taken for a misdetection.
_UNEXPLAINED = 0.5
_PAUSE_WEIGHT = 0.5  # A second of pause, against one of words that only one of two languages explains.


def may_be_mixed(transcript: Transcript) -> bool:
    if any(share >= _SECOND_LANGUAGE for name, share in transcript.languages.items() if name != transcript.language):
        return True
    scores = [word.score for segment in transcript.segments for word in segment]
    runs = (scores[at : at + _DOUBTFUL_WORDS] for at in range(len(scores) - _DOUBTFUL_WORDS + 1))
    return transcript.language_probability < _SURELY_ONE and any(fmean(run) < _DOUBTFUL for run in runs)


def stretches(
    speech: Sequence[Span], padded: Callable[[Span], Span], request: Callable[[Span, str | None], Request]
) -> Generator[list[Request], list[Transcript], list[tuple[Span, str]]]:
    """The spans that are each in one language; none if the speech is too short to tell. It is run as `Steps` are."""
    if len(parts := _parts(speech)) == 1:
        return []
    heard = yield [request(padded(part), None) for part in parts]
    runs = _runs(parts, heard)
    sure = {part for part, each in zip(parts, heard, strict=True) if each.language_probability >= _SURE_OF_PART}
    found, start = [], speech[0][0]
    for (before, earlier), (after, later) in pairwise(runs):
        # Short sounds are often misdetected, so the place is settled by which language explains the words around it.
        first = max(start, next((part for part in reversed(earlier) if part in sure), earlier[-1])[0])
        last = next((part for part in later if part in sure), later[0])[1]
        if len(near := [span for span in speech if span[1] > first and span[0] < last]) < 2:
            continue
        around = padded((near[0][0], near[-1][1]))
        one, other = yield [request(around, before), request(around, after)]
        # Whisper often stops at the change, and then neither explains what follows.
        rivals = (max(_explained(other, span, around[0]), _UNEXPLAINED * (span[1] - span[0])) for span in near)
        lead = [_explained(one, span, around[0]) - rival for span, rival in zip(near, rivals, strict=True)]
        cut = max(range(1, len(near)), key=lambda at: sum(lead[:at]) + _PAUSE_WEIGHT * (near[at][0] - near[at - 1][1]))
        found.append(((start, near[cut - 1][1]), before))
        start = near[cut][0]
    return [*found, ((start, speech[-1][1]), runs[-1][0])]


def _parts(speech: Sequence[Span]) -> list[Span]:
    """Cut at the longest pauses, until each is short enough."""
    start, end = speech[0][0], speech[-1][1]
    cuts = [at for at in range(1, len(speech)) if min(speech[at - 1][1] - start, end - speech[at][0]) >= _SHORTEST_PART]
    if end - start <= _LONGEST_PART or not cuts:
        return [(start, end)]
    cut = max(cuts, key=lambda at: speech[at][0] - speech[at - 1][1])
    return _parts(speech[:cut]) + _parts(speech[cut:])


def _runs(parts: Sequence[Span], heard: Sequence[Transcript]) -> list[tuple[str, list[Span]]]:
    """Neighbouring parts in one language. One that is unclear alone takes the likeliest of the window's languages."""
    seconds: dict[str, float] = defaultdict(float)
    for (start, end), each in zip(parts, heard, strict=True):
        seconds[each.language] += (end - start) * each.language_probability
    spoken = [language for language in seconds if seconds[language] >= min(_SURE_SECONDS, max(seconds.values()))]
    chosen = (max(spoken, key=lambda language: each.languages.get(language, 0)) for each in heard)
    runs = groupby(zip(chosen, parts, strict=True), lambda pair: pair[0])
    return [(language, [part for _, part in run]) for language, run in runs]


def _explained(heard: Transcript, span: Span, offset: float) -> float:
    """The seconds of a span that have words, weighed by their probability."""
    start, end = span[0] - offset, span[1] - offset
    words = (word for segment in heard.segments for word in segment)
    return sum(word.score * max(0.0, min(word.end, end) - max(word.start, start)) for word in words)
