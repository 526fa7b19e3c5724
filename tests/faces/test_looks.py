import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mmsi.chunking.chunk import Question
from mmsi.faces.looks import looks_of
from mmsi.faces.split_screens import tile_at
from mmsi.metrics.attribution import Attribution
from mmsi.metrics.scores import CueSource
from mmsi.reasoning.prompts import PromptWriter
from mmsi.records import Clip, Cues, Face, Look, Participant, Player
from mmsi.settings import loading
from mmsi.stages.reasoner_inputs import trusted_looks
from operators.preview_video.faces import FaceMarks
from operators.preview_video.overlay import Overlay
from operators.preview_video.text import Font
from tests.support.faces import portrait, track

NAMES = ("Ann", "Bo", "Cy")
LOOK = Look("Ann", "Bo", 0, 2, 0.9)
FACES = (Face("Ann", 1, (0.1, 0.4, 0.2, 0.6), 0.9), Face("Bo", 1, (0.8, 0.4, 0.9, 0.6), 0.1))


def pairs(*tracks, names=NAMES):
    return [(look.participant, look.target) for look in looks_of(tracks, dict(zip(tracks, names, strict=False)), 0, 8)]


def test_a_turned_head_looks_at_the_face_on_that_side():
    assert pairs(track(0, yaw=0.9), track(1, x=0.7, yaw=-0.9)) == [("Ann", "Bo"), ("Bo", "Ann")]
    assert pairs(track(0, yaw=-0.9), track(1, x=0.7)) == []


def test_the_eyes_count_beside_the_head():
    assert pairs(track(0, yaw=0.3, eyes=np.full(100, 0.2)), track(1, x=0.7)) == [("Ann", "Bo")]
    assert pairs(track(0, yaw=0.5, eyes=np.full(100, -0.2)), track(1, x=0.7)) == []


def test_there_are_none_alone_across_tiles_or_at_a_stranger():
    assert pairs(track(0, yaw=0.9)) == []
    assert pairs(track(0, yaw=0.9), track(1, x=0.7, yaw=-0.9, tile=1)) == []
    assert pairs(track(0, yaw=0.9), track(1, x=0.7), names=["Ann"]) == []


heads = st.tuples(st.floats(0.1, 0.9), st.floats(0.2, 0.6), st.floats(0.05, 0.2), st.floats(-1.3, 1.3))


@given(st.lists(heads, min_size=2, max_size=3, unique_by=lambda head: round(head[0], 1)))
def test_a_mirrored_scene_has_the_same_looks(scene):
    seen = [track(n, x=x, y=y, size=size, yaw=yaw) for n, (x, y, size, yaw) in enumerate(scene)]
    mirrored = [track(n, x=1 - x, y=y, size=size, yaw=-yaw) for n, (x, y, size, yaw) in enumerate(scene)]
    assert pairs(*seen) == pairs(*mirrored)


def test_a_seam_parts_two_tiles_and_an_ordinary_picture_has_none():
    photo, points = portrait(), np.array([150 + 200j, 400 + 200j])
    assert len(set(tile_at(photo, points))) == 1
    photo.paste(photo.point(lambda level: level // 2 + 90).crop((0, 0, 256, 600)), (256, 0))
    assert len(set(tile_at(photo, points))) == 2


def test_looks_enter_the_prompt_only_when_asked():
    question = Question(Clip("s", "scene", "sti", None, 0, 2), tuple(map(Participant, NAMES)), Cues(looks=(LOOK,)))
    players = [Player(f"Player{n}", name) for n, name in enumerate(NAMES)]

    def prompt(asked):
        writer = PromptWriter.of(loading.load("portable", {"faces.looks_in_prompt": asked}))
        return repr(writer(question, players, frozenset()))

    assert "Player0 at Player1" in prompt(True) and "Player0 at" not in prompt(False)


def test_the_stages_own_looks_are_used_only_under_their_setting_and_gold_ones_always():
    on, off = (loading.load("portable", {"faces.use_looks": value}) for value in (True, False))
    found = Cues(looks=(LOOK,), faces=FACES)
    assert [trusted_looks(found, on), trusted_looks(found, off)] == [(LOOK,), ()]
    assert trusted_looks(Cues(looks=(LOOK,)), off) == (LOOK,)


def test_gold_looks_score_them_by_time():
    scorer = Attribution(CueSource("tools", verbal=False, nonverbal=False, looks=True), None)
    found = (Look("Ann", "Bo", 0, 3), Look("Bo", "Ann", 2, 3))
    scorer.add(Cues(looks=(Look("Ann", "Bo", 2, 6),)), Cues(looks=found))
    assert [scorer.figures()[name]["percent"] for name in ("look_precision", "look_recall")] == [50, 25]


def test_a_preview_draws_a_look_while_it_lasts():
    def between_the_faces(look):
        image = Image.new("RGB", (400, 200))
        Overlay([], [], Font(None), FaceMarks(FACES, [look])).draw(image, 1, 8)
        return np.asarray(image)[:, 100:300].any()

    assert between_the_faces(LOOK) and not between_the_faces(Look("Ann", "Bo", 0, 0.5))
