"""What counts as a well-formed trace, and what each depth takes from one."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmsi.reasoning.replies import stated_option
from mmsi.traces.form import STEPS, Malformed, at_depth, checked
from tests.support.questions import prompt_of, question
from tests.support.teacher import trace_for

LABELS = ["Player0", "Player1", "Player2"]
GOOD = trace_for("Player1")
ANSWER = "<answer>Player1</answer>"


def thinking(text):
    return f"<cue>Turns.</cue><think>{text}</think>{ANSWER}"


@pytest.mark.parametrize(
    ("depth", "think"),
    [
        ("none", None),
        ("free", "Player0. they face Player1. Player1."),
        ("1-step", "\n1. Referent: they face Player1.\n2. Decision: Player1.\n"),
        ("2-step", "\n1. Last speaker: Player0.\n2. Referent: they face Player1.\n3. Decision: Player1.\n"),
        (
            "3-step",
            "\n1. Cues: Turns:\n[Player0]: Was it you?\n2. Last speaker: Player0.\n"
            "3. Referent: they face Player1.\n4. Decision: Player1.\n",
        ),
    ],
)
def test_one_trace_gives_every_depth(depth, think):
    reply = at_depth(GOOD, depth)
    assert reply == (f"<think>{think}</think>\n" if think else "") + ANSWER
    assert stated_option(reply, LABELS) == 1


@pytest.mark.parametrize("depth", STEPS)
def test_the_parts_are_those_that_the_prompt_asks_for(depth):
    asked = re.findall(r"^\d\. ([\w ]+):", prompt_of(question(), depth=depth).system, re.MULTILINE)
    assert tuple(asked) == 2 * STEPS[depth]  # The instruction, then the example.


@pytest.mark.parametrize(("think", "depth"), [("Just so.", "1-step"), ("1. A.\n2. B.", "2-step"), ("", "free")])
def test_a_depth_that_the_trace_lacks_is_an_error(think, depth):
    with pytest.raises(ValueError, match="the trace has"):
        at_depth(thinking(think), depth)


@pytest.mark.parametrize(
    "text",
    [
        f"```xml\n{GOOD}\n```",
        f"<think>Let me see: <answer>?</think>{GOOD}",
        GOOD.replace("Player1", "player 1"),
        GOOD.replace(ANSWER, "<answer> [Player1] </answer>\n"),
    ],
)
def test_harmless_habits_of_teachers_are_tidied(text):
    assert str(checked(text, LABELS, "2-step")) == GOOD


@pytest.mark.parametrize(
    ("think", "steps"),
    [
        ("**1. Last speaker:** A.\n\n2.  **Referent**: B.\n### 3) C.", ("A.", "B.", "C.")),
        ("1. A is 2. 2. B. 3. C.", ("A is 2.", "B.", "C.")),
        ("\n  1. A\n     1. a\n     2. b\n  2. B\n  3. C", ("A\n     1. a\n     2. b", "B", "C")),
    ],
)
def test_parts_are_found_however_they_are_set(think, steps):
    assert checked(thinking(think), LABELS, "2-step").steps == steps


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "does not end in <answer>"),
        (GOOD[:80], "<think> is not closed"),
        (GOOD[GOOD.index("<think>") :], "<cue> is missing"),
        (thinking(" "), "<think> is missing"),
        (thinking("1. A.\n2. B."), "numbered parts"),
        (thinking("1. A.\n2. Referent:\n3. C."), "none of them empty"),
        (GOOD + " Or not.", '"Or not." stands outside'),
        (GOOD + ANSWER, "stands outside"),
        (GOOD.replace("they face", ANSWER), "<think> holds <answer>"),
        (GOOD.replace("they face", "<|im_end|>"), "holds <|im_end|>"),
        (GOOD.replace("they face", "Player7 faces"), "names Player7"),
        (GOOD.replace("they face", "PlayerX faces"), "names PlayerX"),
        (GOOD.replace(ANSWER, "<answer>Player1 or Player2</answer>"), "exactly one player"),
    ],
)
def test_a_malformed_reply_is_refused_with_the_reason(text, reason):
    with pytest.raises(Malformed, match=re.escape(reason)):
        checked(text, LABELS, "2-step")


@given(
    st.integers(0, len(GOOD)), st.integers(0, 5), st.sampled_from(["", "\n2. ", "```", "</think>", "player 2", "\r"])
)
def test_whatever_is_kept_is_stable_and_gives_every_depth(place, removed, inserted):
    try:
        kept = str(checked(GOOD[:place] + inserted + GOOD[place + removed :], LABELS, "2-step"))
    except Malformed:
        return
    assert str(checked(kept, LABELS, "2-step")) == kept
    assert all(at_depth(kept, depth).endswith(ANSWER) for depth in ("none", "free", *STEPS))
