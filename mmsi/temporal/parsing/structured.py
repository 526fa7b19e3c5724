"""Answers given as JSON, perhaps inside prose or a code fence, perhaps cut off."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mmsi.records import Event
from mmsi.temporal.parsing import spans
from mmsi.temporal.parsing.captions import trimmed
from mmsi.temporal.parsing.moments import paired
from mmsi.temporal.parsing.times import numbers

_START = re.compile(r"(?:start|begin|from)(?:time|timestamp|s|secs?|seconds)?")
_END = re.compile(r"(?:end|stop|to)(?:time|timestamp|s|secs?|seconds)?")
_WHEN = re.compile(
    r"(?:highlight|key)?(?:t|times?|timestamps?|timerange|seconds?|span|segment|window|interval|moments?)"
)
_CAPTION = re.compile(r"caption|description|text|sentence|speech|transcript(?:ion)?")
_TITLE = re.compile(r"event|step|action|label|title|name|summary|content")
_SCORE = re.compile(r"(?:saliency|importance)?(?:scores?)?|ratings?")
_OBJECT = re.compile(r'\{\s{0,40}"')
_PYTHON_OBJECT = re.compile(r"\{\s{0,40}'[^{}]{1,2000}+\}")
_TRIPLE = re.compile(r'\[\s{0,9}([\d.]{1,20}),\s{0,9}([\d.]{1,20}),\s{0,9}("(?:[^"\\]|\\.){0,2000}+")\s{0,9}\]')
_MOST_FAILURES = 50  # Each may have read to the end of the text.


def events(text: str) -> list[Event]:
    """Every span in the JSON as an event, with or without a caption."""
    found = []
    for fields in _objects(text):
        if span := _span(fields):
            words = [value for key in (_CAPTION, _TITLE) for value in _values(fields, key) if isinstance(value, str)]
            found.append(Event(min(span), max(span), trimmed(words[0]) if words else None))
    return found


def moments(text: str) -> list[Event]:
    found = []
    for fields in _objects(text):
        times: Any = next(_values(fields, _WHEN), [])
        scores: Any = next(_values(fields, _SCORE), [])
        if isinstance(times, str) and "," in times:  # "4,8" may be one time or two.
            continue
        known = paired([_seconds(time) for time in _listed(times)], [_score(score) for score in _listed(scores)])
        found += [event for event in known if not math.isnan(event.start)]
    return found


def _objects(text: str) -> Iterator[dict[str, Any]]:
    """Each whole object, and then those inside it. Keys are reduced to their letters, in lower case."""
    text = _TRIPLE.sub(r'{"start": \1, "end": \2, "text": \3}', _PYTHON_OBJECT.sub(_as_json, text))
    decoder, position, failures = json.JSONDecoder(strict=False, parse_int=float), 0, 0
    while failures < _MOST_FAILURES and (opening := _OBJECT.search(text, position)):
        try:
            value, position = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            position, failures = opening.end(), failures + 1
            continue
        waiting = [value]
        while waiting:
            if isinstance(value := waiting.pop(), dict):
                yield _plain(value)
            if isinstance(value, dict | list):
                waiting += reversed(value.values() if isinstance(value, dict) else value)


def _as_json(written: re.Match[str]) -> str:
    """An object with Python's single quotes."""
    with (
        suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        return json.dumps(ast.literal_eval(written[0]))
    return written[0]


def _plain(fields: dict[str, Any]) -> dict[str, Any]:
    return {re.sub("[^a-z]", "", key.lower()): value for key, value in fields.items()}


def _values(fields: dict[str, Any], key: re.Pattern[str]) -> Iterator[Any]:
    return (value for name, value in fields.items() if name and key.fullmatch(name))


def _span(fields: dict[str, Any]) -> list[float] | None:
    when = next(_values(fields, _WHEN), None)
    if isinstance(when, str) and (written := spans.first(when)):
        return [written[0].start, written[0].end]
    source = _plain(when) if isinstance(when, dict) else fields
    ends = when if isinstance(when, list) else [next(_values(source, key), None) for key in (_START, _END)]
    span = [_seconds(end) for end in ends]
    return span if len(span) == 2 and not any(map(math.isnan, span)) else None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _seconds(value: object) -> float:
    """NaN for what is no time."""
    if isinstance(value, str) and len(written := numbers(value)) == 1:
        return written[0].value
    return value if isinstance(value, float) and 0 <= value < math.inf else math.nan


def _score(value: object) -> float:
    score = value if isinstance(value, float) else _seconds(value)
    return score if math.isfinite(score) else 0.0
