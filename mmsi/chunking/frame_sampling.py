"""Which frames the people stage needs. Times lie on grids of the recording, so that neighbouring clips share them."""

import math
from dataclasses import dataclass

from mmsi.chunking.chunk import end_of
from mmsi.media import FrameRequest
from mmsi.records import Clip
from mmsi.settings import Settings

_MOUTH_INTERVAL = 0.25  # Seconds: a head moves little in this time, and a talking mouth changes shape.
_FRAME_GROUP_SECONDS = 4.0  # Enrolment runs the detector once in this time.


@dataclass(frozen=True, slots=True)
class FrameGroup:
    """A few seconds of frames. The detector sees only `key`, the middle one."""

    key: FrameRequest
    frames: tuple[FrameRequest, ...]


def people_frames(clip: Clip, settings: Settings) -> tuple[FrameRequest, ...]:
    """The frames in which a clip's people are looked for, in time order. The last is the clip's last frame."""
    people, end = settings.people, end_of(clip)
    count = 0 if settings.attribution == "paper" else people.frames - 1
    # A frame just before the last one would show nothing new.
    latest = math.floor(end / people.frame_interval - 0.5)
    earlier = (round(step * people.frame_interval, 6) for step in range(latest - count + 1, latest + 1))
    return tuple(FrameRequest(time, people.frame_size) for time in (*(t for t in earlier if t > clip.start), end))


def frame_groups(clip: Clip, settings: Settings) -> tuple[FrameGroup, ...]:
    """A cell of the enrolment grid, divided into runs of frames."""
    end, size = end_of(clip), settings.people.frame_size
    steps = range(math.floor(clip.start / _MOUTH_INTERVAL) + 1, math.floor(end / _MOUTH_INTERVAL) + 1)
    requests = tuple(FrameRequest(step * _MOUTH_INTERVAL, size) for step in steps) or (FrameRequest(end, size),)
    count = min(len(requests), math.ceil((end - clip.start) / _FRAME_GROUP_SECONDS))
    runs = (requests[len(requests) * n // count : len(requests) * (n + 1) // count] for n in range(count))
    return tuple(FrameGroup(run[len(run) // 2], run) for run in runs)


def enrolment_frames(clip: Clip, settings: Settings) -> tuple[FrameRequest, ...]:
    return tuple(request for frame_group in frame_groups(clip, settings) for request in frame_group.frames)
