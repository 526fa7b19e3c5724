"""From what a model says to the stored answer."""

import subprocess
import sys

import pytest

from mmsi.errors import SampleError
from mmsi.reasoning.conversation import Draft, Response
from mmsi.reasoning.replies import before_answer, is_complete, stated_option
from mmsi.records import Failure, Person, Player
from operators.reasoning.operator import Reason
from operators.runtime import Runtime
from tests.support.questions import ALL_MEDIA, probabilities, question, settings

OPTIONS = ("Player0", "Player1", "Player10")


class Scripted:
    """A back end that gives the responses that it was handed."""

    media = ALL_MEDIA

    def __init__(self, *responses):
        self.responses, self.details = responses, {}

    def __call__(self, requests):
        self.requests = requests
        return self.responses


def result_of(response, asked=None, **reasoning):
    operator = Reason(settings(**{"prior_weight": 0, **reasoning}), Runtime(), Scripted(response))
    return operator([asked or question()])[0]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("<answer>Player1</answer>", "Player1"),
        ("<answer> **player 10**. </answer>", "Player10"),
        ("<think>Player0 asks. Not <answer>Player0</answer>.</think> <answer>[Player1]</answer>", "Player1"),
        ("Player0 speaks and Player10 nods. <answer>Player1</answer> Player0 agrees.", "Player1"),
        ("<think>Player0 asks. <answer>Player1</answer>", "Player1"),
        ("Player0 speaks to someone. The answer is Player1.", "Player1"),
        ("Player1", "Player1"),
        ("<think>Decision: Player1.</think>", None),
        ("<think>Maybe <answer>Player1</answer>, or else", None),
        ("<think>So the answer is Player1", None),
        ("It could be Player0, or rather Player1.", None),
        ("The answer is not Player1.", None),
        ("<answer>Player0 or Player1</answer>", None),
        ("<answer>Player0</answer><answer>Player1</answer>", None),
        ("<answer>Player7</answer>", None),
        ("<answer>nobody</answer>", None),
        ("<answer>Player1", None),
        ("", None),
    ],
)
def test_only_a_stated_answer_is_read(reply, expected):
    option = stated_option(reply, OPTIONS)
    assert (None if option is None else OPTIONS[option]) == expected


def test_an_answer_quoted_in_the_trace_does_not_end_it():
    begun = "<think>The form is <answer>Player1</answer>"
    whole = f"{begun}.</think>\n<answer>Player0</answer>"
    assert (is_complete(begun), is_complete(whole)) == (False, True)
    assert before_answer(whole) == f"{begun}.</think>\n"
    assert before_answer("<think>Cut of") == "<think>Cut of</think>"


def test_direct_scores_give_a_participant_a_distribution_and_the_mapping():
    people = [Person("Cy", (0.0, 0, 0.2, 1)), Person("Ann", (0.5, 0, 0.7, 1))]
    result = result_of(Response((0.7, 0.2, 0.1), frames_dropped=3), question(people=people))
    answer = result.answer
    assert (answer.answer, answer.model_answer, answer.prior_answer) == ("Cy", "Cy", None)
    assert (answer.confidence, answer.confidence_source, answer.frames_dropped) == (0.7, "direct", 3)
    assert [(c.participant, c.probability) for c in answer.candidates] == [("Cy", 0.7), ("Ann", 0.2), ("Bob", 0.1)]
    assert answer.players == (Player("Player0", "Cy"), Player("Player1", "Ann"), Player("Player2", "Bob"))
    assert result.cues.people == tuple(people)


def test_after_a_trace_confidence_is_the_direct_score_of_its_answer():
    draft = Draft("<think>Bob.</think><answer>Player1</answer>", (0.001, 0.998, 0.001))
    answer = result_of(Response((0.5, 0.3, 0.2), (draft,)), depth="2-step").answer
    assert (answer.answer, answer.confidence, answer.confidence_source) == ("Bob", 0.3, "direct")
    assert (answer.reasoning, answer.raw) == ("Bob.", draft.text)


def test_sampled_traces_vote_and_an_unparsed_one_lowers_confidence():
    said = ["Player0", "Player2", "no idea", "Player2"]
    drafts = tuple(Draft(f"<think>{n}</think><answer>{text}</answer>") for n, text in enumerate(said))
    answer = result_of(Response(None, drafts), depth="free", answer_by="generation", sampled_traces=4).answer
    assert (answer.answer, answer.confidence, answer.confidence_source) == ("Cy", 0.5, "agreement")
    assert answer.reasoning == "1"


@pytest.mark.parametrize("prior_weight", [0, 4])
@pytest.mark.parametrize("drafts", [1, 3])
def test_a_reply_that_never_answers_is_null_whatever_the_scores_and_the_prior_say(prior_weight, drafts):
    wordy = "Player0 looks at Player1, who looks at Player2."
    response = Response((0.1, 0.1, 0.8), (Draft(wordy),) * drafts)
    answer = result_of(response, answer_by="generation", prior_weight=prior_weight).answer
    assert (answer.answer, answer.outcome, answer.confidence, answer.raw) == (None, "unparsed", None, wordy)


