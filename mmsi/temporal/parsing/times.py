"""The numbers in a text, each with the unit of time that it is written in, if any."""

import re
from dataclasses import dataclass
from typing import Literal

from mmsi.temporal.parsing.commas import DASHES, with_points

_CONTEXT = 80  # Characters looked at on either side of a number, which keeps every search short.

_THOUSANDS = rf"\d,\d{{3}}(?=(?:\.\d{{1,9}})?[ ]?(?:[{DASHES}s]|to\b))"  # Elsewhere, a comma separates two numbers.
_NUMBER = rf"(?:(?:{_THOUSANDS}|\d{{1,9}}+)(?:\.\d{{1,20}}+)?+|(?<![^\s(\[])\.\d{{1,20}}+)"
_HOURS, _MINUTES, _SECONDS = (
    rf"[ -]?(?:{unit})(?![a-z])" for unit in ("hours?|hrs?|h", "minutes?|mins?|m", "seconds?|secs?|s")
)
_THEN = r"(?:,?(?:[ ]and)?[ ]?(?=\d))?"
_TIME = re.compile(
    rf"""(?<![a-z\d])(?<!\d[.:])(?=\.?\d)(?:
        (?P<clock>\d{{1,3}}:\d\d:\d\d,\d{{3}}(?!\d)|\d{{1,3}}(?::\d\d){{1,2}}(?!\d)(?:\.\d{{1,9}})?)
        (?:{_MINUTES}|{_SECONDS})?
      | (?={_NUMBER}(?:st|nd|rd|th)?(?:{_HOURS}|{_MINUTES}|{_SECONDS}))
        (?:(?P<hours>{_NUMBER}){_HOURS}{_THEN})?
        (?:(?P<minutes>{_NUMBER})(?:st|nd|rd|th)?{_MINUTES}{_THEN})?
        (?:(?P<seconds>{_NUMBER})(?:st|nd|rd|th)?{_SECONDS})?
        (?<=[a-z])
      | (?P<bare>{_NUMBER})(?:st|nd|rd|th)?(?!\d)
    )(?:[ ]mark\b)?""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_SCALES = {"hours": 3600, "minutes": 60, "seconds": 1}
_TIME_OF_DAY = re.compile(r" ?(?:[ap]\.?m\b|o'clock)", re.IGNORECASE)
ROUGHLY = r"(?:(?:about|around|approximately|approx\.?|roughly|nearly|almost|exactly|just|only|the)\s+|~\s*){0,3}"
_LENGTH_BEFORE = re.compile(
    rf"\b(?:for|every|another|an?|this|lasts?|lasting|takes?|aged?|(?:duration|length|total)(?: of| is|:)?)"
    rf"\s+{ROUGHLY}\Z",
    re.IGNORECASE,
)
_LENGTH_AFTER = re.compile(r"[ -](?:long|video|clips?|each|per|apart|later|earlier|in total)\b", re.IGNORECASE)
_NOUN = re.compile(
    r"[a-z%°]|/\d|[ \t-](?:[%°]|"
    r"(?!(?:and|or|to|in|into|of|on|at|with|when|where|while|as|is|are|until|respectively)\b)[a-z])",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Number:
    """`text[left:right]`. Its value is in seconds, if it has a unit."""

    left: int
    right: int
    value: float
    unit: Literal["clock", "hours", "minutes", "seconds"] | None  # Of "1 minute 5 seconds", the smaller.
    whole: bool  # Written without a decimal point.

    def beside(self, other: "Number") -> float:
        """In seconds, borrowing the other's unit as the 1 of "1 to 2 minutes" does."""
        return self.value if self.unit else self.value * _SCALES.get(other.unit or "", 1)


def numbers(text: str) -> list[Number]:
    found = _TIME.finditer(with_points(text))
    return [_number(match) for match in found if not _TIME_OF_DAY.match(text, match.end())]


def before(pattern: re.Pattern[str], text: str, position: int) -> re.Match[str] | None:
    """The longest match that ends at `position`. The pattern must end in `\\Z`."""
    return pattern.search(text, max(0, position - _CONTEXT), position)


def is_length(text: str, left: int, right: int) -> bool:
    """Whether it says how long and not when, as in "for 20 minutes" and "30 seconds long"."""
    return bool(before(_LENGTH_BEFORE, text, left) or _LENGTH_AFTER.match(text, right))


def is_count(text: str, number: Number) -> bool:
    """Whether it is a number of something else, as in "3 boxes"."""
    return not number.unit and bool(_NOUN.match(text, number.right))


def _number(match: re.Match[str]) -> Number:
    place, whole = match.span(), "." not in match[0]
    if match["clock"]:
        parts = reversed(match["clock"].replace(",", ".").split(":"))
        return Number(
            *place, round(sum(float(part) * 60**power for power, part in enumerate(parts)), 9), "clock", whole
        )
    if match["bare"]:
        return Number(*place, float(match["bare"].replace(",", "")), None, whole)
    seconds = sum(float(match[unit].replace(",", "")) * scale for unit, scale in _SCALES.items() if match[unit])
    unit: Literal["hours", "minutes", "seconds"] = (
        "seconds" if match["seconds"] else "minutes" if match["minutes"] else "hours"
    )
    return Number(*place, round(seconds, 9) if match["hours"] or match["minutes"] else seconds, unit, whole)
