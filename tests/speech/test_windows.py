from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmsi.chunking.windows import GRID_SECONDS, Window, sound_span, windows_of
from mmsi.media import Sound, sample_count
from mmsi.settings import Settings
from tests.support.speech import clip

JOINT, PAPER = Settings(), Settings(attribution="paper")
NOISE = np.random.default_rng(0).normal(0, 0.1, sample_count(110)).astype(np.float32)


def noise(seconds, pauses=()):
    waveform = NOISE[: sample_count(seconds)].copy()
    for pause in pauses:
        waveform[sample_count(pause - 0.2) : sample_count(pause + 0.2)] *= 0.01
    return Sound.from_waveform(waveform)


FAR_PAUSES = noise(110, pauses=[21.25, 50.75, 69.3, 98.7])


def test_a_boundary_moves_to_the_nearest_pause():
    first, second = windows_of(noise(40, pauses=[21.5, 25.0]), [clip(0, 40)], JOINT)
    assert first.end == second.start == pytest.approx(25.0, abs=0.1)


def test_in_unbroken_silence_the_boundary_is_the_grid():
    silent = Sound(0.0, np.zeros(sample_count(40), np.int16))
    assert windows_of(silent, [clip(0, 40)], JOINT) == [Window(0, GRID_SECONDS), Window(GRID_SECONDS, 40)]


@given(st.floats(0.1, 110))
def test_windows_cover_the_recording_and_fit_whisper(length):
    sound = FAR_PAUSES.cut(0, length)
    windows = windows_of(sound, [clip(0, length)], JOINT)
    assert (windows[0].start, windows[-1].end) == (0, pytest.approx(sound.end))
    assert all(one.end == other.start for one, other in pairwise(windows))
    assert all(0 < window.end - window.start <= 30 for window in windows)


@given(st.floats(0, 109), st.floats(0.01, 60))
def test_a_clip_alone_gets_the_windows_of_the_whole_recording_that_it_touches(start, length):
    end = start + length
    decoded = FAR_PAUSES.cut(*sound_span(start, end, JOINT))
    touched = [one for one in windows_of(FAR_PAUSES, [clip(0, 110)], JOINT) if one.end > start and one.start < end]
    assert windows_of(decoded, [clip(start, end)], JOINT) == touched


def test_overlapping_clips_share_windows_and_untouched_ones_are_left_out():
    windows = windows_of(FAR_PAUSES, [clip(1, 9), clip(5, 15), clip(75, 80)], JOINT)
    assert [round(window.start) for window in windows] == [0, 69]


def test_a_clip_after_the_end_of_the_sound_has_no_window():
    assert windows_of(noise(10), [clip(12, 60)], JOINT) == windows_of(noise(10), [clip(12, 60)], PAPER) == []


def test_the_papers_rule_hears_each_sample_alone():
    assert sound_span(3, 31, PAPER) == (3, 31)
    windows = windows_of(FAR_PAUSES, [clip(3, 31, "a"), clip(5, 9, "b")], PAPER)
    assert windows == [Window(3, 31, "a"), Window(5, 9, "b")]


@given(st.floats(0, 20), st.floats(30.1, 90))
def test_the_papers_rule_hears_a_long_sample_in_pieces(start, length):
    windows = windows_of(FAR_PAUSES, [clip(start, start + length, "long")], PAPER)
    assert (windows[0].start, windows[-1].end) == pytest.approx((start, start + length), abs=1e-3)
    assert all(one.end == other.start for one, other in pairwise(windows))
    assert all(one.sample_id == "long" and 0 < one.end - one.start <= 30 for one in windows)
