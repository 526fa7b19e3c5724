"""Made-up face tracks, voices and videos."""

import numpy as np
from PIL import Image

from mmsi.attribution.voice_prints import GE2E_SCALE, unit
from mmsi.enrolment.voices import VoicePiece
from mmsi.faces.tracks import STEP, Track

VIDEO = "talk.mp4"


def face_of(person):
    """People are 0.9 apart."""
    return np.eye(128, dtype=np.float32)[person] * 0.64


def syllables(times, seed=0):
    knots = np.arange(-1, 200, 0.12)
    return np.interp(times, knots, np.random.default_rng(seed).uniform(0, 1, len(knots)))


def within(times, spans):
    return sum(((start <= times) & (times < end) for start, end in spans), np.zeros(len(times))) > 0


def track(person, start=0, end=8, *, x=0.3, y=0.4, size=0.1, yaw=0.0, tile=0, heard=(), talks=(), mimes=(), **changes):
    """`heard` is everybody's speech. The lips follow it during `talks`, and move to other words during `mimes`."""
    times = np.arange(round(start / STEP), round(end / STEP)) * STEP
    count, random = len(times), np.random.default_rng(person)
    moving = within(times, [*talks, *mimes])
    mouths = 0.15 * (syllables(times) * within(times, talks) + syllables(times, 1) * within(times, mimes))
    embedded = np.arange(count) % 20 == 0
    fields = {
        "video": VIDEO,
        "aspect": 1.0,
        "after_cut": False,
        "times": times,
        "boxes": np.tile([x - size / 2, y - size / 2, x + size / 2, y + size / 2], (count, 1)),
        "mouths": mouths + random.normal(0, 0.001, count),
        "lips": 0.04 * moving + random.normal(0, 0.001, count),
        "changes": random.exponential(0.02, count),
        "loudness": syllables(times) * within(times, heard),
        "speech": within(times, heard).astype(float),
        "talking": np.full(count, np.nan),
        "poses": np.tile([yaw, 0.0], (count, 1)),
        "eyes": np.full(count, np.nan),
        "tiles": np.full(count, float(tile)),
        "embedded": embedded,
        "embeddings": face_of(person) + random.normal(0, 0.01, (embedded.sum(), 128)),
    }
    return Track(**fields | changes)


def voice_of(person, alike=0.0):
    return unit(np.eye(64)[person] * (1 - alike) + np.eye(64)[-1] * alike)


def pieces(person, spans, alike=0.0):
    def piece(start):
        noise = np.random.default_rng([person, round(start * 100)]).normal(0, 0.04, 64)
        return VoicePiece(VIDEO, start, start + 1, unit(voice_of(person, alike) + noise).astype(np.float32), GE2E_SCALE)

    return [piece(float(start)) for first, last in spans for start in range(first, last)]


def portrait():
    """Grace Hopper's, a work of the US Navy, which Matplotlib ships. The face spans about 0.37 of its width."""
    from matplotlib import cbook

    return Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)).convert("RGB")
