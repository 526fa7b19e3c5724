"""Giving each span in prose its caption, which may follow it, precede it, or stand on a line of its own."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from mmsi.records import Event
from mmsi.temporal.parsing.commas import DASHES
from mmsi.temporal.parsing.spans import Mark, marks
from mmsi.temporal.parsing.times import ROUGHLY, before

_NUMBERING = r"(?:\d{1,3}[.)](?!\d)|\d{1,3}(?= [-|])|(?:step|event|scene|segment|part|clip) ?#?\d{1,3}\b)"
_DECOR = rf"[ \t*_`#•>|:.{DASHES}]{{0,8}}"
_NEW_SENTENCE = r"(?:\A|(?<=[\n.!?;:。])|(?<=[.!?][\"'”)])|(?= \d\d?\) ))"
# What belongs to a span on its left: "2. **Step 2** (from ".
_HEADING = re.compile(
    rf"(?P<opens>{_NEW_SENTENCE}[ \t]{{0,20}}[*_`#•>|{DASHES} ]{{0,8}}(?:{_NUMBERING}{_DECOR}){{0,2}}"
    r"(?:(?:and|then|next|finally|first|lastly),? )?)?"
    r"(?P<bracket>[\[(<{]{1,2}[ \"']?)?"
    r"(?:\b(?:time(?:stamps?| range)?|span)[*\"']{0,2}:[ *\[(]{0,4})?"
    rf"(?P<lead>(?:\band )?\b(?:from|between|at|in|during) {ROUGHLY})?[*_`]{{0,3}}\Z",
    re.IGNORECASE,
)
_CLOSE = r"[ \t]?[*_`]{0,3}[\])>}]{0,2}[*_`]{0,3}"
_CLOSED = re.compile(_CLOSE)
_SEPARATED = re.compile(rf"{_CLOSE}[ \t]{{0,4}}[,:|{DASHES}]|[ \t]?[\])]")
_ENDS_SENTENCE = re.compile(rf"{_CLOSE}[ \t|]{{0,4}}(?:[.!?;](?!\d)|\r?\n|\Z)")
_BREAKS_OFF = re.compile(
    rf"[ \t]{{0,4}}(?:[{DASHES}]{{1,3}}>?|to\b)[ \t]{{0,4}}(?:[,:?\n]|[\d:.]{{0,12}}\s{{0,4}}\Z|seconds)"
)
_CAPTION_LABEL = re.compile(
    r"(?:description|caption|text|event|action|step|speech|transcript(?:ion)?|summary)[*\"']{0,2} ?:", re.IGNORECASE
)
_LIST_ITEM = re.compile(rf"{_NUMBERING}(?={_DECOR}(?:\s|\Z))", re.IGNORECASE)
_SEPARATORS = " \t\r\n,;:|*_`#•=>→-\u2010\u2011\u2012\u2013\u2014\u2015"
_QUOTES = {'""', "''", "“”"}
_WORD = re.compile(r"\w")


def read(text: str) -> list[Event]:
    """Every span in the text as an event, with or without a caption."""
    found = list(_headings(text))
    breaks = [match.start() for match in re.finditer("\n", text)]
    edges = [0, *(edge for mark in found for edge in (mark.left, mark.right)), len(text)]
    gaps = [text[left:right] for left, right in zip(edges[::2], edges[1::2], strict=True)]
    above = _captions_are_above(gaps)
    events = []
    for _, group in groupby(range(len(found)), key=lambda place: bisect(breaks, found[place].left)):
        line = list(group)
        opening, closing = _last_line(gaps[line[0]]), _first_line(gaps[line[-1] + 1])
        precedes = bool(_item(opening)) and _precedes(text, found[line[0]], opening, closing)
        for place in line:
            if precedes:
                caption = _item(_last_line(gaps[place]).lstrip(". "))
            elif above and not trimmed(closing):
                caption = _item(_last_line(gaps[place].rstrip(_SEPARATORS)))
            else:
                caption = _following(gaps[place + 1])
            if span := found[place].span:
                events.append(Event(*span, caption))
    return events


def trimmed(caption: str) -> str:
    """Without separators, enclosing quotes and one final full stop. Empty, if that leaves no word."""
    caption = " ".join(caption.split()).strip(_SEPARATORS).removeprefix(". ")
    if label := _CAPTION_LABEL.match(caption):
        caption = caption[label.end() :].lstrip(_SEPARATORS)
    stopped = caption.endswith(".")
    caption = caption.removesuffix(".").rstrip(_SEPARATORS)
    if caption[:1] + caption[-1:] in _QUOTES and caption[0] not in caption[1:-1]:
        caption = caption[1:-1] if stopped else caption[1:-1].removesuffix(".")
    return caption if _WORD.search(caption) else ""


def _headings(text: str) -> Iterator[Mark]:
    """The marks that begin or end a caption, with their numbering and brackets. The others are part of a caption."""
    opener: tuple[Mark, bool] | None = None  # The last mark that opened a sentence, and whether it had brackets.
    done = 0
    for mark in marks(text):
        heading = before(_HEADING, text, mark.left)
        if heading is None or mark.left < done:
            continue
        if opener and text.find("\n", done, mark.left) >= 0:
            opener = None
        opens, bracketed = heading["opens"] is not None, bool(heading["bracket"])
        separated, last = _SEPARATED.match(text, mark.right), _ENDS_SENTENCE.match(text, mark.right)
        if not mark.span:
            trails = mark.right >= len(text) - 1 and (mark.sure or mark.unit or text.endswith(". ", 0, mark.left))
            cut_off = trails or _BREAKS_OFF.match(text, mark.right)
            counts = opens and (mark.labelled or cut_off or (separated and mark.unit in ("clock", "seconds")))
        elif opens:
            counts = mark.sure or separated or last or heading["lead"]
        elif opener:
            alike = (mark.unit, bracketed) == (opener[0].unit, opener[1])
            counts = alike and mark.sure and not last and (separated or heading["lead"])
        else:
            counts = mark.sure or bracketed or heading["lead"]
        if counts:
            closed = _CLOSED.match(text, mark.right)
            yield replace(mark, left=max(done, heading.start()), right=(done := closed.end() if closed else mark.right))
            if opens and not last:
                opener = mark, bracketed


def _precedes(text: str, first: Mark, opening: str, closing: str) -> bool:
    """Whether, on a line that begins with words, those are a caption rather than a title or a preamble."""
    if _ENDS_SENTENCE.match(text, first.right):
        return True
    return not opening.rstrip().endswith((":", ".", "!")) and not trimmed(closing)


def _captions_are_above(gaps: Sequence[str]) -> bool:
    opening = gaps[0].strip()
    return bool(_item(_last_line(opening))) and not opening.endswith(":") and not trimmed(gaps[-1].split("\n\n")[0])


def _following(gap: str) -> str:
    """The rest of the line with what is wrapped from it or, if there is none, the paragraph below."""
    rest, *lines = gap.split("\n")
    below = not trimmed(rest)
    kept = [] if below else [rest]
    for line in lines:
        if not trimmed(line):
            if kept:
                break
        elif not kept or (not _LIST_ITEM.match(line) and (line.lstrip()[0].islower() or (below and line[0].isalpha()))):
            kept.append(line)
        else:
            break
    return "" if below and not _item(" ".join(kept)).strip("0123456789") else trimmed(" ".join(kept))


def _item(line: str) -> str:
    line = line.lstrip(_SEPARATORS)
    numbering = _LIST_ITEM.match(line)
    return trimmed(line[numbering.end() :] if numbering else line)


def _first_line(gap: str) -> str:
    return gap.partition("\n")[0]


def _last_line(gap: str) -> str:
    return gap.rpartition("\n")[2]
