"""The portable profile's downloaded models, on the demo and on a real film."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import mmsi
from mmsi.attribution.boxes import iou
from mmsi.chunking.chunk import Chunk, VoiceObservation
from mmsi.chunking.frame_sampling import enrolment_frames, people_frames
from mmsi.enrolment.faces import group_faces
from mmsi.enrolment.ties import tie
from mmsi.records import Clip, Participant
from mmsi.settings import Settings
from operators.decode.recording import open_recording
from operators.runtime import Runtime
from tests.support.shared_data import shared_corpus

pytestmark = pytest.mark.slow

DEMO = Path(mmsi.__file__).parent / "demo"
SETTINGS = Settings.model_validate({"people": {"frames": 2}})


@pytest.fixture(scope="module")
def find():
    from operators.people.operator import FindPeople

    return FindPeople(SETTINGS, Runtime())


def rows(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def first_sample(corpus, enrolling=False):
    sample = rows(corpus / "samples.jsonl")[0]
    video = str(corpus / sample["video"])
    clip = Clip("first", sample["scene"], sample["task"], video, sample["start"], sample["end"])
    with open_recording(video) as recording:
        frames = recording.frames((enrolment_frames if enrolling else people_frames)(clip, SETTINGS))
    references = [] if enrolling else rows(corpus / "references.jsonl")
    participants = tuple(Participant(row["participant"], images=(str(corpus / row["image"]),)) for row in references)
    return sample, Chunk(video, clip.scene, participants, (clip,), enrolling, frames=frames)


def in_dim_warm_light(chunk, folder):
    participants = []
    for one in chunk.participants:
        file = folder / f"{one.name}.png"
        Image.fromarray((np.asarray(Image.open(one.images[0])) * (0.65, 0.6, 0.5)).astype(np.uint8)).save(file)
        participants.append(replace(one, images=(str(file),)))
    return replace(chunk, participants=tuple(participants))


def names(chunk):
    return [person.participant for person in chunk.people["first"]]


def test_the_demos_figures_are_boxed_and_named_unless_they_are_not_enrolled(find):
    sample, chunk = first_sample(DEMO)
    everybody, without_one = find([chunk, replace(chunk, participants=chunk.participants[1:])])
    assert names(everybody) == [gold["participant"] for gold in sample["people"]]
    for person, gold in zip(everybody.people["first"], sample["people"], strict=True):
        assert iou(person.box, gold["box"]) > 0.8
    assert names(without_one) == [None, *names(everybody)[1:]]


def test_the_demos_figures_are_enrolled_and_tied_to_their_voices(find):
    sample, chunk = first_sample(DEMO, enrolling=True)
    faces = group_faces(find([chunk])[0].faces, SETTINGS)
    turns = sample["utterances"]
    voices = [[VoiceObservation(chunk.video, turn["start"], turn["end"], np.zeros(1))] for turn in turns]
    seats = [gold["participant"] for gold in sample["people"]]
    assert len(faces) == len(seats)
    assert tie(voices, [face.observations for face in faces]) == {
        n: seats.index(t["speaker"]) for n, t in enumerate(turns)
    }


def test_both_people_on_the_bridge_are_named_also_from_references_in_other_light(request, tmp_path):
    _, chunk = first_sample(shared_corpus("bridge"))
    for done in request.getfixturevalue("find")([chunk, in_dim_warm_light(chunk, tmp_path)]):
        assert names(done) == ["Thom", "Celia"]


def test_quick_arithmetic_keeps_the_boxes_of_float32_whatever_shares_the_batch():
    from operators.people.models import load_detector

    image = list(first_sample(DEMO)[1].frames.values())[-1].image()
    quick, exact = (
        load_detector(SETTINGS.people.model_copy(update={"dtype": dtype, "frame_size": 480}), Runtime())
        for dtype in ("auto", "float32")
    )
    (found,), (wanted,) = quick([image]), exact([image])
    assert exact.arithmetic is None
    assert wanted
    assert all(iou(one.box, other.box) > 0.93 for one, other in zip(found, wanted, strict=True))
    if quick.device.type == "cpu":
        assert quick([image, Image.new("RGB", image.size, "white")])[0] == found
