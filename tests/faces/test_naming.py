from dataclasses import replace

import numpy as np

from mmsi.faces.naming import join_with_bodies, name_tracks
from mmsi.faces.tracks import joined
from mmsi.records import Person
from tests.support.faces import face_of, track

REFERENCES = {"Ann": face_of(0)[None], "Bo": face_of(1)[None]}
LEFT, RIGHT = (0.1, 0.3, 0.5, 1.0), (0.5, 0.3, 0.9, 1.0)


def names_of(*tracks):
    found = name_tracks(tracks, REFERENCES, 0.55)
    return [found.get(each) for each in tracks]


def in_frame(people, *tracks):
    faces = {each: each.box_at(7.9) for each in tracks}
    found, names = join_with_bodies(people, faces, name_tracks(tracks, REFERENCES, 0.55), REFERENCES, 0.55)
    return [person.participant for person in found], [names.get(each) for each in tracks]


def test_strangers_and_photographs_stay_unnamed():
    assert names_of(track(1), track(2, x=0.6), track(0, x=0.9, changes=np.full(100, 0.003))) == ["Bo", None, None]


def test_a_name_may_return_but_is_never_in_two_places():
    twin = track(0, x=0.7)
    assert names_of(track(0), replace(twin, embeddings=twin.embeddings + 0.02), track(0, 9, 12)) == ["Ann", None, "Ann"]


def test_faces_overrule_swapped_clothes():
    assert in_frame([Person("Bo", LEFT), Person("Ann", RIGHT)], track(0), track(1, x=0.7))[0] == ["Ann", "Bo"]


def test_the_body_names_a_turned_face_but_not_a_strangers():
    assert in_frame([Person("Ann", LEFT)], track(2, yaw=1.2)) == (["Ann"], ["Ann"])
    assert in_frame([Person("Ann", LEFT)], track(2)) == ([None], [None])


def test_a_recognised_face_gets_a_box_where_the_detector_found_none():
    assert in_frame([Person("Bo", LEFT)], track(1, x=0.7))[0] == [None, "Bo"]


def test_tracks_go_on_across_a_cells_edge_unless_the_shot_or_the_person_changes():
    def count(later):
        return len(joined([[track(0)], [later]], 0.55))

    assert [count(track(0, 8, 16)), count(track(0, 8, 16, yaw=1.2))] == [1, 1]
    assert [count(track(0, 8, 16, after_cut=True)), count(track(1, 8, 16)), count(track(0, 8, 16, x=0.8))] == [2, 2, 2]
