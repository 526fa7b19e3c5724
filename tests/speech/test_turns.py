import pytest

from mmsi.attribution.turns import utterances_of
from mmsi.chunking.chunk import Transcription
from mmsi.records import Word
from tests.support.speech import clip, spoken


def said(transcriptions, within):
    return [(turn.speaker, turn.text) for turn in utterances_of(transcriptions, within)]


def test_a_segment_is_split_where_the_voice_changes_and_a_one_word_turn_is_kept():
    words = spoken("was it you?", 0, speaker="A") + spoken("No.", 0.9, speaker="B") + spoken("Good", 1.2, speaker="A")
    assert said([Transcription(0, 9, (words,))], clip(0, 9)) == [("A", "was it you?"), ("B", "No."), ("A", "Good")]


def test_a_turn_goes_on_across_segments_and_windows_but_not_across_a_long_silence():
    first = Transcription(0, 24, (spoken("one", 23.0, speaker="A"), spoken("two", 23.5, speaker="A")))
    second = Transcription(24, 48, (spoken("three", 24.1, speaker="A"), spoken("four", 30, speaker="A")))
    assert said([second, first], clip(0, 48)) == [("A", "one two three"), ("A", "four")]


def test_no_word_from_before_or_after_the_clip_enters_it():
    (turn,) = utterances_of(
        [Transcription(0, 9, (spoken("a b c d e", each=1, speaker="A", score=0.8),))], clip(1.2, 3.9)
    )
    assert (turn.text, turn.start, turn.end) == ("b c d", 1.2, 3.9)
    assert turn.score == pytest.approx(0.8)
    assert [(word.start, word.end) for word in turn.words] == [(1.2, 2), (2, 3), (3, 3.9)]


def test_under_the_papers_rule_a_sample_keeps_its_own_segments():
    own = Transcription(0, 9, (spoken("one", 0, speaker="A"), spoken("two", 0.3, speaker="A")), sample_id="own")
    other = Transcription(0, 9, (spoken("three", speaker="B"),), sample_id="other")
    assert said([own, other], clip(0, 9, "own")) == [("A", "one"), ("A", "two")]


def test_a_script_without_spaces_gets_none():
    assert said([Transcription(0, 1, ((Word(0, 0.2, "你"), Word(0.2, 0.4, "好")),))], clip(0, 1)) == [(None, "你好")]
