"""The stage with its published weights, on videos made from one portrait."""

import json
import os
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image, ImageOps

from mmsi.attribution.boxes import centre
from mmsi.chunking.chunk import Chunk
from mmsi.errors import ModelError
from mmsi.faces.looks import looks_of
from mmsi.faces.tracks import joined
from mmsi.records import Clip, Participant
from mmsi.settings import loading
from operators.runtime import Runtime
from tests.support import media_files
from tests.support.faces import portrait
from tests.support.shared_data import shared_corpus

pytestmark = pytest.mark.slow
RATE = 12


def load(**settings):
    from operators.faces.operator import FollowFaces

    own = {f"faces.{key}": value for key, value in ({"enabled": True} | settings).items()}
    return FollowFaces(loading.load("portable", own), Runtime())


@pytest.fixture(scope="module")
def stage():
    return load()


def frame(x, face_pixels=120, *, wall="gray", size=(640, 360), blinks=False):
    photo, image = portrait(), Image.new("RGB", size, wall)
    if blinks:
        photo.paste(photo.crop((200, 215, 330, 245)), (200, 175))
    photo = ImageOps.scale(photo, face_pixels / 190)
    image.paste(photo, (x, 20))
    return np.asarray(image)


def video(path, frames):
    times = [Fraction(n, RATE) for n in range(len(frames))]
    media_files.write(path, media_files.Picture(frames, times, Fraction(RATE)))
    return str(path)


def tracks_in(stage, file, end):
    return joined(stage.tracks(str(file), [(0, end)]).values(), 0.55)


def test_a_face_of_40_pixels_is_found_in_720p(stage, tmp_path):
    [track] = tracks_in(stage, video(tmp_path / "small.mp4", [frame(900, 40, size=(1280, 720))] * 3), 0.25)
    assert centre(track.boxes[0]) == pytest.approx((955 / 1280, 67 / 720), abs=0.01)


def test_no_track_crosses_a_cut(stage, tmp_path):
    tracks = tracks_in(stage, video(tmp_path / "cut.mp4", [frame(100)] * 12 + [frame(100, wall="white")] * 12), 2)
    assert [(track.start < 1, track.end < 1, track.after_cut) for track in tracks] == [(1, 1, 0), (0, 0, 1)]


def test_a_poster_is_still_under_a_moving_camera(stage, tmp_path):
    [poster] = tracks_in(stage, video(tmp_path / "poster.mp4", [frame(100 + n) for n in range(8 * RATE)]), 8)
    assert poster.is_still


@pytest.fixture(scope="module")
def living(tmp_path_factory):
    folder = tmp_path_factory.mktemp("living")
    ImageOps.mirror(portrait()).convert("L").rotate(8).save(folder / "grace.jpg")
    Image.new("RGB", (200, 300), "red").save(folder / "coat.png")
    file = video(folder / "living.mp4", [frame(100 + n, blinks=n % 24 < 5) for n in range(10 * RATE)])
    people = (
        Participant(name, (), (str(folder / file),)) for name, file in {"Bo": "coat.png", "Grace": "grace.jpg"}.items()
    )
    return Chunk(
        file, "scene", tuple(people), tuple(Clip(f"to {end}", "scene", "sti", file, 1, end) for end in (4, 10))
    )


def test_another_photo_names_a_face_whatever_else_is_in_the_chunk(stage, living):
    [both], [alone] = stage([living]), stage([replace(living, clips=living.clips[:1])])
    faces = alone.outputs["faces"]["to 4"]
    assert {face.participant for face in both.outputs["faces"]["to 10"]} == {"Grace"}
    assert faces == both.outputs["faces"]["to 4"] and 1 <= faces[0].time < faces[-1].time < 4
    assert max(face.speaking for face in faces) < 0.01


def test_under_auto_only_enrolled_scenes_are_followed(living):
    enrolled = replace(
        living, clips=living.clips[:1], participants=tuple(replace(who, enrolled=True) for who in living.participants)
    )
    assert ["faces" in chunk.outputs for chunk in load(enabled="auto")([living, enrolled])] == [False, True]


@pytest.mark.parametrize("setting", ["landmarks", "recogniser", "active_speaker"])
def test_a_file_that_is_no_such_model_is_refused(setting, tmp_path):
    (tmp_path / "weights").write_text("not weights")
    with pytest.raises(ModelError, match=rf"faces\.{setting}"):
        load(**{setting: str(tmp_path / "weights")})


def test_real_footage_has_the_same_looks_when_mirrored(stage, tmp_path):
    source = shared_corpus("bridge") / "media" / "bridge.mp4"
    picture, sound = media_files.read(source)
    media_files.write(
        tmp_path / "mirrored.mp4",
        replace(picture, rotation=(0, True), options={"preset": "ultrafast", "crf": "12"}),
        sound,
    )

    def looks(file, side):
        tracks = tracks_in(stage, file, 12)
        names = {track: "Thom" if side * (centre(track.boxes[0])[0] - 0.5) < -0.03 else "Celia" for track in tracks}
        found = looks_of(tracks, names, 0, 12)
        return {(each.participant, tick) for each in found for tick in range(48) if each.start <= tick / 4 < each.end}

    seen, mirrored = looks(source, 1), looks(tmp_path / "mirrored.mp4", -1)
    assert len(seen) > 20 and len(seen & mirrored) > 0.8 * len(seen | mirrored)


@pytest.mark.skipif("MMSI_LR_ASD" not in os.environ, reason="MMSI_LR_ASD names no file of LR-ASD weights")
def test_lr_asd_finds_who_talks_in_real_footage():
    corpus = shared_corpus("gallery")
    turn = json.loads((corpus / "truth.jsonl").read_text().partition("\n")[0])
    tracks = tracks_in(load(active_speaker=os.environ["MMSI_LR_ASD"]), corpus / "media" / "call.mp4", 3)
    [talker] = [each for each in tracks if np.nansum(each.between(turn["start"], turn["end"]).talking) > 0]
    left, top, right, bottom = turn["tiles"][turn["speaker"]]
    assert left < talker.boxes[0, 0] < right and top < talker.boxes[0, 1] < bottom
