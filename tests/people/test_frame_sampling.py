import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmsi.chunking.frame_sampling import enrolment_frames, frame_groups, people_frames
from mmsi.chunking.windows import GRID_SECONDS
from mmsi.records import Clip
from mmsi.settings import Settings
from mmsi.settings.people import PeopleSettings


def clip(start, end):
    return Clip("s", "scene", "sti", "a.mp4", start, end)


def times(requests):
    return [request.before for request in requests]


def test_neighbouring_clips_share_their_earlier_frames():
    assert times(people_frames(clip(0, 7.4), Settings())) == [5.5, 6, 6.5, 7, 7.4]
    assert times(people_frames(clip(1.3, 8.1), Settings())) == [6, 6.5, 7, 7.5, 8.1]


def test_the_papers_rule_asks_for_the_last_frame_alone():
    assert times(people_frames(clip(0, 7.4), Settings(attribution="paper"))) == [7.4]


@given(st.floats(0, 1e5), st.floats(0.001, GRID_SECONDS))
def test_frames_lie_within_the_clip_in_time_order(start, length):
    own = clip(start, start + length)
    assert times(people_frames(own, Settings()))[-1] == own.end
    for asked in (times(people_frames(own, Settings())), times(enrolment_frames(own, Settings()))):
        assert asked == sorted(set(asked))
        assert start < asked[0] and asked[-1] <= own.end


def test_a_cell_of_the_enrolment_grid_costs_a_bounded_number_of_frames_and_detections():
    cell = clip(GRID_SECONDS, 2 * GRID_SECONDS)
    assert len(enrolment_frames(cell, Settings())) == 96
    assert len(frame_groups(cell, Settings())) == 6


@pytest.mark.parametrize(
    ("detector", "appearance", "backends"),
    [
        ("facebook/detr-resnet-101", "/models/dinov2-v1.5", ("detr", "dinov2")),
        ("Ultralytics/YOLOv8/yolov8l.pt@main", "org/repo/osnet_lr0.0015.pth@v1.2", ("yolo", "osnet")),
        ("s3://bucket/best.pt", "/logs/model.pth.tar-150", ("yolo", "osnet")),
    ],
)
def test_the_back_end_follows_from_the_checkpoints_name(detector, appearance, backends):
    settings = PeopleSettings(detector=detector, appearance=appearance)
    assert (settings.detector_backend, settings.appearance_backend) == backends
