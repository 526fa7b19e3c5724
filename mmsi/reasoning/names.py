"""Finding participants' names in what was said."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

_TITLES = {"mr", "mrs", "ms", "miss", "dr", "prof", "the"}
_OPENERS = r"(?:hey|hi|hello|oh|so|well|okay|ok|look|listen|yes|yeah|no|sorry|please|thanks|thank you|and|but|now)"
_BEFORE_CALL = re.compile(rf"(?:^|[,.;:!?…—])\s*(?:{_OPENERS}\s+)*$", re.IGNORECASE)
_AFTER_CALL = re.compile(r"\s*(?:$|[,.;:!?…—]|(?:\w+\s+){0,2}?your?\b)", re.IGNORECASE)
_REPORTED = re.compile(r"\s+(?:\w+(?:s|ed)|said|told|saw|thought|and)\s", re.IGNORECASE)
_QUESTION_TO_YOU = re.compile(r"\s+you\b", re.IGNORECASE)
_AUXILIARIES = {"will", "may", "can"}
_CONTEXT = 120  # Characters on either side of a name that tell a call from a mention.


@dataclass(frozen=True, slots=True)
class NameUse:
    participant: str
    spoken: str
    called: bool  # "Anna, was it you?" calls her; "Anna was there" mentions her.
    offset: int  # In the text.


def name_uses(text: str, names: Sequence[str]) -> list[NameUse]:
    """Each use of a whole name, or of a part that only one participant has, such as a first name."""
    forms = _forms(names)
    if not forms:
        return []
    by_length = sorted(forms, key=len, reverse=True)
    pattern = "|".join(f"({re.escape(form)})" for form in by_length)
    found, has_capitals = [], not text.islower()
    for match in re.finditer(rf"(?<!\w)(?:{pattern})(?!\w)", text, re.IGNORECASE):
        spoken, (start, end) = match[0], match.span()
        before, after = text[max(0, start - _CONTEXT) : start], text[end : end + _CONTEXT]
        # "mark my words" and "Will you come?" name nobody.
        if spoken.islower() and has_capitals:
            continue
        if spoken.lower() in _AUXILIARIES and _QUESTION_TO_YOU.match(after):
            continue
        called = bool(_BEFORE_CALL.search(before) and _AFTER_CALL.match(after) and not _REPORTED.match(after))
        # Speech recognisers often leave out the comma of "What do you think, Anna?".
        called = called or bool(re.match(r"\s*\?", after) and re.search(r"\byou(?: think)?\s+$", before))
        found.append(NameUse(forms[by_length[(match.lastindex or 1) - 1]], spoken, called, match.start()))
    return found


def _forms(names: Sequence[str]) -> dict[str, str]:
    parts = {name: re.split(r"[\s_]+", name.lower().strip()) for name in names}
    owners = Counter(part for name in names for part in set(parts[name]))
    forms = {
        part: name
        for name in names
        for part in parts[name]
        if owners[part] == 1 and len(part) > 2 and part.isalpha() and part not in _TITLES
    }
    whole = {" ".join(parts[name]): name for name in names}
    return forms | {form: name for form, name in whole.items() if len(form) > 1 and not form.isdigit()}
