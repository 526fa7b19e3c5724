from mmsi.records import Word
from operators.asr.cleaning import cleaned, skipped
from operators.asr.transcript import Piece, segments_of
from tests.support.speech import spoken

END_OF_TEXT, TIMESTAMP = 100, 200


def texts(segments):
    return ["".join(word.text for word in segment).strip() for segment in segments]


def test_words_far_from_any_speech_are_dropped():
    assert texts(cleaned((spoken("hello there"), spoken("Thanks for watching", 9)), [(0, 0.7)])) == ["hello there"]


def test_a_loop_is_cut_to_its_first_copy():
    loop = spoken("so I said", 0) + spoken("I said " * 20, 0.9, each=0.02)
    assert texts(cleaned((loop,), [(0, 2)])) == ["so I said"]


def test_a_loop_over_several_segments_is_cut_too():
    segments = (spoken("Thank you."), *(spoken("Thank you.", 0.6, each=0) for _ in range(9)))
    assert texts(cleaned(segments, [(0, 2)])) == ["Thank you."]


def test_repeats_that_were_really_spoken_stay():
    chant = "let me go " * 4 + "no no no no no no no"
    assert texts(cleaned((spoken(chant),), [(0, 9)])) == [chant]


def test_a_loop_inside_a_word_is_cut_but_a_number_is_not():
    assert texts(cleaned((spoken("ha" * 90 + " 1000000000000"),), [(0, 1)])) == ["hahaha 1000000000000"]


def test_a_word_gives_back_the_pause_and_the_echo_before_it():
    ((word,),) = cleaned(((Word(1.0, 2.2, " Yes"),),), [(0, 1.2), (2.0, 3)])
    assert (word.start, word.end) == (2.0, 2.2)


def test_speech_without_words_is_found_before_between_and_after_them():
    segments = (spoken("one", 2), spoken("two", 6), spoken("three", 6.8))
    assert skipped(segments, [(0, 1), (2, 2.3), (3, 3.5), (4, 5), (6, 7.1), (8, 9)], 0.8) == [(0, 1), (3, 5), (8, 9)]


def test_pieces_become_words_in_the_segments_that_timestamps_mark():
    parts = [" ¿", "Qué", "?", " well", "-known", ",", " yes"]
    pieces = [Piece(text, 1, at, at + 1, 0.5) for at, text in enumerate(parts)]
    tokens = [TIMESTAMP, 1, 2, 3, TIMESTAMP, TIMESTAMP, 4, 5, 6, 7]
    assert segments_of(tokens, END_OF_TEXT, pieces) == (
        (Word(1, 2, " ¿Qué?", score=0.5),),
        (Word(3, 5, " well-known,", score=0.5), Word(6, 7, " yes", score=0.5)),
    )
