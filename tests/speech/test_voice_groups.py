from dataclasses import replace

import numpy as np
import pytest

from mmsi.attribution.voice_prints import ECAPA_SCALE, unit
from mmsi.enrolment.voices import VoicePiece, group_voices, pieces_of
from mmsi.settings import Settings


def observations(speakers, video="a.mp4"):
    """One piece of a second for each entry of `speakers`, two seconds apart."""
    noise = np.random.default_rng(0).normal(0, 0.1, (len(speakers), 64))
    embeddings = unit(np.eye(64)[list(speakers)] + noise).astype(np.float32)
    return [VoicePiece(video, 2.0 * at, 2.0 * at + 1, one, ECAPA_SCALE) for at, one in enumerate(embeddings)]


def grouped(speakers, people=None):
    groups = group_voices(observations(speakers), Settings(enrolment={"people": people}))
    return [{speakers[int(piece.start) // 2] for piece in group.observations} for group in groups]


def test_speech_is_cut_into_even_pieces_and_blips_are_left_out():
    assert pieces_of([(0, 3), (4, 4.1), (5, 6)]) == [(0, 1.5), (1.5, 3), (5, 6)]


@pytest.mark.parametrize("people", [None, 4])
def test_each_person_becomes_a_group_in_the_order_of_first_speech(people):
    assert grouped([3, 1, 1, 0, 1, 2] * 6, people) == [{3}, {1}, {0}, {2}]


def test_one_voice_is_one_group():
    assert grouped([0] * 40) == [{0}]


def test_the_number_of_people_is_kept_to():
    assert len(grouped([0, 1, 2] * 8, people=2)) == 2


def test_one_odd_sound_is_not_a_person():
    assert len(grouped([0, 1] * 10 + [2])) == len(grouped([0, 1] * 10 + [2], people=2)) == 2


def test_speech_that_is_played_again_and_again_adds_nobody():
    once = observations([0, 1, 2] * 8 + [3])
    looped = [replace(piece, start=piece.start + 60 * n, end=piece.end + 60 * n) for n in range(20) for piece in once]
    groups = group_voices(looped, Settings())
    assert (len(groups), sum(len(group.observations) for group in groups)) == (3, len(looped))


@pytest.mark.parametrize(("phrases", "different"), [(8, 5), (3, 3)])
def test_a_reference_repeats_a_phrase_only_for_want_of_others(phrases, different):
    once = observations([0] * phrases)
    looped = [replace(piece, start=piece.start + 60 * n, end=piece.end + 60 * n) for n in range(20) for piece in once]
    (group,) = group_voices(looped, Settings())
    assert (len(group.best), len({start % 60 for _, start, _ in group.best})) == (5, different)


def test_single_words_that_sound_alike_are_no_person_in_a_long_talk():
    pieces = observations([0, 1] * 40 + [2] * 20)
    words = [replace(piece, end=piece.start + 0.5) for piece in pieces[80:]]
    assert len(group_voices(pieces, Settings())) == 3
    assert len(group_voices(pieces[:80] + words, Settings())) == 2


@pytest.mark.parametrize(("speakers", "count"), [([], 0), ([0], 1), ([0, 0], 1)])
def test_hardly_any_speech(speakers, count):
    assert len(grouped(speakers)) == count
    assert len(grouped(speakers, people=5)) <= len(speakers)


def test_a_reference_is_five_seconds_of_its_own_group_whatever_the_order_of_the_observations():
    pieces = observations([0, 1] * 8) + observations([1, 0] * 3, "b.mp4")
    groups = group_voices(pieces, Settings())
    assert [group.best for group in group_voices(pieces[::-1], Settings())] == [group.best for group in groups]
    for group in groups:
        assert sum(end - start for _, start, end in group.best) == pytest.approx(5)
        assert set(group.best) <= {(piece.video, piece.start, piece.end) for piece in group.observations}


@pytest.mark.slow
def test_eight_hours_of_speech():
    speakers = np.random.default_rng(1).integers(0, 6, 30_000).tolist()
    assert sorted(map(sorted, grouped(speakers))) == [[person] for person in range(6)]
