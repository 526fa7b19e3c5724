"""The form of a teacher's reply, and the student's reply that it gives at each reasoning depth."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from mmsi.reasoning.replies import ANSWER_CLOSE, ANSWER_OPEN, NOBODY

STEPS = {
    "1-step": ("Referent", "Decision"),
    "2-step": ("Last speaker", "Referent", "Decision"),
    "3-step": ("Cues", "Last speaker", "Referent", "Decision"),
}
"""The numbered parts that the prompt asks for, by depth."""

_PARTS = ("cue", "think", "answer")
_TAG = re.compile(r"</?(?:cue|think|answer)>", re.IGNORECASE)
_SPECIAL_TOKEN = re.compile(r"<\|[^<>]*\|>")
_FENCE = re.compile(r"\A```\w*\s(.*)```\Z", re.DOTALL)
_OWN_THINKING = re.compile(r"\A<think>.*?</think>\s*(?:```\w*\s+)?(?=<cue>.*<think>)", re.DOTALL)
_PLAYER = re.compile(r"\b[Pp]layer ?([0-9]+)\b")
_LABEL = re.compile(r"\bPlayer(?:[0-9]+|[XYN])\b")  # The letters are those of the prompt's example.
_NUMBER_OF_A_LINE = re.compile(r"^([ \t]*)(?:#+ *)?\**(?:Step )?([0-9])[.):]\**\s", re.MULTILINE)
_NUMBER_OF_A_SENTENCE = re.compile(r"(?:\A|(?<=[.!?\"'])\s+)()([0-9])[.)]\s")
_TITLE = re.compile(rf"\A\**(?:{'|'.join(STEPS['3-step'])})\**\s*:\**", re.IGNORECASE)
_REASON = re.compile(r"\b(?:because|since|as|who|whom)\b")
_RULED_OUT = re.compile(r"(?:\b(?:not|nor|rather than|instead of)|n't)(?: be| to| at)? Player[0-9]+", re.IGNORECASE)
_SPEAKER = re.compile(r"Player[0-9]+ (?:means|addresses|refers|speaks|talks|is (?:address|referr|speak|talk)ing)\b")
_NOBODY = re.compile(r"\b(?:nobody|no|none|not|group|everyone|all|absent)\b", re.IGNORECASE)


class Malformed(ValueError):
    """The message is shown to the reviewer."""


@dataclass(frozen=True, slots=True)
class Reply:
    cue: str | None
    think: str | None
    answer: str

    @property
    def steps(self) -> tuple[str, ...]:
        """The numbered parts of `think`, without numbers and titles. Empty unless it is a list that counts from 1."""
        for pattern in (_NUMBER_OF_A_LINE, _NUMBER_OF_A_SENTENCE):
            # A list within a part is indented further than the parts are.
            found = list(pattern.finditer(self.think or ""))
            indent = min((len(mark[1]) for mark in found[1:]), default=0)
            marks = [mark for mark in found if len(mark[1]) <= indent]
            if self.think and len(marks) > 1 and [int(mark[2]) for mark in marks] == list(range(1, len(marks) + 1)):
                ends = [*(mark.start() for mark in marks[1:]), None]
                texts = (self.think[mark.end() : end] for mark, end in zip(marks, ends, strict=True))
                return tuple(_TITLE.sub("", text.strip()).strip() for text in texts)
        return ()

    def __str__(self) -> str:
        blocks = [f"<{tag}>\n{text}\n</{tag}>" for tag, text in (("cue", self.cue), ("think", self.think)) if text]
        return "\n".join([*blocks, f"{ANSWER_OPEN}{self.answer}{ANSWER_CLOSE}"])


def parse(text: str) -> Reply:
    """Tolerates a code fence, a server's leading <think> block, and `player 1` for `Player1`."""
    text = _OWN_THINKING.sub("", _FENCE.sub(r"\1", text.strip()).strip()).removesuffix("```")
    rest = _PLAYER.sub(r"Player\1", text).strip()
    found: dict[str, str] = {}
    for tag in _PARTS:
        if rest.startswith(f"<{tag}>"):
            inside, closed, rest = rest.removeprefix(f"<{tag}>").partition(f"</{tag}>")
            if not closed:
                raise Malformed(f"<{tag}> is not closed by </{tag}>")
            if stray := _TAG.search(inside) or _SPECIAL_TOKEN.search(inside):
                raise Malformed(f"<{tag}> holds {stray[0]}")
            found[tag], rest = inside.strip(), rest.strip()
    if rest:
        raise Malformed(f'"{rest[:40]}" stands outside <cue>, <think> and <answer>, which come once each and in order')
    if "answer" not in found:
        raise Malformed("it does not end in <answer>")
    return Reply(found.get("cue") or None, found.get("think") or None, found["answer"].strip("[]*. "))


