"""What a sample becomes in training: its player numbers, its prompt and its reply."""

import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmsi.errors import SampleError
from mmsi.reasoning.conversation import Photo, Voice
from mmsi.reasoning.players import renumbered
from mmsi.records import Event, Participant, Player
from mmsi.settings import loading
from mmsi.training.examples import ExampleWriter, TrainingSample
from tests.support.questions import ALL_MEDIA, prompt_of, question

CAST = [Participant(name, (f"{name}.wav",), (f"{name}.png",)) for name in ("Ann", "Bob", "Cy")]
WRITE = ExampleWriter(loading.load("portable"), ALL_MEDIA)


def example_of(asked, seed, answer="Cy", overrides=None, **sample):
    write = ExampleWriter(loading.load("portable", overrides), ALL_MEDIA) if overrides else WRITE
    return write(TrainingSample(asked.clip, asked.participants, answer, **sample), asked, seed)


def text_of(example):
    return "".join(part.location if isinstance(part, Photo | Voice) else str(part) for part in example.prompt.parts)


@given(st.integers(0, 2**63))
def test_references_cues_trace_and_answer_agree_on_every_seat(seed):
    asked = question(CAST, [("Cy", "I saw the card"), ("Ann", "Did you, Cy?")])
    teachers = (Player("Player0", "Bob"), Player("Player1", "Cy"), Player("Player2", "Ann"))
    trace = "Player2 speaks to player 1, not Player0.<answer>Player1</answer>"
    example = example_of(asked, seed, trace=trace, trace_players=teachers)
    text = text_of(example)
    seat = {name: number for number, name in re.findall(r"Player(\d) looks like this: (\w+)\.png", text)}
    ann, bob, cy = seat["Ann"], seat["Bob"], seat["Cy"]
    assert list(seat.values()) == ["0", "1", "2"]
    assert f"Player{bob} sounds like this: Bob.wav" in text
    assert f"[Player{bob}]: [0.050," in text
    assert f'[Player{cy}]: I saw the card\n[Player{ann}]: Did you, Cy?\n"Cy" is the name of Player{cy}.' in text
    assert example.reply == f"Player{ann} speaks to player {cy}, not Player{bob}.<answer>Player{cy}</answer>"


def test_a_label_that_is_spoken_moves_with_its_player():
    asked = question(["Player0", "Player1", "Player2"], [("Player2", "Hello"), ("Player0", "Player2, was it you?")])
    answers = set()
    for seed in range(20):
        example = example_of(asked, seed, "Player2")
        answers.add(label := example.reply.removeprefix("<answer>").removesuffix("</answer>"))
        assert f"[{label}]: Hello" in text_of(example)
        assert f": {label}, was it you?" in text_of(example)
        assert "is the name of" not in text_of(example)
    assert len(answers) == 3


@pytest.mark.parametrize(("seed", "overrides"), [(None, {}), (1, {"training.shuffle_players": False})])
def test_without_shuffling_the_prompt_is_that_of_inference(seed, overrides):
    asked = question(CAST, frames=2, seconds=1)
    example = example_of(asked, seed, overrides=overrides)
    assert (example.prompt, example.reply) == (prompt_of(asked), "<answer>Player2</answer>")


def test_seats_stay_when_only_counting_from_the_left_tells_who_is_who():
    blind = {"reasoning.reference_images": False, "reasoning.nonverbal_cues": False}
    assert len({example_of(question(CAST, frames=1), seed, overrides=blind).reply for seed in range(6)}) == 1
    assert len({example_of(question(CAST), seed, overrides=blind).reply for seed in range(6)}) > 1


def test_renumbering_reads_lists_and_leaves_other_numbers_alone():
    before = [Player("Player1", "Ann"), Player("Player2", "Bob"), Player("Player12", "Cy")]
    after = [Player("Player1", "Cy"), Player("Player2", "Ann"), Player("Player12", "Bob")]
    said = "1. Players 1, 2 and 12 look at Player12's card. Player1, 2 seconds later, Player7 and a multiplayer 1."
    meant = "1. Players 2, 12 and 1 look at Player1's card. Player2, 2 seconds later, Player7 and a multiplayer 1."
    assert renumbered(said, before, after) == meant


def test_a_temporal_reply_counts_from_the_clips_start():
    asked = question(frames=2, task="grounding", query="a door opens", start=1.0)
    example = example_of(asked, 3, None, events=(Event(1.5, 3.0),))
    assert example.reply == "0.5 - 2.0 seconds."
    assert "a door opens" in text_of(example)
    with pytest.raises(SampleError, match="no picture"):
        example_of(replace(asked, frames=()), 3, None, events=(Event(1.5, 3.0),))
