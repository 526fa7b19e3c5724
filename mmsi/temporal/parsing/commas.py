"""A comma between digits is a decimal mark in "3,5 - 7,2 seconds", and separates two numbers in "[3,7]"."""

import re
from itertools import pairwise

DASHES = "\\-\u2010-\u2015\u2212"
"""For use inside a character class."""
# Not in a longer run such as "4,8,12" or "4,2.5", nor in a subtitle's time or a thousand, which `times` reads.
_DIGITS_COMMA_DIGITS = re.compile(
    rf"(?<![\d.])(?<!\d,)(?!(?<=\d:\d\d:)\d\d,\d{{3}}|(?<!:)[1-9],\d{{3}} ?(?:[{DASHES}]|s|to\b))"
    r"\d{1,9}+,\d{1,20}+(?!\d|[.,:]\d)"
)
_OPENS = re.compile(r"[\[(]\s{0,12}\Z")
_OPENS_LIST = re.compile(r"\[\s{0,12}\Z")
_CLOSES = re.compile(r"\s{0,12}(?:[\])]|,\s?[\"'])")
_ENDS_RANGE = re.compile(rf"\d(?: ?[{DASHES}] ?| to )\Z")
_STARTS_RANGE = re.compile(rf"(?: ?[{DASHES}] ?| to )\d")
_NEXT_IN_LIST = re.compile(r"(?: ?s[a-z]{0,6})?(?:[,;:] |,? and | \()")
_PLAIN_COMMAS = re.compile(r"\d\.\d|\d,\d{1,9},\d")
_CONTEXT = 16


def with_points(text: str) -> str:
    """Of the same length, with a point for each decimal comma. For spans, whose ends no bare comma joins."""

    def rewritten(found: re.Match[str]) -> str:
        is_pair = _between(_OPENS, found, _CLOSES)
        separates_ranges = _between(_ENDS_RANGE, found, _STARTS_RANGE)  # "0-5,6-9"
        return found[0] if is_pair or separates_ranges else found[0].replace(",", ".")

    return _DIGITS_COMMA_DIGITS.sub(rewritten, text)


def disambiguated(text: str) -> str | None:
    """For lists, where "4,8" may be one number or two. None, if the rest of the text does not say which."""
    tight = list(_DIGITS_COMMA_DIGITS.finditer(text))
    if any(_NEXT_IN_LIST.fullmatch(text, one.end(), other.start()) for one, other in pairwise(tight)):
        return _DIGITS_COMMA_DIGITS.sub(lambda found: found[0].replace(",", "."), text)
    in_brackets = all(_between(_OPENS_LIST, found, _CLOSES) for found in tight)
    if in_brackets or _PLAIN_COMMAS.search(text):
        return _DIGITS_COMMA_DIGITS.sub(lambda found: found[0].replace(",", ", "), text)
    return None


def _between(left: re.Pattern[str], found: re.Match[str], right: re.Pattern[str]) -> bool:
    text, start = found.string, found.start()
    return bool(left.search(text, max(0, start - _CONTEXT), start) and right.match(text, found.end()))