def checked(text: str, labels: Collection[str], depth: str) -> Reply:
    """A reply with all that the teacher's prompt asks for at `depth`, about the players in `labels` alone."""
    reply = parse(text)
    if reply.cue is None:
        raise Malformed("<cue> is missing or empty")
    if reply.think is None:
        raise Malformed("<think> is missing or empty")
    if depth in STEPS and (len(reply.steps) != len(STEPS[depth]) or not all(reply.steps)):
        wanted = ", ".join(f"{number}. {title}" for number, title in enumerate(STEPS[depth], 1))
        raise Malformed(f"<think> must hold these numbered parts, none of them empty: {wanted}")
    if unknown := sorted(set(_LABEL.findall(str(reply))) - set(labels)):
        raise Malformed(f"it names {unknown[0]}, and the players are {', '.join(labels)}")
    if reply.answer not in (*labels, NOBODY):
        raise Malformed("<answer> must name exactly one player")
    return reply


def require_agreement(reply: Reply) -> None:
    """Refuses a decision that settles on somebody other than the answer. One that names nobody passes."""
    decision = reply.steps[-1] if reply.steps else re.split(r"(?<=[.!?])\s+", reply.think or "")[-1]
    concluded = _REASON.split(decision)[0]
    concluded = concluded if _LABEL.search(concluded) else decision
    named = _LABEL.findall(_SPEAKER.sub("", _RULED_OUT.sub("", concluded)))
    if reply.answer == NOBODY and _NOBODY.search(decision):
        return
    if reply.answer not in named and (named or reply.answer in _LABEL.findall(concluded)):
        found = f"settles on {named[0]}" if named else f"rules {reply.answer} out"
        raise Malformed(f"its decision {found}, but <answer> is {reply.answer}. Make them agree, or discard the trace")


def at_depth(reply: str, depth: str) -> str:
    """What a student writes at `depth`. Raises ValueError if the trace lacks a part for it."""
    parsed = parse(reply)
    if depth == "none":
        return str(Reply(None, None, parsed.answer))
    steps = parsed.steps
    if depth == "free":
        if parsed.think is None:
            raise Malformed("the trace has no <think> part")
        return f"<think>{' '.join(steps) or parsed.think}</think>\n{at_depth(reply, 'none')}"
    if depth not in STEPS:
        raise ValueError(f"there is no reasoning depth {depth!r}")
    titles = STEPS[depth]
    if depth == "3-step" and len(steps) == len(STEPS["2-step"]) and parsed.cue:
        steps = (parsed.cue, *steps)
    if not len(titles) <= len(steps) <= len(STEPS["3-step"]):
        raise Malformed(f"{depth} needs the parts {', '.join(titles)}, and the trace has {len(steps)} numbered parts")
    parts = enumerate(zip(titles, steps[-len(titles) :], strict=True), 1)
    return str(Reply(None, "\n".join(f"{number}. {title}: {text}" for number, (title, text) in parts), parsed.answer))
