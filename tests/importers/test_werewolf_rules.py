"""Which lines ask questions, when turns end, and which of them make a voice."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmsi.corpus.problems import Problems
from mmsi.importers.imported import Notes
from mmsi.importers.werewolf.games import Game
from mmsi.importers.werewolf.transcripts import Labels, Line, Question, read_transcript, timed_turns
from mmsi.importers.werewolf.voices import voice_spans
from mmsi.records import Cues

PLAYERS = ["Player0", "Player1", "Player2"]


def lines_of(*rows):
    return [Line(0, PLAYERS[speaker], start, " ".join(["word"] * words), "") for speaker, start, words in rows]


def game_of(rows, asking):
    return Game(
        "v_g", "test", PLAYERS, timed_turns(lines_of(*rows)), [Question(n, "q", "sti", "Player0") for n in asking]
    )


@pytest.mark.parametrize(
    ("plain", "labelled", "expected"),
    [
        ("Was it YOU or your twin?", "{} [To Player1]", [("sti", "Player1", None)]),
        ("Was it you?", "{} [To Player1]", []),  # The token is "you?".
        ("So you're it.", "{} [To Player1]", []),
        ("Did you two swap?", "{} [To Player1 Player2]", []),
        ("Did you two swap?", "{} [To Player1, Player2]", []),
        ("Did you all swap?", "{} [To Everyone]", []),
        ("Did you swap?", "{} [To Player5]", []),
        ("Did you see [Player2] move?", "{}", []),
        ("Did you see [Player2] move?", "{} [To Player1]", [("sti", "Player1", None)]),
        ("He's got her card.", "Player1's got [Player2] card.", [("pcr", "Player1", "he"), ("pcr", "Player2", "her")]),
        ("Ask him, then.", "Ask him[Player2], then.", [("pcr", "Player2", "him")]),
        ("Then she left.", "{}", []),
        ("So they lied.", "So they[Player1] lied.", [("pcr", "Player1", "they")]),
        ("You saw his card.", "You saw Player2 card. [Player1]", [("sti", "Player1", None), ("pcr", "Player2", "his")]),
    ],
)
@pytest.mark.parametrize("speaker", ["[Player0]", "[Narrator]", "Game app"])
def test_the_questions_of_a_line(tmp_path, speaker, plain, labelled, expected):
    problems = Problems()
    for name, text in (("plain", plain), ("labelled", labelled.format(plain))):
        (tmp_path / name).write_text(f"\n{speaker} (103:41): {text}\n")
    lines, twins = (read_transcript(str(tmp_path / name), problems) for name in ("plain", "labelled"))
    asked = list(Labels("labelled", PLAYERS, problems, Notes()).questions(lines, twins))
    problems.refuse_if_any()
    assert (lines[0].number, lines[0].start) == (2, 6221)
    assert [(each.task, each.answer, each.pronoun) for each in asked] == (expected if speaker == "[Player0]" else [])
    assert len({each.name for each in asked}) == len(asked)


def test_a_turn_ends_at_the_next_one_or_when_its_words_run_out():
    turns = timed_turns(lines_of((0, 0, 10), (1, 2, 4), (2, 60, 3), (0, 60, 1), (1, 62, 2)))
    assert [(turn.start, turn.end) for turn in turns] == [(0, 2), (2, 5), (60, 61.5), (61.5, 62), (62, 64)]


def test_a_window_is_five_turns_and_ends_with_the_question():
    game = game_of([(n % 3, 2 * n, 5) for n in range(9)], asking=[1, 7])
    assert [game.window(asked) for asked in game.questions] == [tuple(game.turns[:2]), tuple(game.turns[3:8])]


_ROWS = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 40), st.integers(0, 30)), min_size=1, max_size=20)


@given(_ROWS)
def test_whatever_the_times_the_asker_speaks_last(rows):
    game = game_of(rows, asking=range(len(rows)))
    for asked in game.questions:
        window = game.window(asked)
        assert Cues(window).last_speaker == game.turns[asked.turn].speaker
        assert all(turn.start < turn.end for turn in window)


@given(_ROWS, st.sets(st.integers(0, 19)))
def test_a_voice_never_holds_a_moment_of_a_question(rows, asking):
    game = game_of(rows, asking=[index for index in asking if index < len(rows)])
    spans = voice_spans(game, "Player1", duration=100)
    assert sum(end - start for start, end in spans) <= 5 + 1e-6
    for start, end in spans:
        assert any(turn.speaker == "Player1" and turn.start <= start < end <= turn.end for turn in game.turns)
        assert all(end <= game.turns[q.turn].start or start >= game.turns[q.turn].end for q in game.questions)


def test_a_voice_comes_from_outside_every_sample_where_it_can():
    rows = [(1, 0, 40), (0, 20, 5), (1, 30, 10), (1, 40, 10), (1, 50, 1), (2, 51, 1)]
    spans = voice_spans(game_of(rows, asking=[1]), "Player1", duration=100)
    assert spans == [(30.5, 34.5), (40.5, 41.5)]
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(spans))
