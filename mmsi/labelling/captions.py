"""Reading a WebVTT or SRT transcript whose captions name their speakers, as meeting tools export them."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from mmsi import storage
from mmsi.attribution.turns import joined, turn_of
from mmsi.corpus import cells
from mmsi.corpus.lines import Unreadable, read_lines
from mmsi.corpus.problems import Problems, shown
from mmsi.records import Utterance, Word

_TIME = r"(?:(\d+):)?([0-5]?\d):([0-5]\d)(?:[.,](\d{1,3})\d*)?"
_TIMING = re.compile(rf"{_TIME}\s*-->\s*{_TIME}(?:\s.*)?")
_MEANT_AS_TIMING = re.compile(r"-->|^\d+:\d+\S*\s*\W+\s*\d+:\d+\S*$")
_NO_CAPTION = re.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)(?:\s|$)")
_VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s+([^>]+)>")
_MARKUP = re.compile(r"</?(?:[a-zA-Z]|\d+:)[^<>]*>|\{\\[^{}]*\}")
_NEW_SPEAKER = re.compile(r"^(?:>>+|[-\u2013\u2014](?=\s|[A-Z\[(]))\s*")
_IN_IDENTIFIER = re.compile(r'\d+ "(.+)"(?: \(\d+\))?')  # Webex.
_PREFIXES = (
    re.compile(r"\[?(?P<name>[^:\[\]?!]{1,80}?)\]?\s*(?::(?:\s+|$)|\uff1a)(?P<text>.*)"),  # Zoom, and most others.
    re.compile(r"\[(?P<name>[^\[\]]{1,80})\]\s*(?P<text>.*)"),
    re.compile(r"\((?P<name>[^()]{1,80})\)\s*(?P<text>.*)"),  # Google Meet.
)
_SOUND = re.compile(r"\[[^\[\]]*\]|\([^()]*\)|\W*")
_PARTICLES = frozenset({"de", "del", "der", "den", "di", "da", "dos", "du", "la", "le", "van", "von", "bin", "al"})
_NAMED_THROUGHOUT = 0.9  # With this share of captions named, a name need not look like one, as "iphone (2)" does not.
_LEAST_NAMED = 0.03  # Below this share, what looks like a name is rather a stray "Note:".
_LONGEST_NAME = 5  # Words.


@dataclass(slots=True)
class _Caption:
    start: float
    end: float
    identifier: str
    lines: list[str] = field(default_factory=list)


@dataclass(slots=True)
class _Speech:
    name: str | None
    text: str
    changes_speaker: bool = False


def read_transcript(location: str, problems: Problems) -> list[Utterance]:
    """Its turns in time order. The words of a caption share its time by their lengths."""
    with storage.reaching(location):
        try:
            captions = list(_captions(location, problems))
        except Unreadable as error:
            problems.add(location, error.row, "text", str(error))
            return []
    spoken = _spoken(captions)
    names = [speech.name for parts in spoken for speech in parts]
    if (named := sum(map(bool, names))) < _LEAST_NAMED * len(names):
        which = f"only {named:,} of its {len(names):,} captions name a" if named else "no caption names its"
        remedy = "Export it with speakers' names, or begin each turn with one, as in `Ann: Hello`."
        problems.add(location, None, "names", f"{which} speaker. {remedy}")
    # A file that repeats a name gives one wherever it is known. Any other gives it only where the speaker changes.
    carries_over = not any(first and first == second for first, second in pairwise(names))
    turns, speaker = [], None
    for caption, parts in zip(captions, spoken, strict=True):
        edges = list(accumulate((len(word) + 1 for speech in parts for word in speech.text.split()), initial=0))
        length = caption.end - caption.start
        spans = pairwise(round(caption.start + length * edge / (edges[-1] or 1), 3) for edge in edges)
        for speech in parts:
            speaker = speech.name or (speaker if carries_over and not speech.changes_speaker else None)
            turns.append(turn_of([Word(*next(spans), f" {word}", speaker, 1.0) for word in speech.text.split()]))
    return joined(sorted(turns, key=lambda turn: turn.start))


def _captions(location: str, problems: Problems) -> Iterator[_Caption]:
    """A caption begins at its timing line, so that blank lines may be missing or doubled."""
    lines = [line.strip() for line in read_lines(location, lambda _: None)]
    caption, skipping = None, False
    for index, line in enumerate(lines):
        opens_block = index == 0 or not lines[index - 1]
        if opens_block and line:
            skipping = bool(_NO_CAPTION.match(line))
        if _MEANT_AS_TIMING.search(line) and (not skipping or _TIMING.fullmatch(line)):
            yield from filter(None, [caption])
            times = _times(line)
            if isinstance(times, str):
                problems.add(location, index + 1, "times", times)
            start, end = (0.0, 0.0) if isinstance(times, str) else times
            caption, skipping = _Caption(start, end, "" if opens_block else lines[index - 1]), False
        elif line and caption and not skipping:
            following = next((each for each in lines[index + 1 : index + 3] if each), "")
            adjoins = opens_block and lines[index + 1 : index + 2] == [following]
            if _MEANT_AS_TIMING.search(following) and (adjoins or (line.isdigit() and (opens_block or caption.lines))):
                continue  # The next caption's number or identifier.
            if opens_block and caption.lines and line.isdigit() and following:
                problems.add(location, index + 1, "times", f"caption {line} has no times. Add them below this line.")
            caption.lines.append(line)
    if caption:
        yield caption
    elif not (any(lines) and next(filter(None, lines)).startswith("WEBVTT")):
        problems.add(location, None, "times", "it has no captions with times. Export it as WebVTT or SRT.")


def _times(line: str) -> tuple[float, float] | str:
    """Or what is wrong with them."""
    if not (match := _TIMING.fullmatch(line)):
        return f"{shown(line)} is not a caption's times. Write them as 00:01:02.500 --> 00:01:04.000."
    start, end = (
        3600 * int(hours or 0) + 60 * int(minutes) + float(f"{seconds}.{fraction or 0}")
        for hours, minutes, seconds, fraction in (match.groups()[:4], match.groups()[4:])
    )
    return (start, end) if start <= end else f"{shown(line)} ends before it starts. Correct its times."


def _spoken(captions: list[_Caption]) -> list[list[_Speech]]:
    """What each caption says, by speaker. A file marks its speakers in one way throughout."""
    texts = ["\n".join(caption.lines) for caption in captions]
    identified = [_IN_IDENTIFIER.fullmatch(caption.identifier) for caption in captions]
    if any(map(_VOICE.search, texts)):
        found = [_by_voice_tags(text) for text in texts]
    elif any(identified):
        found = [[_Speech(who and who[1], _plain(text), True)] for who, text in zip(identified, texts, strict=True)]
    else:
        lines = [[line for line in map(_plain, caption.lines) if line] for caption in captions]
        firsts = [_NEW_SPEAKER.sub("", each[0]) for each in lines if each and not _SOUND.fullmatch(" ".join(each))]
        by_form = {form: Counter(m["name"] for line in firsts if (m := form.fullmatch(line))) for form in _PREFIXES}
        prefix, names = max(by_form.items(), key=lambda each: each[1].total())
        throughout = names.total() >= _NAMED_THROUGHOUT * len(firsts)
        known = {name for name, count in names.items() if throughout and (count > 1 or len(name.split()) < 4)}
        found = [_by_prefix(each, prefix, known) for each in lines]
    return [
        [
            _Speech(_name(each.name), each.text, each.changes_speaker)
            for each in parts
            if not _SOUND.fullmatch(each.text.strip())
        ]
        for parts in found
    ]


def _by_voice_tags(text: str) -> list[_Speech]:
    untagged, *rest = _VOICE.split(text)
    tagged = [_Speech(_plain(name), _plain(said)) for name, said in zip(rest[::2], rest[1::2], strict=True)]
    return [_Speech(None, _plain(untagged), True), *tagged]


def _by_prefix(lines: Iterable[str], prefix: re.Pattern[str], known: set[str]) -> list[_Speech]:
    found: list[_Speech] = []
    for marked in lines:
        line = _NEW_SPEAKER.sub("", marked)
        match = prefix.fullmatch(line)
        if match and (match["name"] in known or _looks_like_name(match["name"])):
            found.append(_Speech(match["name"], match["text"]))
        elif found and line == marked:
            found[-1].text += f" {line}"
        else:
            found.append(_Speech(None, line, line != marked))
    return found


def _looks_like_name(text: str) -> bool:
    """Tells "Ann de Wit: yes" from "Here is the thing: no"."""
    words = re.sub(r"\(.*\)", "", text).split()
    return 0 < len(words) <= _LONGEST_NAME and not any(word[0].islower() for word in set(words) - _PARTICLES)


def _name(text: str | None) -> str | None:
    """As a table would read it back."""
    try:
        return cells.name(text)
    except cells.BadCell:
        return None


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", html.unescape(_MARKUP.sub("", text))).split())
