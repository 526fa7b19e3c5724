from pathlib import Path

import numpy as np
import pytest

from jobs.runner.same_people import SamePeople
from mmsi.attribution.voice_prints import GE2E_SCALE
from mmsi.chunking.chunk import Enrolment, Observations
from mmsi.enrolment.lip_ties import tie_by_lips
from mmsi.enrolment.matching import Prints, match
from mmsi.enrolment.people import people_of
from mmsi.faces.speaking import Evidence
from mmsi.records import Participant
from mmsi.run.enrolment_notes import Notes
from mmsi.settings import Settings
from operators import enrol
from operators.runtime import Runtime
from tests.support.faces import face_of, pieces, track, voice_of

FIRST, SECOND = [(1, 5), (11, 15)], [(6, 10), (16, 20)]
ALL = FIRST + SECOND
VOICES = (*pieces(0, FIRST), *pieces(1, SECOND))


def face(person, x, start=0, end=21, **does):
    return track(person, start, end, x=x, heard=ALL, **does)


def found(*tracks, voices=VOICES):
    """Each person's face, and when their voice is first heard."""
    people = people_of(Observations("", voices, (), tracks), Settings())
    return [
        (each.face and int(each.face.embedding.argmax()), each.voice and min(p.start for p in each.voice.observations))
        for each in people
    ]


def prints(face=None, voice=None):
    return Prints(
        None if face is None else tuple(face_of(face)), None if voice is None else tuple(voice_of(voice)), GE2E_SCALE
    )


def test_each_voice_gets_its_face_and_a_listener_none():
    assert found(face(5, 0.2, talks=SECOND), face(6, 0.5), face(7, 0.8, talks=FIRST)) == [(5, 6), (6, None), (7, 1)]


def test_a_voice_off_screen_gets_no_face_though_somebody_talks_muted():
    assert found(face(5, 0.2, talks=FIRST), face(6, 0.8, mimes=[(0, 21)])) == [(5, 1), (6, None), (None, 6)]


def test_a_photograph_and_a_passer_by_are_not_enrolled():
    photo = face(6, 0.5, changes=np.full(262, 0.002))
    assert found(face(5, 0.2, talks=FIRST), photo, face(7, 0.8, end=1.5)) == [(5, 1), (None, 6)]


def test_people_who_change_seats_stay_themselves():
    before = face(5, 0.2, end=10, talks=FIRST), face(6, 0.8, end=10, talks=SECOND)
    after = face(5, 0.9, start=10, talks=FIRST), face(6, 0.3, start=10, talks=SECOND)
    assert sorted(found(*before, *after)) == [(5, 1), (6, 6)]


def test_twins_in_one_frame_are_two_people():
    assert found(face(5, 0.2, talks=FIRST), face(5, 0.8, talks=SECOND)) == [(5, 1), (5, 6)]


def test_the_lips_part_two_voices_that_sound_alike():
    alike = (*pieces(0, FIRST, 0.8), *pieces(1, SECOND, 0.8))
    assert len(found(voices=alike)) == 1
    assert found(face(5, 0.2, talks=FIRST), face(6, 0.8, talks=SECOND), voices=alike) == [(5, 1), (6, 6)]


def test_the_lips_join_one_voice_that_was_taken_for_two():
    halves = [pieces(0, [span]) for span in FIRST]
    ties = tie_by_lips([*halves, pieces(1, SECOND)], [Evidence([face(5, 0.2, talks=FIRST)])])
    assert ([len(voice) for voice in ties.voices], ties.face_of) == ([8, 8], {0: 0})


def test_known_people_are_matched_by_face_or_voice_and_a_face_overrules_a_voice():
    known = [prints(0, 0), prints(1, 1), prints(voice=2)]
    assert match([prints(1, 9), prints(voice=0), prints(7, 2), prints(8, 8)], known, 0.55) == {0: 1, 1: 0, 2: 2}
    assert match([prints(8, 0)], known, 0.55) == {}


@pytest.fixture
def enrolled(tmp_path, monkeypatch):
    monkeypatch.setattr(enrol, "_wav", lambda spans, _: repr(spans).encode())
    monkeypatch.setattr(enrol, "_png", lambda crop, _: repr(crop).encode())
    operator = enrol.Enrol(Settings(), Runtime())
    return lambda *tracks, **more: operator([Observations(str(tmp_path), VOICES, (), tracks, **more)])[0]


def test_thin_evidence_keeps_them_apart_and_says_so(enrolled):
    result = enrolled(face(5, 0.2, talks=FIRST), face(6, 0.8, lips=np.full(262, np.nan)))
    assert [(bool(who.images), bool(who.voices)) for who in result.participants] == [(1, 1), (1, 0), (0, 1)]
    assert ["Player2's voice may belong to the face of Player1" in each.message for each in result.warnings] == [True]


def test_a_photo_gains_its_voice_and_a_voice_its_picture(enrolled):
    given = Participant("Ann", (), ("ann.jpg",)), Participant("Bo/B", ("bo.wav",)), Participant("Cy", (), ("cy.jpg",))
    known = {"Ann": prints(face=6), "Bo/B": prints(voice=0), "Cy": prints(face=9)}
    result = enrolled(face(5, 0.2, talks=FIRST), face(6, 0.8, talks=SECOND), given=given, known=known)
    ann, bo, cy = result.participants
    assert (ann.images, bo.voices, cy) == (("ann.jpg",), ("bo.wav",), given[2])
    assert "16.0" in Path(ann.voices[0]).read_text() and "(0.09" in Path(bo.images[0]).read_text()
    assert [each.message.split(",")[0] for each in result.warnings] == ["Cy has no reference voice"]


def test_known_people_keep_their_names_and_new_ones_get_unused_names(enrolled):
    tracks = face(5, 0.2, talks=FIRST), face(6, 0.8, talks=SECOND)
    result = enrolled(*tracks, known={"Player0": prints(6), "Player1": prints(9)}, reserved=frozenset({"Player2"}))
    assert [who.name for who in result.participants] == ["Player3", "Player0"]


@pytest.mark.parametrize(("stored", "expected"), [(0, "AAA"), (1, "AAA"), (2, "ABA")])
def test_a_face_and_a_voice_become_one_person_unless_both_names_were_given_before(stored, expected):
    scenes, notes = {}, Notes()
    same_people = SamePeople(notes, scenes, 0.55)
    for number, (name, own) in enumerate([("A", prints(face=0)), ("B", prints(voice=0)), ("A", prints(0, 0))]):
        if number == stored:
            same_people = SamePeople(notes, scenes, 0.55)
        scene = f"day/{number}.mp4"
        scenes[scene] = (Participant(name, (f"{number}.wav",)),)
        same_people.add(scene, Enrolment(scenes[scene], {name: own}))
    assert "".join(who.name for [who] in scenes.values()) == expected
