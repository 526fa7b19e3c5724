import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmsi.attribution.turns import joined, turn_of
from mmsi.errors import Refusal
from mmsi.labelling.questions import SPEECH, Questions, speech_events
from mmsi.labelling.recordings import MediaInfo, Recording
from mmsi.records import Utterance, Word
from mmsi.settings import loading

RECORDING = Recording("/v/a.mp4", "a.mp4", MediaInfo("a.mp4", "1", 5000.0, True, True))


def said(*lines, language="en", pause=0.5):
    """Turns of two people who alternate, at half a second a word."""
    turns, time = [], 0.0
    for number, line in enumerate(lines):
        words = [Word(time + n / 2, time + n / 2 + 0.4, f" {t}", f"P{number % 2}") for n, t in enumerate(line.split())]
        turns.append(Utterance(f"P{number % 2}", time, words[-1].end, line, 1.0, tuple(words), language))
        time = words[-1].end + pause
    return turns


def asked(turns, tasks=("sti", "pcr"), queries=(), recording=RECORDING, has_participants=True, **words):
    settings = loading.load("portable", {f"labelling.{key}": value for key, value in words.items()})
    return list(Questions(tasks, queries, settings.labelling)(recording, turns, has_participants=has_participants))


@pytest.mark.parametrize(
    ("line", "count"),
    [
        ("Was it you?", 1),
        ("You\u2019re a jerk, Thom.", 1),
        ("Is that YOUR card, or did you swap it?", 1),
        ("And how would you know that?", 1),
        ("Do you know, Ana?", 1),
        ("You know the rules.", 1),
        ("It was you. Know that.", 1),
        ("You know, I think you lied.", 1),
        ("It was, you know, dark.", 0),
        ("it was you know dark", 0),
        ("You know, the card moved.", 0),
        ("I do, you know.", 0),
        ("The youth saw it on YouTube.", 0),
    ],
)
def test_a_turn_with_a_second_person_word_is_one_question_unless_it_is_a_filler(line, count):
    assert [clip.task for clip in asked(said(line))] == ["sti"] * count


def test_each_third_person_pronoun_is_a_question():
    clips = asked(said("He's sure the hero took her card, and he saw this."))
    assert [clip.pronoun for clip in clips] == ["he", "her", "he"]
    assert len({clip.sample_id for clip in clips}) == 3


def test_a_question_has_up_to_four_turns_before_it_and_none_after():
    turns = said("Was it you?", "No.", "One.", "Two.", "Three.", "Four.", "Your turn.", "Later.")
    first, second = asked(turns)
    assert [turn.text for turn in first.transcript] == ["Was it you?"]
    assert [turn.text for turn in second.transcript] == ["One.", "Two.", "Three.", "Four.", "Your turn."]
    assert (second.start, second.end) == (turns[2].start, turns[6].end)


def test_talk_from_minutes_before_is_no_context():
    [clip] = asked(said("Good morning.", "Was it you?", pause=600))
    assert [turn.text for turn in clip.transcript] == ["Was it you?"]


def test_a_question_in_a_long_speech_ends_with_its_sentence():
    [clip] = asked(said("So it went on. " * 100 + "Then she left. " + "And so on. " * 100))
    assert clip.transcript[-1].text.endswith("Then she left.")
    assert 50 < clip.end - clip.start <= 60


def test_another_language_gives_questions_only_with_its_own_lists():
    turns = said("Tu l'as vu, he?", language="fr")
    assert asked(turns) == []
    assert [clip.task for clip in asked(turns, language="fr", second_person="tu, vous", third_person="il")] == ["sti"]
    with pytest.raises(Refusal, match="default words are English"):
        asked(turns, language="fr")


def test_nobody_enrolled_means_no_question():
    assert asked(said("Was it you?"), has_participants=False) == []


def test_temporal_tasks_cover_the_recording_once_for_each_query():
    clips = asked([], ["grounding", "summarization"], ["a door opens", "a cat"])
    assert [(clip.task, clip.query, clip.start, clip.end) for clip in clips[:3]] == [
        ("grounding", "a door opens", 0, 2500),
        ("grounding", "a cat", 0, 2500),
        ("grounding", "a door opens", 2500, 5000),
    ]
    assert len({clip.sample_id for clip in clips}) == 6
    sound_only = Recording("/v/a.wav", "a.wav", MediaInfo("a.wav", "1", 50.0, True, False))
    assert asked(said("Hello."), ["summarization", SPEECH], recording=sound_only) == []


@given(st.lists(st.integers(1, 60), min_size=1, max_size=12), st.sampled_from([0.1, 3, 200]))
def test_speech_samples_hold_every_word_once_within_their_spans(lengths, pause):
    turns = said(*(" ".join(f"w{n}{'.' * (n % 7 == 6)}" for n in range(count)) for count in lengths), pause=pause)
    clips = asked(turns, [SPEECH])
    events = [(clip, event) for clip in clips for event in speech_events(clip)]
    assert " ".join(event.text for _, event in events) == " ".join(turn.text for turn in turns)
    assert all(clip.start <= event.start < event.end <= clip.end <= clip.start + 96 for clip, event in events)
    assert all(earlier.end <= later.start for earlier, later in itertools.pairwise(clips))


def test_a_turn_that_a_window_cut_in_two_is_joined_again():
    words = [Word(n, n + 0.9, f" w{n}", "Ann" if n < 4 else "Bo") for n in range(5)]
    whole = joined([turn_of(words[:2]), turn_of(words[2:4]), turn_of(words[4:])])
    assert [(turn.speaker, turn.text) for turn in whole] == [("Ann", "w0 w1 w2 w3"), ("Bo", "w4")]
