from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from mmsi.chunking.chunk import Transcription
from mmsi.faces.speaking import Evidence, log_odds
from mmsi.faces.words import doubtful_phrases, renamed_by_lips, with_words
from mmsi.records import Word
from tests.support.faces import VIDEO, track

HEARD = [(2, 5)]


def speaking(face, start=2.5, end=4.5):
    return expit(log_odds(face))[(start <= face.times) & (face.times < end)].mean()


def test_lips_that_follow_the_sound_beat_lips_that_only_move():
    talker, mime, listener = (track(0, heard=HEARD, **does) for does in ({"talks": HEARD}, {"mimes": [(0, 8)]}, {}))
    assert speaking(talker) > 0.95 > 0.7 > speaking(mime) > 0.1 > speaking(listener)


def test_nobody_speaks_in_silence_however_they_chew():
    assert speaking(track(0, mimes=[(0, 8)])) < 0.01


def test_sound_that_is_a_frame_late_still_counts():
    face = track(0, heard=HEARD, talks=HEARD)
    assert speaking(replace(face, loudness=np.roll(face.loudness, 1))) > 0.9


def test_a_mouth_that_is_not_seen_gives_no_evidence_unless_a_model_read_it():
    face = track(0, heard=HEARD, lips=np.full(100, np.nan))
    assert Evidence([face]).during(VIDEO, 2, 5).seconds == 0
    assert Evidence([replace(face, talking=np.full(100, 3.0))]).during(VIDEO, 2, 5).odds > 4


@pytest.mark.parametrize(
    ("speaker", "score", "end", "ann_in_view", "expected"),
    [
        ("Ann", 0.6, 3, True, "Bo"),
        ("Ann", 1.0, 4, True, "Ann"),
        ("Ann", 0.6, 2.4, True, "Ann"),  # Too short to tell.
        ("Ann", 0.6, 3, False, "Ann"),  # She may be speaking off screen.
        (None, 0.6, 3, True, None),
        ("Bo", 0.6, 3, True, "Bo"),
    ],
)
def test_the_picture_moves_a_phrase_only_from_a_resting_mouth(speaker, score, end, ann_in_view, expected):
    lips = {
        "Ann": Evidence([track(0, heard=HEARD)] * ann_in_view),
        "Bo": Evidence([track(1, heard=HEARD, talks=HEARD)]),
    }
    window = Transcription(0, 8, ((Word(2.1, 2.3, " It", speaker, score), Word(2.3, end, " was", speaker, score)),))
    for phrase in doubtful_phrases(window):
        window = with_words(window, renamed_by_lips(phrase, VIDEO, lips))
    assert [word.speaker for word in window.segments[0]] == [expected] * 2
