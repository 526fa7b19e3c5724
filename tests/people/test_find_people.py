"""The operator's own logic, on coloured blocks that two plain functions can find and tell apart."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

from mmsi.attribution.boxes import detections
from mmsi.chunking.chunk import Chunk
from mmsi.chunking.frame_sampling import enrolment_frames, people_frames
from mmsi.errors import SampleError
from mmsi.media import Frame
from mmsi.records import Clip, Participant
from mmsi.settings import Settings
from operators.runtime import Runtime

pytestmark = pytest.mark.slow

COLOURS = {"Red": (220, 0, 0), "Green": (0, 220, 0), "Blue": (0, 0, 220)}
EVERY_FRAME = {"tracking": "detector"}
each_tracking = pytest.mark.parametrize("people", [{}, EVERY_FRAME], ids=["pixels", "detector"])


class Blocks:
    """Stands in for both models, and counts what it is shown."""

    def __init__(self):
        import torch

        self.device, self.dtype = torch.device("cpu"), torch.float32
        self.batches, self.crops = [], 0

    def __call__(self, images):
        self.batches.append([image.size for image in images])
        return [self._find(image) for image in images]

    def _find(self, image):
        pixels = np.asarray(image)
        masks = [(pixels[..., channel] > 180) & (pixels.min(-1) < 40) for channel in range(3)]
        boxes = [np.divide(Image.fromarray(mask).getbbox(), image.size * 2) for mask in masks if mask.any()]
        return detections(boxes, [0.9] * len(boxes))

    def embed(self, crops):
        self.crops += len(crops)
        means = np.array([np.asarray(crop).mean((0, 1)) for crop in crops], np.float32)
        return means / np.linalg.norm(means, axis=1, keepdims=True)


@pytest.fixture
def blocks():
    return Blocks()


@pytest.fixture
def build(monkeypatch, blocks):
    from operators.people import operator

    monkeypatch.setattr(operator, "load_detector", lambda *_: blocks)
    monkeypatch.setattr(operator, "load_embedder", lambda *_: blocks.embed)
    return lambda batch_size=4, **settings: operator.FindPeople(Settings(**settings), Runtime(batch_size=batch_size))


@pytest.fixture
def enrolled(tmp_path):
    for name, colour in COLOURS.items():
        Image.new("RGB", (9, 14), colour).save(tmp_path / f"{name}.png")
    return tuple(Participant(name, images=(str(tmp_path / f"{name}.png"),)) for name in COLOURS)


def picture(*names, wall=100, size=(160, 90)):
    image = Image.new("RGB", size, (wall,) * 3)
    for place, name in enumerate(names):
        ImageDraw.Draw(image).rectangle((16 + 48 * place, 16, 39 + 48 * place, 71), COLOURS[name])
    return image


def chunk(participants, ends, film=lambda _: picture("Red", "Blue"), last=99.0, start=0.0, enrolling=False):
    """A decoded chunk of a film at ten frames a second, whose picture stops at `last`."""
    clips = tuple(Clip(f"to-{end}", "scene", "sti", "a.mp4", start, end) for end in ends)
    requests = {one for clip in clips for one in (enrolment_frames if enrolling else people_frames)(clip, Settings())}
    shown = {request: min(last, (np.ceil(request.before * 10 - 1e-6) - 1) / 10) for request in requests}
    frames = {request: Frame.from_image(film(time), time) for request, time in shown.items()}
    return Chunk("a.mp4", "scene", participants, clips, enrolling, frames=frames)


def names(done):
    return {sample: [person.participant for person in people] for sample, people in done.people.items()}


def test_by_default_only_last_frames_are_detected_and_clear_people_are_embedded_once(build, blocks, enrolled):
    find = build()
    find([chunk(enrolled, [1.0], lambda _: picture())])
    blocks.batches, blocks.crops = [], 0
    (done,) = find([chunk(enrolled, [4.4, 4.9])])
    assert names(done) == {"to-4.4": ["Red", "Blue"], "to-4.9": ["Red", "Blue"]}
    assert [len(batch) for batch in blocks.batches] == [2]
    assert blocks.crops == 2 * 2 * 2  # Frames, people and views.


def test_upper_bodies_are_not_embedded_where_every_reference_shows_a_whole_person(build, blocks, enrolled):
    for one in enrolled:
        Image.new("RGB", (9, 24), COLOURS[one.name]).save(one.images[0])
    assert names(build()([chunk(enrolled, [4.4])])[0]) == {"to-4.4": ["Red", "Blue"]}
    assert blocks.crops == len(enrolled) * 2 * 2 + 2  # A reference has two views, and their mirror images.


@pytest.mark.parametrize(("cut", "name"), [(False, "Violet"), (True, "Amber")])
def test_earlier_frames_of_the_same_shot_settle_a_doubt(build, blocks, tmp_path, cut, name):
    looks = {"Amber": (220, 120, 0), "Violet": (220, 0, 125)}
    for own, colour in looks.items():
        Image.new("RGB", (9, 24), colour).save(tmp_path / f"{own}.png")

    def film(time):
        if time > 4.2:
            return picture("Red")
        image = picture(wall=160 if cut else 100)
        ImageDraw.Draw(image).rectangle((22, 16, 45, 71), (220, 0, 70))
        return image

    cast = tuple(Participant(own, images=(str(tmp_path / f"{own}.png"),)) for own in looks)
    assert names(build()([chunk(cast, [4.4], film)])[0]) == {"to-4.4": [name]}
    assert [len(batch) for batch in blocks.batches] == [1]


def test_frames_that_clips_share_are_seen_once(build, blocks, enrolled):
    (done,) = build(people=EVERY_FRAME)([chunk(enrolled, [4.4, 4.9])])
    assert names(done) == {"to-4.4": ["Red", "Blue"], "to-4.9": ["Red", "Blue"]}
    assert [len(batch) for batch in blocks.batches] == [4, 3]


def test_chunks_share_a_batch_only_with_frames_of_their_size(build, blocks, enrolled):
    tall = chunk(enrolled, [2.4], lambda _: picture("Green", size=(90, 160)))
    done = build(batch_size=16, people=EVERY_FRAME)([chunk(enrolled, [4.4]), tall, chunk(enrolled, [9.4])])
    assert sorted(blocks.batches) == [[(90, 160)] * 5, [(160, 90)] * 10]
    assert names(done[1]) == {"to-2.4": ["Green"]}


@each_tracking
def test_a_clips_people_do_not_depend_on_its_neighbours(build, enrolled, people):
    together = chunk(enrolled, [3.4, 4.4, 5.4], lambda time: picture(*list(COLOURS)[int(time) % 2 :]))
    (whole,) = build(people=people)([together])
    for clip in together.clips:
        (alone,) = build(batch_size=1, people=people)([together.only(clip)])
        assert alone.people == {clip.sample_id: whole.people[clip.sample_id]}


def test_tracks_restart_at_a_cut_and_names_carry_across(build, blocks, enrolled):
    def film(time):
        return picture("Red", "Blue") if time < 3.6 else picture("Blue", "Red", wall=160)

    assert names(build(people=EVERY_FRAME)([chunk(enrolled, [4.4], film)])[0]) == {"to-4.4": ["Blue", "Red"]}
    assert [len(batch) for batch in blocks.batches] == [2]


def test_a_reference_is_embedded_once(build, blocks, enrolled):
    find = build(attribution="paper")
    for _ in range(3):
        find([chunk(enrolled, [4.4], lambda _: picture())])
    assert blocks.crops == len(enrolled)


def test_the_memory_of_references_is_bounded(build, blocks, enrolled, monkeypatch):
    monkeypatch.setattr("operators.people.embedding._KEPT_REFERENCES", 2)
    find = build(attribution="paper")
    for _ in range(2):
        assert names(find([chunk(enrolled, [4.4])])[0]) == {"to-4.4": ["Red", "Blue"]}
    assert blocks.crops == (3 + 2) + (1 + 2)


def test_a_participant_without_an_image_is_boxed_but_not_named(build, enrolled):
    participants = (enrolled[0], Participant("Blue", voices=("blue.wav",)))
    assert names(build()([chunk(participants, [4.4])])[0]) == {"to-4.4": ["Red", None]}


def test_without_any_image_only_the_last_frame_is_seen(build, blocks):
    assert names(build(people=EVERY_FRAME)([chunk((Participant("Red"),), [4.4])])[0]) == {"to-4.4": [None, None]}
    assert [len(batch) for batch in blocks.batches] == [1]


def test_a_chunk_without_a_picture_has_no_people(build, enrolled):
    heard = replace(chunk(enrolled, [4.4]), frames={})
    done = build()([heard, replace(heard, enrolling=True), chunk(enrolled, [2.4])])
    assert (done[0].people, done[1].faces, names(done[2])) == ({"to-4.4": ()}, (), {"to-2.4": ["Red", "Blue"]})


def test_when_sound_outlasts_the_picture_its_last_frame_serves(build, enrolled):
    late = chunk((), [48.0], last=3.0, start=24.0, enrolling=True)
    done = build()([chunk(enrolled, [4.4], last=3.0), late])
    assert (names(done[0]), done[1].faces) == ({"to-4.4": ["Red", "Blue"]}, ())


def test_enrolment_sights_each_person_every_few_seconds(build):
    (done,) = build()([chunk((), [8.0], enrolling=True)])
    assert [(one.time, one.box[0]) for one in done.faces] == [(2.2, 0.1), (2.2, 0.4), (6.2, 0.1), (6.2, 0.4)]


def test_an_unreadable_reference_is_named(build, tmp_path):
    (tmp_path / "bad.png").write_text("no picture")
    with pytest.raises(SampleError, match=r"bad\.png"):
        build()([chunk((Participant("Red", images=(str(tmp_path / "bad.png"),)),), [4.4])])
