"""Captions as the benchmarks' scorers split them: Penn Treebank tokens in lower case, less most punctuation."""

import re
import unicodedata

Tokens = tuple[str, ...]

_TOKEN = re.compile(
    r"""(?:[a-z]\.){2,}(?!\w) | (?:mrs?|ms|dr|st|vs|etc)\.
      | \d+(?:[.:,]\d+)+(?:-\w+)*
      | (?:n't|'(?:s|m|d|re|ve|ll))\b
      | \w+(?:(?:[-/]|(?<=[a-z])[.'](?=[a-z]))\w+)*
      | [?!]{2,} | [^\w\s]""",
    re.VERBOSE,
)
_CLITIC = re.compile(r"(?<=\w)(?=(?:n't|'(?:s|m|d|re|ve|ll))\b)|(?<=\bcan)(?=not\b)|(?<=\b(?:gon|wan))(?=na\b)")
_DROPPED = frozenset(".?!,:;-'\"`|\u2018\u201c\u201d\u2010\u2013\u2014\u2026")
# The scorers mean to drop brackets too, but look for their names in upper case.
_BRACKETS = dict(zip("()[]{}", ("-lrb-", "-rrb-", "-lsb-", "-rsb-", "-lcb-", "-rcb-"), strict=True))


def tokens(caption: str) -> Tokens:
    text = _CLITIC.sub(" ", unicodedata.normalize("NFC", caption).lower().replace("\u2019", "'"))
    found = (token for token in _TOKEN.findall(text) if token not in _DROPPED and token.isprintable())
    return tuple(_BRACKETS.get(token, token) for token in found)
