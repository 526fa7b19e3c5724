"""Merging samples into one transcript, and cutting it into subtitles."""

from dataclasses import replace

from hypothesis import example, given
from hypothesis import strategies as st

from mmsi.attribution.turns import utterances_of
from mmsi.chunking.chunk import Transcription
from mmsi.exports.merging import merged
from mmsi.exports.names import file_stems
from mmsi.exports.subtitles import LINE_WIDTH, LONGEST_SECONDS, clock, subtitles_of
from mmsi.records import Clip, Utterance, Word

# In tenths of a second: each word's pause before it and its length.
SPEECH = st.lists(
    st.tuples(st.integers(0, 3), st.integers(1, 6), st.sampled_from(["no", "yes."]), st.sampled_from(["Ann", "Bo"])),
    max_size=25,
)
SPANS = st.lists(st.tuples(st.integers(0, 60), st.integers(1, 60)), min_size=1, max_size=6)


def words_of(speech):
    words, time = [], 0
    for pause, length, text, speaker in speech:
        words.append(Word((time + pause) / 10, (time + pause + length) / 10, f" {text}", speaker))
        time += pause + length
    return words


def heard(words, start, end):
    return utterances_of([Transcription(0, 1000, (tuple(words),))], Clip("s", "game", "sti", None, start, end))


@given(SPEECH, SPANS)
@example([(0, 6, "no", "Ann"), (0, 6, "no", "Ann")], [(0, 4), (3, 20)])  # Both samples hold a part of the first word.
def test_each_word_that_any_sample_heard_comes_once(speech, spans):
    words, spans = words_of(speech), [(start / 10, (start + length) / 10) for start, length in spans]
    wanted = [word for word in words if any(start <= (word.start + word.end) / 2 < end for start, end in spans)]
    turns = merged([heard(words, *span) for span in spans], one_voice_at_a_time=True)
    found = [(turn.speaker, text) for turn in turns for text in turn.text.split()]
    assert found == [(word.speaker, word.text.strip()) for word in wanted]


def test_samples_heard_apart_agree_on_neither_times_nor_names():
    words = words_of([(0, 3, text, "Ann") for text in ("Was", "it", "you", "or", "Cy?")])
    later = [replace(word, start=word.start + 0.2, end=word.end + 0.2, speaker="Bo") for word in words]
    turns = merged([heard(later, 0.4, 9), heard(words, 0, 0.9)], one_voice_at_a_time=True)
    assert [(turn.speaker, turn.text) for turn in turns] == [("Ann", "Was it you"), ("Bo", "or Cy?")]


def test_labels_keep_people_who_talk_over_each_other_and_join_the_parts_of_a_turn():
    first = [Utterance("Ann", 0, 1, "Yes."), Utterance("Ann", 1, 5, "I drew the seer")]
    second = [Utterance("Ann", 3, 7, "the seer last night."), Utterance("Bo", 3, 4, "Yes.")]
    turns = merged([first, second, second], one_voice_at_a_time=False)
    assert [(turn.speaker, turn.start, turn.end, turn.text) for turn in turns] == [
        ("Ann", 0, 1, "Yes."),
        ("Ann", 1, 7, "I drew the seer last night."),
        ("Bo", 3, 4, "Yes."),
    ]


@given(st.lists(st.text("abc,.", min_size=1, max_size=14), max_size=80), st.integers(0, 90), st.booleans())
def test_subtitles_are_short_and_lose_no_word(words, seconds, named):
    subtitles = subtitles_of([Utterance("Ann", 5, 5 + seconds, " ".join(words))], named=named)
    assert " ".join(line for subtitle in subtitles for line in subtitle.lines).split() == words
    for subtitle in subtitles:
        assert 0 < subtitle.end - subtitle.start <= LONGEST_SECONDS + 1e-9
        assert len(subtitle.lines) <= 2
        assert max(len("Ann: " * named + subtitle.lines[0]), len(subtitle.lines[-1])) <= LINE_WIDTH


def test_a_long_turn_is_cut_where_a_sentence_ends():
    text = "I was asleep the whole of last night. Somebody else at this table must have moved the card."
    first, _ = subtitles_of([Utterance("Ann", 0, 6, text)])
    assert first.lines == ("I was asleep the whole of last night.",)


def test_a_script_without_spaces_is_cut_too():
    subtitles = subtitles_of([Utterance(None, 0, 6, "你好吗" * 30)])
    lines = [line for subtitle in subtitles for line in subtitle.lines]
    assert ("".join(lines), max(map(len, lines)) <= LINE_WIDTH / 2) == ("你好吗" * 30, True)


def test_times_round_across_the_hour():
    assert clock(3599.9996, ",") == "01:00:00,000"


def test_files_stay_inside_the_output_and_apart():
    stems = file_stems(["../../a.mp4", "/b/c.mp4", "d.mp4", "D.wav", "e?.mp4", "e*.mp4", ".."])
    assert list(stems.values())[:4] == ["a", "b/c", "d.mp4", "D.wav"]
    assert len({stem.casefold() for stem in stems.values()} - {""}) == len(stems)
