"""Timestamps and their scores in prose: as two lists, or moment by moment."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise, repeat

from mmsi.records import Event
from mmsi.temporal.parsing.commas import DASHES, disambiguated
from mmsi.temporal.parsing.spans import RANGE
from mmsi.temporal.parsing.times import ROUGHLY, Number, before, is_count, is_length, numbers

# Numbers that are neither: a scale, a list's numbering, an announced count.
_NEITHER = re.compile(
    r"(?<=\d) ?/ ?\d{1,3}(?:\.0)?\b|\bout of \d{1,3}(?:\.0)?|\bscale (?:of|from) \d (?:to|-) \d{1,3}"
    r"|(?<=\d) (?:points?|stars?)\b|(?:(?<=highlights )|(?<=moments )|(?<=timestamps ))\(\d{1,3}\)(?=:)"
    r"|\(?\b[01] ?(?:-|to) ?(?:4|5|10)(?:\)| scale)"
    r"|^[ \t*#|]{0,8}\d{1,3}(?:[.)](?=[ \t*]{1,4}\S)|(?= ?\|[^|\n]{1,40}\|[^|\n]{0,20}\d))"
    r"|\b(?:highlight|moment|clip|frame|keyframe|timestamp) ?#?\d{1,3}(?=\*{0,2}:(?!\d\d)| at\b| \()"
    r"|\b(?:number of [a-z ]{1,30}|count|total|top)[: ]{1,3}\d{1,3}\b(?![.:]\d)",
    re.IGNORECASE | re.MULTILINE,
)
_LISTED = re.compile(rf"[*\"']{{0,2}}(?:[ \t]{{0,4}}[,;]\s{{0,12}}|[ \t]{{1,4}})(?:(?:and|&) )?{ROUGHLY}[*\"'-]{{0,2}}")
_SCORE_WORD = re.compile(r"scor(?:es?|ed)|saliency|\brat(?:ings?|ed)|importance", re.IGNORECASE)
_TIME_WORD = re.compile(r"time|moment|highlight|second|frames|\bat\b", re.IGNORECASE)
_TIME_NEXT = re.compile(r"(?:\bat|\bin the|\btime(?:stamp)?s?[*\"']{0,2}:)[\s*\[]{0,8}\Z", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.!?]\s")
_LETTER = re.compile(r"[^\W\d_]")
_MINUS = re.compile(rf"(?:\A|[\s\[(,:=])[{DASHES}]\Z")
_PAIR = re.compile(r"[\[(] ?(\d{1,9}(?:\.\d{1,9})?)s?, ?(-?\d{1,9}(?:\.\d{1,20})?) ?[\])]")


@dataclass(frozen=True, slots=True)
class _Run:
    """Times, or scores, that are listed together."""

    are_times: bool
    values: list[float]
    same_line: bool  # As the run before it.


def read(text: str) -> list[Event]:
    if not _LETTER.search(_PAIR.sub("", text)) and len(pairs := _PAIR.findall(text)) > 1:
        return paired([float(time) for time, _ in pairs], [float(score) for _, score in pairs])
    runs = list(_runs(_NEITHER.sub(" ", disambiguated(text) or "")))
    times, scores = ([run for run in runs if run.are_times == wanted] for wanted in (True, False))
    turns = sum(one.are_times != other.are_times for one, other in pairwise(runs))
    by_line = len(times) > 1 and len(scores) == 1 and scores[0].same_line and not times[-1].same_line
    if not times or not runs[0].are_times or (turns < 2 and not (by_line and len(scores[0].values) == 1)):
        return paired([time for run in times for time in run.values], [each for run in scores for each in run.values])
    # Moment by moment, so that one without a score does not take its neighbour's.
    return [
        event
        for run, following in zip(runs, [*runs[1:], None], strict=True)
        if run.are_times
        for event in paired(run.values, following.values if following and not following.are_times else [])
    ]


def paired(times: Sequence[float], scores: Sequence[float]) -> list[Event]:
    return [Event(time, time, score=score) for time, score in zip(times, chain(scores, repeat(0.0)), strict=False)]


def _runs(text: str) -> Iterator[_Run]:
    done, were_times = 0, None
    for listed in _lists(text):
        gap = text[max(done, listed[0].left - 300) : listed[0].left]
        sentence, same_line = _SENTENCE_END.split(gap)[-1], "\n" not in gap
        says_score = _SCORE_WORD.search(sentence) and not _TIME_NEXT.search(sentence)
        timed = [each for each in listed if each.unit]
        if timed and not is_length(text, listed[0].left, listed[-1].right):
            if says_score and were_times and same_line and not listed[0].unit:  # "score 2.5, 48 seconds"
                yield _Run(False, [_signed(text, listed.pop(0))], same_line)
            score = listed.pop() if len(listed) == 2 and not listed[1].unit else None  # "48 s, 2.5"
            yield _Run(True, [each.beside(timed[-1]) for each in listed], same_line)
            if score:
                yield _Run(False, [_signed(text, score)], True)
            done, were_times = (score or listed[-1]).right, not score
        elif not timed:
            wordless = not _LETTER.search(gap)
            if says_score or (wordless and were_times and same_line):
                were_times = False
            elif _TIME_WORD.search(sentence) or (wordless and were_times is None):
                were_times = True
            elif not wordless:
                continue
            elif not same_line and ":" in text[listed[-1].right : listed[-1].right + 1]:  # "48: 2.5"
                were_times = True
            yield _Run(
                bool(were_times), [each.value if were_times else _signed(text, each) for each in listed], same_line
            )
            done = listed[-1].right


def _lists(text: str) -> Iterator[list[Number]]:
    listed: list[Number] = []
    previous = None
    for number in numbers(text):
        if previous and number.unit and RANGE.fullmatch(text, previous.right, number.left) and listed:
            listed[-1] = Number(previous.left, number.right, previous.beside(number), number.unit, False)  # Its start.
        elif not (number.whole and is_count(text, number)):
            if listed and not _LISTED.fullmatch(text, listed[-1].right, number.left):
                yield listed
                listed = []
            listed.append(number)
        previous = number if listed and listed[-1] is number else None
    if listed:
        yield listed


def _signed(text: str, score: Number) -> float:
    return -score.value if before(_MINUS, text, score.left) else score.value
