"""Which inputs the settings give the reasoner, so that earlier stages prepare those and no others."""

import math
from dataclasses import dataclass

from mmsi.media import FrameRequest
from mmsi.records import Clip, Cues
from mmsi.settings import Settings
from mmsi.settings.reasoning import ReasoningSettings
from mmsi.stretch import end_of
from mmsi.tasks import TASKS


@dataclass(frozen=True, slots=True)
class Shown:
    """The four switches, once the prompt variant has had its say."""

    voices: bool
    images: bool
    verbal: bool
    nonverbal: bool

    def cues(self, cues: Cues) -> Cues:
        return Cues(cues.utterances if self.verbal else (), cues.people if self.nonverbal else ())


def shown(settings: ReasoningSettings) -> Shown:
    references = settings.prompt != "baseline-no-references"
    tools = not attributes_itself(settings)
    return Shown(
        voices=references and settings.reference_audio,
        images=references and settings.reference_images,
        verbal=tools and settings.verbal_cues,
        nonverbal=tools and settings.nonverbal_cues,
    )


def attributes_itself(settings: ReasoningSettings) -> bool:
    """Whether the cue tables hold what the model wrote, and not what the tools found."""
    return settings.backend != "turn-taking" and settings.prompt.startswith("baseline")


def cues_needed(task_name: str, settings: Settings) -> frozenset[str]:
    given = shown(settings.reasoning)
    # Without reference images, only a place in the picture ties a player's number to a participant.
    needs_places = not given.images and _sees_clip(settings.reasoning)
    wanted = {"verbal": given.verbal, "nonverbal": given.nonverbal or needs_places, "speech": False}
    return frozenset(cue for cue in TASKS[task_name].cues if wanted[cue])


def hears_clip(settings: Settings) -> bool:
    reasoning = settings.reasoning
    return "audio" in reasoning.media if reasoning.backend == "openai" else reasoning.backend == "model"


def clip_frames(clip: Clip, settings: Settings) -> tuple[FrameRequest, ...]:
    """The last frame, after frames on a grid of the recording, which overlapping clips share."""
    reasoning = settings.reasoning
    if not _sees_clip(reasoning):
        return ()
    end, step = end_of(clip), 1 / reasoning.fps
    while True:
        # A grid frame within a quarter step of the last one would only repeat it.
        ticks = range(math.floor(clip.start / step) + 1, math.ceil(end / step - 0.25))
        if len(ticks) < reasoning.max_frames:
            times = [*(round(tick * step, 6) for tick in ticks), end]
            return tuple(FrameRequest(time, reasoning.frame_size) for time in times)
        step *= 2


def _sees_clip(settings: ReasoningSettings) -> bool:
    if settings.backend == "openai" and not {"image", "video"} & set(settings.media):
        return False
    return settings.backend != "turn-taking" and settings.max_frames > 0
