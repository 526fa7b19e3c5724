"""Files whose sound could go missing unnoticed."""

import struct
from dataclasses import replace

import av
import numpy as np
import pytest
from av.stream import Disposition

from mmsi.errors import SampleError
from mmsi.media import SAMPLE_RATE, FrameRequest
from mmsi.settings import DecodeSettings
from operators.decode.recording import open_recording
from tests.support.media_checks import assert_same_sound
from tests.support.media_files import Track, pattern, write
from tests.support.speech import demo_turn, music, silence

HOST, GUEST = (
    Track(np.concatenate([silence(start), demo_turn(turn)[: 2 * SAMPLE_RATE], silence(6)])[None, : 6 * SAMPLE_RATE])
    for start, turn in ((0.5, 0), (3.5, 2))
)
BOTH = Track(HOST.channels + GUEST.channels)
DUB = Track(np.roll(BOTH.channels, 3 * SAMPLE_RATE + 1600))  # Each says the other's words.
MUSIC = Track(music(6)[None])


def heard(file, **settings):
    with open_recording(str(file), DecodeSettings(**settings)) as recording:
        return recording.sound(0, recording.duration, as_recorded=True), [each[0] for each in recording.warnings]


def bled(own, other):
    return Track(own.channels + 0.15 * other.channels)


def total(*tracks):
    return Track(sum(track.channels for track in tracks))


@pytest.mark.parametrize(
    ("tracks", "settings", "expected", "warning"),
    [
        ((HOST, GUEST), {}, BOTH, None),
        ((MUSIC, BOTH), {}, BOTH, "track 1 was left out, since no speech"),
        ((bled(HOST, GUEST), bled(GUEST, HOST)), {}, Track(1.15 * BOTH.channels), None),
        ((HOST, Track(0 * HOST.channels), GUEST), {}, BOTH, None),
        ((BOTH, HOST, GUEST), {}, BOTH, "track 2 was left out, since it repeats track 1; track 3"),
        ((HOST, BOTH), {}, BOTH, "track 1 was left out, since track 2 holds it too"),
        ((BOTH, Track(np.roll(BOTH.channels, 800) / 2)), {}, BOTH, "it repeats track 1"),
        ((BOTH, DUB), {}, BOTH, "track 2 was left out, since it speaks at the same times"),
        ((HOST, replace(GUEST, disposition=Disposition.comment.value)), {}, HOST, "marked as a commentary"),
        ((HOST, GUEST), {"tracks": "default"}, HOST, "track 2 was left out"),
        ((HOST, GUEST), {"tracks": 2}, GUEST, None),
        ((BOTH, DUB), {"tracks": "all"}, total(BOTH, DUB), None),
    ],
)
def test_other_microphones_are_mixed_and_a_track_left_out_is_named(tmp_path, tracks, settings, expected, warning):
    sound, warnings = heard(write(tmp_path / "a.mkv", *(replace(each, codec="flac") for each in tracks)), **settings)
    assert_same_sound(sound, expected)
    assert [warning in each and "decode.tracks" in each for each in warnings] == [True] * bool(warning)


def test_a_track_that_does_not_exist_is_an_error(tmp_path):
    with pytest.raises(SampleError, match="has 2 sound tracks"):
        heard(write(tmp_path / "a.mp4", HOST, GUEST), tracks=3)


def test_only_a_channel_that_the_mix_loses_is_kept_apart(tmp_path):
    faint = Track(np.vstack([HOST.channels, GUEST.channels / 100]), "stereo", "pcm_f32le")
    [channel] = heard(write(tmp_path / "faint.wav", faint))[0].channels
    assert_same_sound(channel, Track(GUEST.channels / 100))
    assert heard(write(tmp_path / "same.wav", BOTH.spread("stereo", 1, 0.5, codec="pcm_s16le")))[0].channels == ()


def test_sound_before_the_picture_is_set_aside_or_starts_the_clock(tmp_path):
    file = write(tmp_path / "a.mkv", pattern(3).shifted(3), replace(BOTH, codec="flac"))
    sound, _ = heard(file)
    assert (sound.end, sound.before_zero.end) == pytest.approx((3, 3), abs=0.01)
    assert_same_sound(sound.before_zero, BOTH)
    with open_recording(str(file), DecodeSettings(zero="sound")) as recording:
        assert_same_sound(recording.sound(0, 6), BOTH)
        frames = recording.frames([FrameRequest(1, 96), FrameRequest(4.05, 96)])
    assert sorted(frame.time for frame in frames.values()) == pytest.approx([3, 4])


