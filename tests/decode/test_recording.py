import struct
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmsi.errors import SampleError
from mmsi.media import SAMPLE_RATE, FrameRequest, Sound
from mmsi.settings import DecodeSettings
from operators.decode import probe
from operators.decode.recording import open_recording
from tests.support.media_checks import assert_same_frames, assert_same_sound, difference
from tests.support.media_files import Track, pattern, warble, write

times = st.floats(-1, 13)


@pytest.fixture(scope="module")
def recording(clean):
    with open_recording(str(clean)) as opened:
        yield opened


@pytest.fixture(scope="module")
def whole(recording):
    return recording.sound(0, recording.duration)


@pytest.mark.slow
@given(times, times)
def test_a_moment_sounds_the_same_in_every_span(recording, whole, one, other):
    start, end = sorted((one, other))
    assert np.array_equal(recording.sound(start, end).samples, whole.cut(start, end).samples)


@pytest.mark.slow
@given(st.lists(st.integers(-100, 1300), min_size=1, max_size=5))
def test_a_frame_does_not_depend_on_the_other_requests(recording, hundredths):
    requests = [FrameRequest(time / 100, 64) for time in hundredths]
    assert recording.frames(requests)[requests[0]] == recording.frames(requests[:1])[requests[0]]


def test_sound_is_clipped_to_the_recording(recording):
    sound = recording.sound(-5, 99)
    assert (sound.start, sound.end) == (0, pytest.approx(recording.duration, abs=1 / SAMPLE_RATE))
    assert len(recording.sound(50, 60).samples) == 0


@pytest.mark.parametrize(
    ("before", "shown"), [(-1, 0), (0, 0), (0.1 + 0.2, 0.2), (0.7 - 0.4, 0.2), (0.301, 0.3), (99, 11.9)]
)
def test_the_frame_is_the_last_one_before_the_time(recording, before, shown):
    assert [frame.time for frame in recording.frames([FrameRequest(before, 96)]).values()] == [shown]


def test_a_frame_at_an_inexact_time_is_not_before_itself(tmp_path):
    rate = Fraction(30_000, 1001)
    picture = replace(pattern(1, rate), tick=1 / rate)
    with open_recording(str(write(tmp_path / "ntsc.mp4", picture))) as recording:
        assert_same_frames(recording, picture, picture.times)


def test_frames_shrink_to_fit_but_never_grow(recording):
    frames = recording.frames([FrameRequest(1, 48), FrameRequest(1, 500)])
    assert {request.size: frame.image().size for request, frame in frames.items()} == {48: (48, 32), 500: (96, 64)}


def test_lossless_sound_comes_back_exactly(tmp_path, track):
    with open_recording(str(write(tmp_path / "a.flac", replace(track, codec="flac")))) as recording:
        assert np.abs(recording.sound(0, 12).waveform() - track.channels[0]).max() < 1e-4


def test_resampled_blocks_join_without_a_seam(tmp_path, track):
    with open_recording(str(write(tmp_path / "a.wav", replace(track, codec="pcm_s16le", rate=44_100)))) as recording:
        assert (
            np.abs(recording.sound(9, 11).waveform() - track.channels[0, 9 * SAMPLE_RATE : 11 * SAMPLE_RATE]).max()
            < 1e-3
        )


@pytest.mark.parametrize("microphones", [2, 6])
def test_every_microphone_is_heard(tmp_path, microphones):
    """One speaker a channel, in turn. Six channels count as 5.1, whose fourth is normally left out."""
    voice = warble(microphones).channels[0]
    turns = np.repeat(np.eye(microphones, dtype=np.float32), SAMPLE_RATE, axis=1)
    track = Track(turns * voice, {2: "stereo", 6: "5.1"}[microphones], "pcm_s16le")
    with open_recording(str(write(tmp_path / "a.wav", track))) as recording:
        levels = recording.sound(0, microphones).waveform().reshape(microphones, -1).std(axis=1)
    assert levels.min() > 0.1 * voice.std()


