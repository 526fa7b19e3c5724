import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mmsi.attribution.appearance import similarities
from mmsi.attribution.boxes import detections
from mmsi.attribution.people import assign, name_by_nearest, name_jointly, name_when_sure
from mmsi.attribution.tracks import track_backwards
from mmsi.settings.people import AppearanceScale, PeopleSettings
from tests.support.people import box_at, look, looking, references

SCALE = AppearanceScale(stranger=0.5, same_person=0.8, spread=0.06)
A, B = looking(A=1), looking(B=1)


def names(people):
    return [person.participant for person in people]


def test_the_papers_rule_repeats_a_name_that_the_joint_rule_gives_once():
    frame = look(1, (box_at(0.2), A), (box_at(0.7), looking(A=1.1, B=1)))
    assert names(name_by_nearest(frame, references("AB"))) == ["A", "A"]
    assert names(name_jointly([frame], references("AB"), SCALE)) == ["A", "B"]


def test_a_stranger_gets_no_name_even_when_one_is_left_over():
    frame = look(1, (box_at(0.2), A), (box_at(0.7), looking(B=0.3, H=1)))
    assert names(name_jointly([frame], references("AB"), SCALE)) == ["A", None]
    assert names(name_by_nearest(frame, references("AB"))) == ["A", "B"]


def test_a_doubtful_match_must_come_near_the_others_in_its_frame():
    def columns(scores, **settings):
        return [column for column, _ in assign(np.array(scores), PeopleSettings(**settings).scale)]

    beside_a_close_match = [[0.95, 0.7], [0.79, 0.78]]
    assert columns(beside_a_close_match) == [0, None]
    assert columns(beside_a_close_match, stranger_threshold=0.72) == [0, 1]
    assert columns([[0.82, 0.7], [0.79, 0.78]]) == [0, 1]  # Every reference is from another camera.
    assert columns([[0.95, 0.7], [0.65, 0.78]]) == [0, 1]  # One is, but it fits far better than the other.


@pytest.mark.parametrize(("threshold", "name"), [(None, None), (0.0, "A")])
def test_the_stranger_threshold_can_be_set(threshold, name):
    scale = PeopleSettings(stranger_threshold=threshold).scale
    assert names(name_jointly([look(1, (box_at(0.2), looking(A=0.3, H=1)))], references("A"), scale)) == [name]


def test_somebody_half_hidden_in_the_last_frame_keeps_their_name_and_gets_the_last_box():
    earlier = [look(time, (box_at(0.3 + time / 20), A)) for time in (0, 0.5, 1)]
    hidden = box_at(0.375, height=0.15)
    last = look(1.5, (hidden, looking(A=0.5, H=1)))
    assert names(name_jointly([last], references("AB"), SCALE)) == [None]
    (person,) = name_jointly([*earlier, last], references("AB"), SCALE)
    assert (person.participant, person.box) == ("A", hidden)


def test_somebody_who_has_left_gets_no_box():
    looks = [look(0, (box_at(0.2), A), (box_at(0.7), B)), look(0.5, (box_at(0.7), B))]
    assert names(name_jointly(looks, references("AB"), SCALE)) == ["B"]
    assert name_jointly([*looks, look(1)], references("AB"), SCALE) == ()


def test_people_who_change_places_at_once_keep_their_own_names():
    one, other = looking(A=1, H=1), looking(B=1, H=1)
    before = [look(time, (box_at(0.1), one), (box_at(0.9), other)) for time in (0, 0.5, 1)]
    last = look(1.5, (box_at(0.1), other), (box_at(0.9), one))
    assert names(name_jointly([*before, last], references("AB"), SCALE)) == ["B", "A"]


def test_a_track_follows_its_motion_past_a_look_alike_and_over_a_missed_frame():
    places = {0: (0.3, 0.62), 0.5: (0.4, 0.52), 1: (), 1.5: (0.6, 0.32), 2: (0.7, 0.22)}
    looks = [look(time, *((box_at(x), A) for x in xs)) for time, xs in places.items()]
    track, _ = track_backwards(looks, SCALE)
    assert [point.head[0] / 1.5 for point in track] == pytest.approx([0.7, 0.6, 0.4, 0.3])