def with_stale_header(path, codec):
    """The header of a file of 2 s, on the samples of one of 6 s."""
    short = write(path, Track(BOTH.channels[:, : 2 * SAMPLE_RATE], codec=codec), fflags="bitexact").read_bytes()
    whole = write(path, replace(BOTH, codec=codec), fflags="bitexact").read_bytes()
    header = len(short) - 2 * 2 * SAMPLE_RATE
    path.write_bytes(short[:header] + whole[header:])
    return path


def test_a_crashed_recorders_wav_is_read_to_its_end(tmp_path):
    sound, warnings = heard(with_stale_header(tmp_path / "a.wav", "pcm_s16le"))
    assert (sound.end, warnings) == (6, [])
    assert_same_sound(sound, BOTH)


@pytest.mark.parametrize("name", ["a.aiff", "a.caf", "a.au"])
def test_a_stale_header_that_cannot_be_overruled_is_an_error(tmp_path, name):
    with pytest.raises(SampleError, match="more sound than its header says"):
        heard(with_stale_header(tmp_path / name, "pcm_s16be"))


@pytest.mark.parametrize("tail", [b"LIST" + struct.pack("<I", 9000) + b"x" * 9000, bytes(9000)], ids=["tags", "blank"])
def test_what_else_follows_a_wavs_samples_is_no_sound(tmp_path, tail):
    file = write(tmp_path / "a.wav", replace(BOTH, codec="pcm_s16le"))
    file.write_bytes(file.read_bytes() + tail)
    assert heard(file)[0].end == 6


OPUS = replace(BOTH, codec="libopus", rate=48_000)
UNSIZED = {
    "a.ts": (BOTH, {}),
    "a.aac": (BOTH, {}),
    "a.ogg": (OPUS, {}),
    "a.mp4": (BOTH, {"movflags": "empty_moov", "frag_duration": "1000000"}),
    "a.webm": (OPUS, {"live": "1", "cluster_time_limit": "1000"}),
}


@pytest.mark.parametrize("name", UNSIZED)
def test_a_file_without_a_stated_length_shows_where_it_is_cut_off(tmp_path, name):
    track, options = UNSIZED[name]
    file = write(tmp_path / name, track, **options)
    whole = file.read_bytes()
    assert heard(file)[1] == []
    between = [whole.rindex(mark) - back for mark, back in ((b"OggS", 0), (b"moof", 4)) if mark in whole]
    for size in (*(int(len(whole) * share) | 1 for share in (0.55, 0.7, 0.85)), *between):
        file.write_bytes(whole[:size])
        sound, [said] = heard(file)
        assert "cut off" in said and 1 < sound.end < 6.1


def test_a_transport_stream_that_is_cut_between_packets_shows_it_too(tmp_path):
    noisy = pattern(2).each(lambda rgb: np.random.default_rng(0).integers(0, 255, rgb.shape, np.uint8))
    file = write(tmp_path / "a.ts", replace(noisy, options={"g": "1"}), Track(BOTH.channels[:, :SAMPLE_RATE]))
    assert heard(file)[1] == []
    whole = file.read_bytes()
    for packets in (2, 9):  # Into the last sound, and the last picture.
        file.write_bytes(whole[: -packets * 188])
        assert "cut off" in heard(file)[1][0]


def test_sound_that_decodes_to_another_length_than_its_packets_gets_a_warning(tmp_path):
    source = write(tmp_path / "a.mkv", Track(music(6)[None], codec="flac"))
    with av.open(str(source)) as given, av.open(str(tmp_path / "b.mov"), "w", format="mp4") as file:
        stream = file.add_stream_from_template(given.streams.audio[0])
        for packet in filter(lambda packet: packet.size, given.demux()):
            packet.pts, packet.dts, packet.duration = 2 * packet.pts, 2 * packet.dts, 2 * packet.duration
            packet.stream = stream
            file.mux(packet)
    assert "not as long as its packets" in heard(tmp_path / "b.mov")[1][0]
    short_packets = replace(BOTH, codec="flac", options={"frame_size": "40"})
    assert heard(source)[1] == heard(write(tmp_path / "c.mkv", short_packets))[1] == []
