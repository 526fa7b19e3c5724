import pytest

from mmsi.traces.form import Malformed, Reply, require_agreement


def reply(decision, answer="Player1"):
    return Reply("Turns.", f"1. Referent: Player2 turns.\n2. Decision: {decision}", answer)


@pytest.mark.parametrize(
    "decision",
    ["Player1.", "Player1, not Player2.", "Player2 is addressing Player1.", "As Player2 nods, Player1.", "The wolf."],
)
def test_a_decision_for_the_answer_passes(decision):
    assert require_agreement(reply(decision)) is None


@pytest.mark.parametrize(
    ("decision", "answer"),
    [
        ("Player2.", "Player1"),
        ("Player2, not Player1.", "Player1"),
        ("Player2, because Player1 looks away.", "Player1"),
        ("Player1 is addressing Player2.", "Player1"),
        ("It is not Player1.", "Player1"),
        ("Player2.", "nobody"),
    ],
)
def test_a_decision_against_it_is_refused(decision, answer):
    with pytest.raises(Malformed, match=f"but <answer> is {answer}"):
        require_agreement(reply(decision, answer))
