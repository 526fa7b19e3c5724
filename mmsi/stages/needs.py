"""Which stages a run needs, and which sound and frames each clip needs."""

from collections.abc import Iterable
from dataclasses import dataclass

from mmsi.chunking import frame_sampling, windows
from mmsi.chunking.chunk import end_of
from mmsi.media import FrameRequest
from mmsi.reasoning import inputs
from mmsi.records import Clip
from mmsi.settings import Settings
from mmsi.tasks import STI

PERCEPTION = ("asr", "speaker", "people")
_STAGES_OF_CUE = {"verbal": ("asr", "speaker"), "nonverbal": ("people",), "speech": ("asr",)}


@dataclass(frozen=True, slots=True)
class Needs:
    sound: tuple[float, float] | None
    frames: tuple[FrameRequest, ...]


def perception_stages(tasks: Iterable[str], settings: Settings) -> tuple[str, ...]:
    wanted = {stage for task in tasks for cue in inputs.cues_needed(task, settings) for stage in _STAGES_OF_CUE[cue]}
    return tuple(stage for stage in PERCEPTION if stage in wanted)


def reasoner_uses_media(settings: Settings, tasks: Iterable[str] = (STI.name,)) -> bool:
    return any(
        inputs.gets_sound(task, settings) or inputs.clip_frames(Clip("", "", task, None, 0.0, 60.0), settings)
        for task in tasks
    )


def of_clip(clip: Clip, settings: Settings, *, enrolling: bool = False) -> Needs:
    span = clip.start, end_of(clip)
    if enrolling:
        return Needs(windows.sound_span(*span, settings), tuple(frame_sampling.enrolment_frames(clip, settings)))
    cues = inputs.cues_needed(clip.task, settings) if clip.cues is None else frozenset()
    if clip.transcript is not None:
        cues = frozenset(cue for cue in cues if "asr" not in _STAGES_OF_CUE[cue])
    frames = tuple(inputs.clip_frames(clip, settings))
    if "nonverbal" in cues:
        frames += tuple(frame_sampling.people_frames(clip, settings))
    if any("asr" in _STAGES_OF_CUE[cue] for cue in cues):
        return Needs(windows.sound_span(*span, settings), frames)
    return Needs(span if inputs.gets_sound(clip.task, settings) else None, frames)
