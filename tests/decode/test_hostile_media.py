import numpy as np
import pytest

from mmsi.errors import SampleError
from mmsi.media import FrameRequest
from mmsi.settings import DecodeSettings
from operators.decode.recording import open_recording
from tests.support.hostile_media import BUILDERS, write_one
from tests.support.media_checks import assert_same_frames, assert_same_sound

pytestmark = pytest.mark.slow

BEFORES = (0, 0.05, 0.3, 1.2, 1.25, 3.55, 4.8, 7.15, 10.05, 11.9, 12)
WARNED = ("stopped-in-mid-frame.ts", "second-track-is-default.mp4")


@pytest.fixture(scope="module", params=BUILDERS)
def case(request, tmp_path_factory, picture, track):
    return write_one(tmp_path_factory.mktemp("hostile"), request.param, picture, track)


def read_everything(path, reader="pyav"):
    with open_recording(str(path), DecodeSettings(reader=reader)) as recording:
        recording.sound(0, recording.duration)
        recording.frames(FrameRequest(time, 96) for time in np.arange(0, recording.duration, 0.5))


def test_a_file_reads_like_the_clean_copy_or_fails_with_its_cause(case, picture, track):
    if case.expect == "failure":
        with pytest.raises(SampleError) as failure:
            read_everything(case.path)
        assert case.reason in str(failure.value).removeprefix(str(case.path))
        assert str(failure.value).startswith(str(case.path))
        if case.name == "corrupt-hevc.mp4":  # Its picture must fail by itself, without the sound's help.
            with pytest.raises(SampleError, match="damaged picture"), open_recording(str(case.path)) as recording:
                recording.frames([FrameRequest(7.5, 96)])
        if case.good_until:
            with open_recording(str(case.path)) as recording:
                early = recording.sound(0, case.good_until)
                assert_same_sound(early, track)
                with_context = recording.sound(0, 40, needed=(0, case.good_until))
                assert np.array_equal(with_context.cut(0, case.good_until).samples, early.samples)
                if recording.has_picture:
                    assert_same_frames(recording, picture, [1, case.good_until])
        return
    with open_recording(str(case.path)) as recording:
        assert recording.duration == pytest.approx(12, abs=0.11)
        assert (recording.has_sound, recording.has_picture) == (case.expect != "no sound", case.expect != "no picture")
        if recording.has_picture:
            shown = picture.keep(lambda time: case.frame_times is None or time in case.frame_times)
            assert_same_frames(recording, shown, BEFORES, grey=case.grey)
            for before in reversed(BEFORES):
                assert_same_frames(recording, shown, [before], grey=case.grey)
        else:
            assert recording.frames([FrameRequest(1, 96)]) == {}
        if recording.has_sound:
            whole = recording.sound(0, 12)
            assert_same_sound(whole, track, case.silent)
            for start, end in ((10.2, 11.7), (3.333, 10.01)):
                assert np.array_equal(recording.sound(start, end).samples, whole.cut(start, end).samples)
        else:
            assert recording.sound(0, 1) is None
        assert len(recording.warnings) == (case.name in WARNED), recording.warnings


def test_decord_gives_the_same_frames_or_refuses(case, picture):
    pytest.importorskip("decord")
    if case.expect == "failure":
        with pytest.raises(SampleError):
            read_everything(case.path, "decord")
        return
    try:
        with open_recording(str(case.path), DecodeSettings(reader="decord")) as recording:
            if recording.has_picture:
                shown = picture.keep(lambda time: case.frame_times is None or time in case.frame_times)
                assert_same_frames(recording, shown, BEFORES, grey=case.grey)
    except SampleError as refusal:
        assert "decode.reader=pyav" in str(refusal)
