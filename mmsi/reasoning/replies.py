"""Parsing a model's reply. Anything that it does not state is None.

The answer is what stands in `<answer>` after the trace. Without tags, a reply counts only if it is a bare `PlayerN` or
ends in "the answer is PlayerN". Two different answers, or a player who does not exist, leave it unparsed.
"""

import re
from collections.abc import Sequence

from mmsi.records import Box, Cues, Person, Player, Utterance

NOBODY = "nobody"
ANSWER_OPEN, ANSWER_CLOSE = "<answer>", "</answer>"

_ANSWER = re.compile(r"<answer>((?:(?!<answer>).)*?)</answer>", re.DOTALL | re.IGNORECASE)
_UNTAGGED = re.compile(r"(?:\A|\banswer(?: is:?|:))[\s*]*(\[?player ?[0-9]+\]?|nobody)[\s*.]*\Z", re.IGNORECASE)
_CUE_LINE = re.compile(r"^[\s*-]*\[?(player ?[0-9]+|unknown)\]?\**\s*:\s*(.+)$", re.IGNORECASE)
_NUMBER = r"\s*(-?[0-9]*\.?[0-9]+)\s*"
_BOX = re.compile(rf"\[{_NUMBER},{_NUMBER},{_NUMBER},{_NUMBER}\]")


def stated_option(reply: str, options: Sequence[str]) -> int | None:
    """Which of `options` the reply gives as its answer. None if it gives several."""
    conclusion = reply[_conclusion_start(reply) :]
    if "<think>" in conclusion and not conclusion.rstrip().endswith(ANSWER_CLOSE):
        return None  # Truncated inside the trace.
    stated = {_normalised(text) for text in _ANSWER.findall(conclusion) or _UNTAGGED.findall(conclusion)}
    known = [_normalised(option) for option in options]
    return known.index(stated.pop()) if len(stated) == 1 and stated <= set(known) else None


def is_complete(reply: str) -> bool:
    conclusion = reply[_conclusion_start(reply) :]
    return ANSWER_CLOSE in conclusion and "<think>" not in conclusion


def before_answer(reply: str) -> str:
    """The reply up to where its answer belongs, with a part that was cut off closed."""
    start = reply.find(ANSWER_OPEN, _conclusion_start(reply))
    text = reply if start < 0 else reply[:start]
    return text + "".join(f"</{tag}>" for tag in ("cue", "think") if text.rfind(f"<{tag}>") > text.rfind(f"</{tag}>"))


def conclusion_of(reply: str) -> str:
    """What follows the trace. Empty if the reply was truncated inside it."""
    return reply[_conclusion_start(reply) :].partition("<think>")[0]


def trace_of(reply: str) -> str | None:
    return _inside("think", reply)


def cues_of(reply: str, players: Sequence[Player], start: float, end: float) -> Cues:
    """The `<cue>` part. It has no times, so the turns divide the clip evenly, in order."""
    names = {_normalised(player.player): player.participant for player in players}
    turns, people = [], []
    for line in (_inside("cue", reply) or "").splitlines():
        if not (labelled := _CUE_LINE.match(line)):
            continue
        name, text = names.get(_normalised(labelled[1])), labelled[2].strip()
        if corners := _BOX.match(text):
            box: Box = (float(corners[1]), float(corners[2]), float(corners[3]), float(corners[4]))
            if 0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1:
                people.append(Person(name, box))
        elif not text.startswith("["):
            turns.append((name, text))
    # Even in a clip of no length, the times must order the turns to identify the last speaker.
    step = (end - start) / len(turns) if turns and end > start else 1.0
    utterances = [
        Utterance(name, start + n * step, start + (n + 1) * step, text) for n, (name, text) in enumerate(turns)
    ]
    return Cues(tuple(utterances), tuple(people))


def _conclusion_start(reply: str) -> int:
    return max((match.end() for match in re.finditer("</think>|</cue>", reply)), default=0)


def _inside(tag: str, reply: str) -> str | None:
    match = re.search(rf"<{tag}>(.*?)(?:</{tag}>|\Z)", reply, re.DOTALL)
    return (match[1].strip() or None) if match else None


def _normalised(option: str) -> str:
    return re.sub(r"\s", "", option).strip("[]*.\"'`").lower()