def test_any_of_a_participants_images_may_match():
    enrolled = {"A": np.stack([looking(C=1), A]), "B": looking(A=1, B=1)[None]}
    frame = look(1, (box_at(0.2), A))
    assert names(name_jointly([frame], enrolled, SCALE)) == names(name_by_nearest(frame, enrolled)) == ["A"]


def test_without_references_people_are_boxed_but_not_named():
    frame = look(1, (box_at(0.2), A))
    assert names(name_jointly([frame], {}, SCALE)) == names(name_by_nearest(frame, {})) == [None]


def test_an_upper_body_matches_a_whole_body_either_way_round():
    whole, upper = np.concatenate([B, A])[None], np.concatenate([A, looking(C=1)])[None]
    assert similarities(whole, upper).item() == similarities(upper, whole).item() == 1


def test_a_contested_name_scores_lower_than_a_clear_one():
    (_, clear), (_, contested), _ = assign(np.array([[0.9, 0.2, 0.2], [0.2, 0.9, 0.89], [0.2, 0.89, 0.9]]), SCALE)
    assert clear > 0.95 and contested < 0.65


@given(arrays(float, st.tuples(st.integers(1, 6), st.integers(1, 6)), elements=st.floats(-1, 1)))
def test_names_are_used_once_and_never_under_the_threshold(scores):
    verdicts = assign(scores, SCALE)
    named = [(row, column) for row, (column, _) in enumerate(verdicts) if column is not None]
    assert len({column for _, column in named}) == len(named)
    assert all(scores[pair] >= SCALE.stranger for pair in named)
    assert all(0 <= certainty <= 1 for _, certainty in verdicts)


def test_detections_are_cut_to_the_picture_and_ordered_left_to_right():
    found = detections([(0.8, -0.1, 1.2, 0.5), (1.1, 0, 1.3, 1), (0.1, 0.1, 0.2, 0.9)], [0.9, 0.8, 0.7])
    assert [(one.box, one.confidence) for one in found] == [((0.1, 0.1, 0.2, 0.9), 0.7), ((0.8, 0, 1, 0.5), 0.9)]


def second_look(views, asked):
    def look_at(numbers):
        asked.append(numbers)
        return dict.fromkeys(numbers, views)

    return look_at


def test_only_a_name_in_doubt_gets_a_second_look_and_only_until_it_is_sure():
    frame, asked = look(1, (box_at(0.2), looking(C=1)), (box_at(0.7), looking(A=1.05, B=1))), []
    assert names(name_when_sure(frame, references("ABC"), SCALE, [])) == ["C", "A"]
    looks = [second_look(looking(A=1, B=3), asked)] * 2
    assert names(name_when_sure(frame, references("ABC"), SCALE, looks)) == ["C", "B"]
    assert asked == [[1]]


def test_a_second_look_at_somebody_else_does_not_count():
    frame = look(1, (box_at(0.7), looking(A=1.05, B=1)))
    alone = name_when_sure(frame, references("AB"), SCALE, [])
    assert name_when_sure(frame, references("AB"), SCALE, [second_look(looking(B=1, H=1), [])]) == alone


def test_only_somebody_seen_in_part_can_match_the_upper_part_of_a_reference():
    enrolled = {"A": np.concatenate([looking(H=1), A])[None]}
    for height, name in ((0.15, "A"), (0.4, None)):
        assert names(name_when_sure(look(1, (box_at(0.5, height), A)), enrolled, SCALE, [])) == [name]


def test_without_people_or_references_nobody_is_looked_at():
    asked = []
    assert name_when_sure(look(1), references("A"), SCALE, [second_look(A, asked)]) == ()
    assert names(name_when_sure(look(1, (box_at(0.2), A)), {}, SCALE, [second_look(A, asked)])) == [None]
    assert not asked
