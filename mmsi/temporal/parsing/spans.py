"""Finding the spans in prose: ranges, and labelled starts and ends."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mmsi.records import Event
from mmsi.temporal.parsing.commas import DASHES
from mmsi.temporal.parsing.times import ROUGHLY, Number, before, is_count, is_length, numbers

_PAD = r"(?: \(start\))?[ \t*_`\"'<>]{0,8}"
RANGE = re.compile(
    rf"{_PAD}(?:[{DASHES}]{{1,3}}>?|[~→]|\.\.\.?|(?:up )?(?:to|until|till|through))"
    rf"[ \t*_`\"'<]{{0,8}}{ROUGHLY}(?:second |t ?= ?)?",
    re.IGNORECASE,
)
_AND = re.compile(rf"{_PAD}(?:and|&){_PAD}{ROUGHLY}(?:second )?", re.IGNORECASE)
_BETWEEN = re.compile(rf"\bbetween{_PAD}{ROUGHLY}(?:seconds? |time(?:stamp)?s? )?\Z", re.IGNORECASE)
_COMMA = re.compile(r"[\"']?\s{0,12},\s{0,12}[\"']?")
_OPENING = re.compile(r"[\[(]\s{0,12}[\"']?\Z")
_CLOSING = re.compile(r"[\"']?\s{0,12}(?:[\])]|,\s?[\"'])")
_CELL = re.compile(r"[ \t]{0,20}\|[ \t]{0,20}")
_LABEL = re.compile(
    r"(?<![a-z])(?:(?P<start>start(?:s|ed|ing)?|begin(?:s|ning)?|began|from(?=[\"'*]{0,2}:))"
    r"|end(?:s|ed|ing)?|finish(?:es|ed|ing)?|stop(?:s|ped|ping)?|conclud(?:es|ing)|until|to(?=[\"'*]{0,2}:))"
    rf"(?:[ _]?(?:time(?:stamp)?|point|sec(?:ond)?s?))?(?: \((?:in )?s[a-z]{{0,6}}\))?(?: (?:at|is|from|by|of))?"
    rf"[ \t*_`\"':=>{DASHES}]{{0,8}}{ROUGHLY}(?:second )?\Z",
    re.IGNORECASE,
)
_LEADS_TO_TIME = re.compile(
    r"(?:\A|[^a-z \t]|\b(?:from|between|in|at|is|during|seconds?|time(?:stamp)?s?|span|interval|segment|range))"
    rf"[ \t]{{0,8}}{ROUGHLY}\Z",
    re.IGNORECASE,
)
_AT = re.compile(rf"\b(?:at|from|to|until|by|around){_PAD}{ROUGHLY}\Z", re.IGNORECASE)
# An end that is only a piece of "1.234,5" or "7,2,8,0".
_PIECE_BEFORE = re.compile(r"\d(?:\.\d{3}|,\d{1,20}),\Z")
_PIECE_AFTER = re.compile(r",\d{1,20},\d")
_FURTHEST_LABEL = 300  # Characters between a start and its end.


@dataclass(frozen=True, slots=True)
class Mark:
    """`text[left:right]` gives a span or, without `span`, a time that lacks its other end."""

    left: int
    right: int
    span: tuple[float, float] | None
    unit: str | None
    sure: bool  # Otherwise it could as well be a range of something else.
    labelled: bool = False


def first(text: str) -> list[Event]:
    """The span that answers a grounding query, if there is one."""
    found = marks(text)
    if spans := [mark for mark in found if mark.span]:
        return [Event(*span)] if (span := next((mark for mark in spans if mark.sure), spans[0]).span) else []
    # "He comes at 0:05 and goes at 0:09" has no range, and no label either.
    times = [each for each in numbers(text) if each.unit == "clock" or (each.unit and before(_AT, text, each.left))]
    ends = [each.value for each in times if not is_length(text, each.left, each.right)][:2]
    return [Event(min(ends), max(ends))] if len(ends) == 2 else []


def marks(text: str) -> list[Mark]:
    """In written order. Every number that may be a time is in one of them."""
    every, found, place = numbers(text), [], 0
    while place < len(every):
        number, following = every[place], every[place + 1 : place + 3]
        if following and _is_range(text, number, following):
            if mark := _range(text, number, following[0]):
                found.append(mark)
            place += 2
        elif following and (mark := _labelled(text, number, following[0])):
            found.append(mark)
            place += 2
        else:
            if not is_count(text, number):
                label = before(_LABEL, text, number.left)
                left = label.start() if label else number.left
                found.append(Mark(left, number.right, None, number.unit, not number.whole, bool(label)))
            place += 1
    return found


def _is_range(text: str, one: Number, following: Sequence[Number]) -> bool:
    other, third = following[0], following[1] if len(following) > 1 else None

    def joined(pattern: re.Pattern[str], left: Number = one, right: Number = other) -> bool:
        return bool(pattern.fullmatch(text, left.right, right.left))

    if joined(RANGE):  # Unless the first only numbers the item, as in "Step 1 - 0:05 - 0:30".
        return not (third and third.unit and not one.unit and one.whole and joined(RANGE, other, third))
    if joined(_AND):
        return bool(before(_BETWEEN, text, one.left))
    if joined(_CELL):
        return not (third and (joined(_CELL, other, third) or joined(RANGE, other, third)) and not one.unit)
    return joined(_COMMA) and bool(before(_OPENING, text, one.left) and _CLOSING.match(text, other.right))


def _range(text: str, one: Number, other: Number) -> Mark | None:
    if (one.whole and before(_PIECE_BEFORE, text, one.left)) or (other.whole and _PIECE_AFTER.match(text, other.right)):
        return None
    unit = other.unit or one.unit
    led = bool(before(_LEADS_TO_TIME, text, one.left))
    counts = is_count(text, other) and (other.whole or one.whole) and not (one.unit and not other.whole)
    if counts or is_length(text, one.left, other.right) or not (led or unit):
        return None
    sure = unit in ("clock", "seconds") or (led and bool(unit or not other.whole or before(_OPENING, text, one.left)))
    return Mark(one.left, other.right, _ordered(one, other), unit, sure)


def _labelled(text: str, one: Number, other: Number) -> Mark | None:
    opening = before(_LABEL, text, one.left)
    closing = opening and other.left - one.right < _FURTHEST_LABEL and before(_LABEL, text, other.left)
    if not opening or not closing or bool(opening["start"]) == bool(closing["start"]):
        return None
    if not opening["start"] and re.search(r"(?s)[^\W\d].*\n\s*\n", text[one.right : closing.start()]):
        return None  # The end of one block, and the start of the next.
    if is_count(text, other) and other.whole:
        return None
    return Mark(opening.start(), other.right, _ordered(one, other), other.unit or one.unit, True, True)


def _ordered(one: Number, other: Number) -> tuple[float, float]:
    ends = one.beside(other), other.beside(one)
    return min(ends), max(ends)