def test_nobody_is_stored_apart_from_unparsed_and_the_rules_leave_its_share():
    scored = result_of(Response((0.1, 0.1, 0.1, 0.7)), nobody=True, prior_weight=4, prior="rules").answer
    assert (scored.answer, scored.outcome, scored.confidence) == (None, "nobody", 0.7)
    assert scored.candidates[-1].participant is None
    stated = result_of(Response(None, (Draft("<answer>Nobody</answer>"),)), nobody=True, answer_by="generation")
    assert (stated.answer.answer, stated.answer.outcome) == (None, "nobody")


def test_the_prior_can_hold_back_a_model_that_never_answers_nobody():
    asked = question(said=[("Ann", "If you press the button, you know, then you get the menu.")])
    answer = result_of(Response((0.0, 0.5, 0.5, 0.0)), asked, nobody=True, prior_weight=9).answer
    assert (answer.outcome, answer.means, answer.model_answer) == ("nobody", "generic", "Bob")


def test_a_stated_answer_stands_and_the_prior_says_how_sure_it_is():
    bob, cy = (
        result_of(Response(None, (Draft(f"<answer>Player{n}</answer>"),)), prior_weight=1).answer for n in (1, 2)
    )
    assert (bob.answer, cy.answer, cy.confidence_source) == ("Bob", "Cy", "stated+prior")
    assert bob.confidence < cy.confidence


def test_the_prior_outweighs_an_unsure_model_but_not_a_sure_one():
    unsure = result_of(Response((0.3, 0.4, 0.3)), prior_weight=1)
    answer = unsure.answer
    assert (answer.answer, answer.model_answer, answer.prior_answer) == ("Cy", "Bob", "Cy")
    assert (answer.confidence, answer.confidence_source) == (probabilities(unsure).max(), "direct+prior")
    assert probabilities(unsure).sum() == pytest.approx(1)
    assert result_of(Response((0.01, 0.98, 0.01)), prior_weight=1).answer.answer == "Bob"


def test_without_verbal_cues_the_prior_does_not_see_the_transcript_either():
    result = result_of(Response((1 / 3,) * 3), prior_weight=4, verbal_cues=False)
    assert probabilities(result) == pytest.approx([1 / 3] * 3)


CUE = """<cue>
Turns:
[Player1]: I saw it: the card.
- Unknown: Did you?
[Player0]: Really?
People:
[Player1]: [0.1, 0.2, 0.5, 1] nods
[Player0]: [120, 80, 300, 400] in pixels
[Player9]: [0.6, 0.2, 0.9, 0.9]
</cue><answer>Player1</answer>"""


def test_a_baseline_fills_the_cue_tables_itself_and_a_teacher_does_not():
    response = Response((0.2, 0.6, 0.2), (Draft(CUE),))
    cues = result_of(response, question(start=1.0), prompt="baseline").cues
    assert [(turn.speaker, turn.start, turn.text) for turn in cues.utterances] == [
        ("Bob", 1, "I saw it: the card."),
        (None, 2, "Did you?"),
        ("Ann", 3, "Really?"),
    ]
    assert cues.people == (Person("Bob", (0.1, 0.2, 0.5, 1.0)), Person(None, (0.6, 0.2, 0.9, 0.9)))
    assert result_of(response, prompt="teacher").cues == question().cues


def test_seeds_belong_to_the_sample_and_adapters_to_the_task():
    chosen = settings(depth="free", sampled_traces=2, adapter="any", adapters={"pcr": "own"})
    backend = Scripted(SampleError("no"), SampleError("no"))
    asked = [question(seed=1), question(seed=2, task="pcr")]
    Reason(chosen, Runtime(), backend)(asked)
    first, second = backend.requests
    Reason(chosen, Runtime(), backend)(asked[::-1])
    assert backend.requests[1].seeds == first.seeds
    assert len({*first.seeds, *second.seeds}) == 4
    assert (first.adapter, second.adapter) == ("any", "own")


def test_a_failed_sample_keeps_its_place_among_the_results():
    results = Reason(settings(), Runtime(), Scripted(SampleError("too long"), Response((0.1, 0.1, 0.8))))(
        [question(seed=1), question(seed=2)]
    )
    assert [(result.sample_id, result.failure) for result in results] == [
        ("s1", Failure("reasoning", "too long")),
        ("s2", None),
    ]


def test_a_scene_without_participants_is_a_sample_error():
    with pytest.raises(SampleError, match="scene game has no participants"):
        Reason(settings(backend="turn-taking"), Runtime())([question([], said=[])])


@pytest.mark.slow
def test_the_turn_taking_reasoner_imports_no_torch():
    script = (
        "import sys; from tests.support.questions import question, settings\n"
        "from operators.reasoning.operator import Reason; from operators.runtime import Runtime\n"
        "print(Reason(settings(backend='turn-taking'), Runtime())([question()])[0].answer.answer)\n"
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["Cy", "False"]