@pytest.mark.slow
def test_rate_and_layout_may_change_in_mid_stream(tmp_path):
    track = warble(4)
    mono = write(tmp_path / "a.ts", replace(track, rate=48_000, start=1, gap=(3, 9)))
    stereo = write(tmp_path / "b.ts", track.spread("stereo", 1, 1, rate=44_100, start=1, gap=(0, 3)))
    mono.write_bytes(mono.read_bytes() + stereo.read_bytes())
    with open_recording(str(mono)) as recording:
        heard = recording.sound(0, 9).waveform()
    priming = round(1024 / 48_000 * SAMPLE_RATE)  # MPEG-TS cannot mark it, so it counts as sound.
    assert_same_sound(Sound.from_waveform(heard[priming:]).cut(0, 1.5), track)
    assert_same_sound(Sound.from_waveform(heard[priming:]).cut(2.5, 4), track)


def test_broken_float_samples_become_silence(tmp_path):
    track = warble(3)
    broken = track.channels.copy()
    broken[0, 100:103] = np.nan, np.inf, -np.inf
    with open_recording(str(write(tmp_path / "a.wav", Track(broken, codec="pcm_f32le")))) as recording:
        assert_same_sound(recording.sound(0, 3), track)


def test_a_wav_written_as_a_stream_is_not_taken_for_truncated(tmp_path):
    path = write(tmp_path / "a.wav", replace(warble(2), codec="pcm_s16le"))
    data = bytearray(path.read_bytes())
    for position in (4, data.index(b"data") + 4):
        data[position : position + 4] = b"\xff" * 4
    path.write_bytes(data)
    with open_recording(str(path)) as recording:
        assert recording.sound(0, 9).end == 2


def test_transparent_pixels_are_black(tmp_path):
    picture = pattern(0.2).each(lambda rgb: np.dstack([rgb, 0 * rgb[..., 0]]), codec="qtrle", layout="argb", options={})
    with open_recording(str(write(tmp_path / "a.mov", picture))) as recording:
        (frame,) = recording.frames([FrameRequest(1, 96)]).values()
    assert not np.asarray(frame.image()).any()


@pytest.mark.slow
def test_sound_after_damage_keeps_its_time(tmp_path, picture, track):
    path = write(tmp_path / "a.mp4", picture, track)
    data = bytearray(path.read_bytes())
    data[len(data) // 4 : len(data) // 3] = bytes(len(data) // 3 - len(data) // 4)
    path.write_bytes(data)
    with open_recording(str(path)) as recording:
        with pytest.raises(SampleError, match=r"damaged sound between [23]\.\d and [34]\.\d s"):
            recording.sound(0, 12)
        with pytest.raises(SampleError, match=r"damaged picture at 3\.8 s"):
            recording.frames([FrameRequest(3.8, 96)])
        assert_same_sound(recording.sound(6, 12), track)
        assert_same_frames(recording, picture, [1, 6.5, 12])


def test_oversized_frames_are_refused_unread(tmp_path):
    path = write(tmp_path / "a.mov", replace(pattern(0.2), codec="qtrle", layout="rgb24", options={}))
    path.write_bytes(path.read_bytes().replace(struct.pack(">HH", 96, 64), struct.pack(">HH", 15_000, 15_000)))
    with pytest.raises(SampleError, match=r"the limit is 67,108,864 pixels"), open_recording(str(path)):
        pass


def test_ffmpeg_follows_no_playlist_that_slips_past_the_signatures(tmp_path, clean, monkeypatch):
    monkeypatch.setattr(probe, "refuse_non_media", lambda source: None)
    monkeypatch.chdir(clean.parent)
    (tmp_path / "list.mp4").write_text(f"ffconcat version 1.0\nfile {clean.name}\n")
    with pytest.raises(SampleError, match="no supported media format"), open_recording(str(tmp_path / "list.mp4")):
        pass


@pytest.mark.slow
@pytest.mark.parametrize("encoder", [{}, {"options": {"g": "15", "bf": "3"}}, {"codec": "mpeg4", "options": {}}])
def test_decord_gives_the_same_frames_on_ordinary_files(tmp_path, picture, track, encoder):
    pytest.importorskip("decord")
    path = str(write(tmp_path / "a.mp4", replace(picture, **encoder), track))
    requests = [FrameRequest(before, size) for before in (0, 0.3, 1.55, 7.0, 7.1, 99) for size in (48, 96)]
    with open_recording(path) as one, open_recording(path, DecodeSettings(reader="decord")) as other:
        ours, theirs = one.frames(requests), other.frames(requests)
    for request in requests:
        assert ours[request].time == theirs[request].time
        assert difference(ours[request].image(), theirs[request].image()) < 4
