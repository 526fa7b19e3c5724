import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mmsi.chunking.chunk import VoiceObservation
from mmsi.enrolment.faces import group_faces
from mmsi.enrolment.ties import tie
from mmsi.settings import Settings
from tests.support.people import looking, observation

A, B, C = looking(A=1), looking(B=1), looking(C=1)


def groups_of(observations, people=None):
    return group_faces(observations, Settings.model_validate({"enrolment": {"people": people}}))


def seated(x, embedding, times=range(4), **more):
    return [observation(time, x, embedding, **more) for time in times]


def test_people_are_grouped_over_recordings_and_ordered_left_to_right():
    left, right = seated(0.2, B) + seated(0.3, B, video="b.mp4"), seated(0.8, A)
    assert [list(group.observations) for group in groups_of(right + left)] == [left, right]


def test_twins_seen_together_are_two_people_whatever_number_is_given():
    twins = seated(0.2, A) + seated(0.8, A)
    assert [len(group.observations) for group in groups_of(twins)] == [4, 4]
    assert [len(group.observations) for group in groups_of(twins, people=1)] == [4]


def test_two_boxes_around_one_person_do_not_make_twins():
    observations = [*seated(0.2, A), observation(1, 0.205, A, quality=0.5), observation(2, 0.205, A, quality=0.5)]
    assert [len(group.observations) for group in groups_of(observations)] == [4]


def test_people_who_are_never_seen_together_are_told_apart_by_their_looks():
    assert len(groups_of(seated(0.5, A) + seated(0.5, B, times=range(4, 8)))) == 2


def test_a_passer_by_is_not_enrolled_but_one_glimpse_of_a_short_scene_is():
    assert len(groups_of([*seated(0.2, A, times=range(20)), observation(3, 0.8, B)])) == 1
    assert len(groups_of([observation(0, 0.2, A), observation(0, 0.8, B)])) == 2


def test_the_number_of_people_joins_a_person_seen_in_two_lights():
    observations = seated(0.2, A) + seated(0.2, looking(A=4, H=3), times=range(4, 8)) + seated(0.8, B, times=range(8))
    assert len(groups_of(observations)) == 3
    assert [len(group.observations) for group in groups_of(observations, people=2)] == [8, 8]


def test_the_number_of_people_invents_no_face():
    assert len(groups_of(seated(0.2, A), people=3)) == 1
    assert groups_of([]) == groups_of([], people=2) == []


def test_the_best_crop_is_clear_and_typical():
    clear, odd = observation(5, 0.2, A, quality=0.8), observation(6, 0.2, looking(A=3, H=1), quality=1.0)
    (group,) = groups_of([*seated(0.2, A, quality=0.5), clear, odd])
    assert group.best is clear


@given(
    st.lists(st.tuples(st.integers(0, 4), st.floats(0.1, 0.9), st.floats(0, 1)), unique_by=lambda row: row[:2]),
    st.none() | st.integers(1, 3),
)
def test_no_group_holds_two_people_of_one_frame_and_order_does_not_matter(rows, people):
    observations = [observation(time, round(x, 3) + n / 1e6, looking(A=1, B=b)) for n, (time, x, b) in enumerate(rows)]
    groups = groups_of(observations, people)
    assert all(len({one.time for one in group.observations}) == len(group.observations) for group in groups)
    assert groups == groups_of(observations[::-1], people)


def voice(*spans, video="a.mp4"):
    return [VoiceObservation(video, start, end, np.zeros(1, np.float32)) for start, end in spans]


def face(*spans, seed=0, restlessness=0.0, seconds=30):
    """Somebody whose mouth moves during `spans`."""
    times = np.arange(0.125, seconds, 0.25)
    amounts = restlessness + np.random.default_rng(seed).random(len(times))
    for start, end in spans:
        amounts[(start < times) & (times < end)] += 0.7
    return [observation(0, 0.5, A, mouth_motion=zip(times, amounts, strict=True))]


def test_each_voice_is_tied_to_the_mouth_that_moves_with_it_not_to_the_busiest():
    faces = [face((10, 20), seed=1), face(seed=2, restlessness=3), face((0, 10), seed=3)]
    assert tie([voice((0, 10)), voice((10, 20)), voice((20, 30))], faces) == {0: 2, 1: 0}


def test_a_voice_stays_untied_when_two_mouths_move_with_it():
    assert tie([voice((0, 10))], [face((0, 10), seed=1), face((0, 10), seed=2)]) == {}


def test_a_voice_stays_untied_without_evidence():
    assert tie([voice((0, 0.5))], [face((0, 0.5))]) == {}
    assert tie([voice((0, 10), video="b.mp4")], [face((0, 10))]) == {}
    assert tie([voice((0, 10))], [[observation(0, 0.5, A)]]) == {}
    assert tie([voice((0, 10))], []) == tie([], [face()]) == {}


def test_chance_seldom_ties_anybody():
    voices = [voice((0, 4)), voice((4, 8)), voice((8, 12))]
    assert sum(len(tie(voices, [face(seed=seed, seconds=12)])) for seed in range(100)) <= 4
