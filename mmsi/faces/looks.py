"""Whom each participant looks at, from head pose, eyes and where the faces are."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from mmsi.attribution.boxes import centre
from mmsi.faces.tracks import Track
from mmsi.records import Look

INTERVAL = 0.25  # Seconds between the moments at which looks are judged.

_POSE_REACH = 0.5  # Seconds for which a pose holds.
_TILE_REACH = 3.0
_EYE_RADIANS = 2.3  # For an iris that is off by the eye's whole width: 28 mm, on a ball of radius 12.
_HEAD_GAIN = 1.3  # People turn their heads only part of the way, and the rest with eyes too small to read.
_FOCAL_LENGTH = 1.2  # In widths of the picture. It is not known, so this is an ordinary lens's.
_SAME_SIZE = 0.15  # Faces, and their boxes, differ by this much at one distance.
_LEAST_TURN = 0.6  # Radians. Somebody who faces the camera looks at nobody in the picture.
_YAW_SPREAD, _PITCH_SPREAD = 0.75, 0.45
_LEAST_SCORE, _LEAST_LEAD = 0.7, 1.1
_SHORTEST = 2  # Moments.


@dataclass(frozen=True, slots=True)
class _Head:
    track: Track
    x: float  # These three are in widths of the picture, from its middle.
    y: float
    size: float
    yaw: float
    pitch: float


def looks_of(tracks: Sequence[Track], names: Mapping[Track, str], start: float, end: float) -> tuple[Look, ...]:
    """A look at a stranger is none, and does not pass to the participant behind them."""
    moments = [tick * INTERVAL for tick in range(math.ceil(start / INTERVAL), math.ceil(end / INTERVAL))]
    found = [targets_at(tracks, moment) for moment in moments]
    looks = []
    for name in sorted(set(names.values())):
        own = [next((hit for track, hit in each.items() if names.get(track) == name), (None, 0.0)) for each in found]
        for target, run in groupby(zip(moments, own, strict=True), lambda each: each[1][0] and names.get(each[1][0])):
            times, scores = zip(*((moment, score) for moment, (_, score) in run), strict=True)
            if target and target != name and len(times) >= _SHORTEST:
                span = max(start, times[0] - INTERVAL / 2), min(end, times[-1] + INTERVAL / 2)
                looks.append(Look(name, target, *span, round(float(np.mean(scores)), 3)))
    return tuple(sorted(looks, key=lambda look: (look.start, look.participant)))


def targets_at(tracks: Sequence[Track], time: float) -> dict[Track, tuple[Track, float]]:
    """Each face that looks at another at this time, with that face and a score."""
    heads, targets = list(_heads(tracks, time)), {}
    for head in heads:
        others = [other for other in heads if other is not head and not _in_other_tiles(head.track, other.track, time)]
        ranked = sorted(((_agreement(head, other), other.track) for other in others), key=lambda each: -each[0])
        if ranked and ranked[0][0] >= max([_LEAST_SCORE, *(_LEAST_LEAD * score for score, _ in ranked[1:])]):
            targets[head.track] = ranked[0][1], ranked[0][0]
    return targets


def _heads(tracks: Sequence[Track], time: float) -> Iterator[_Head]:
    for track in tracks:
        if not track.start - INTERVAL / 2 <= time <= track.end + INTERVAL / 2 or track.is_still:
            continue
        if (box := track.box_at(time)) is None:
            continue
        away = np.where(np.isnan(track.poses[:, 0]), np.inf, np.abs(track.times - time))
        nearest = int(away.argmin())
        (yaw, pitch), eyes = track.poses[nearest] if away[nearest] <= _POSE_REACH else (0, 0), track.eyes[nearest]
        turn = _HEAD_GAIN * yaw if np.isnan(eyes) or not yaw else yaw + _EYE_RADIANS * eyes
        x, y = centre(box)
        size = max(box[2] - box[0], (box[3] - box[1]) / track.aspect)
        yield _Head(track, x - 0.5, (y - 0.5) / track.aspect, size, float(turn), float(pitch))


def _agreement(head: _Head, other: _Head) -> float:
    """From 0 to 1: how nearly `head` looks towards `other`. Lengths are in faces, and angles from the camera."""
    across, down = (other.x - head.x) / other.size, (other.y - head.y) / other.size
    if head.yaw * np.sign(across) < _LEAST_TURN:
        return 0.0
    ratio = math.log(other.size / head.size)
    nearer = _FOCAL_LENGTH / head.size * -math.expm1(-math.copysign(max(0.0, abs(ratio) - _SAME_SIZE), ratio))
    # No face that the models can still see is turned by more than a right angle.
    yaw = min(math.atan2(abs(across), nearer), 1.3) - min(abs(head.yaw), 1.3)
    pitch = math.atan2(down, math.hypot(across, nearer)) - head.pitch
    return math.exp(-((yaw / _YAW_SPREAD) ** 2 + (pitch / _PITCH_SPREAD) ** 2) / 2)


def _in_other_tiles(one: Track, other: Track, time: float) -> bool:
    """Judged over some seconds, since a door frame may pass for a seam in one frame."""
    own, theirs = _tiles_near(one, time), _tiles_near(other, time)
    both = own.keys() & theirs.keys()
    return 2 * sum(own[when] != theirs[when] for when in both) > len(both)


def _tiles_near(track: Track, time: float) -> dict[float, float]:
    near = ~np.isnan(track.tiles) & (np.abs(track.times - time) < _TILE_REACH)
    return dict(zip(track.times[near], track.tiles[near], strict=True))


def in_words(looks: Sequence[Look], labels: Mapping[str, str]) -> str:
    """A line for the prompt: each participant's last look."""
    last = {look.participant: look.target for look in sorted(looks, key=lambda look: look.end)}
    known = sorted((labels[who], labels[target]) for who, target in last.items() if {who, target} <= labels.keys())
    return f"Last looks: {'; '.join(f'{who} at {target}' for who, target in known)}." if known else ""
