"""Which inputs the settings give the reasoner, so that earlier stages prepare those and no others."""

import math
from dataclasses import dataclass, replace

from mmsi.chunking.chunk import end_of
from mmsi.media import FrameRequest
from mmsi.records import Clip, Cues, Look
from mmsi.settings import Settings
from mmsi.settings.reasoning import ReasoningSettings
from mmsi.stages.registry import plugin_cues
from mmsi.tasks import TASKS
from mmsi.temporal.frame_sampling import gives_transcript, spread_frames


@dataclass(frozen=True, slots=True)
class PromptInputs:
    """What the prompt holds: the four switches, unless the prompt variant turns them off."""

    voices: bool
    images: bool
    verbal: bool
    nonverbal: bool

    def cues(self, cues: Cues) -> Cues:
        utterances, people = cues.utterances if self.verbal else (), cues.people if self.nonverbal else ()
        return replace(cues, utterances=utterances, people=people)


def shown(settings: ReasoningSettings) -> PromptInputs:
    references = settings.prompt != "baseline-no-references"
    tools = not attributes_itself(settings)
    return PromptInputs(
        voices=references and settings.reference_audio,
        images=references and settings.reference_images,
        verbal=tools and settings.verbal_cues,
        nonverbal=tools and settings.nonverbal_cues,
    )


def trusted_looks(cues: Cues, settings: Settings) -> tuple[Look, ...]:
    """Gold looks, or under `faces.use_looks` the faces stage's, which are those that come with faces."""
    return cues.looks if settings.faces.use_looks or not cues.faces else ()


def attributes_itself(settings: ReasoningSettings) -> bool:
    """Whether the cue tables hold what the model wrote, and not what the tools found."""
    return settings.backend != "turn-taking" and settings.prompt.startswith("baseline")


def cues_needed(task_name: str, settings: Settings) -> frozenset[str]:
    given = shown(settings.reasoning)
    # Without reference images, only a place in the picture ties a player's number to a participant.
    needs_places = not given.images and _sees_clip(settings.reasoning)
    wanted = {
        "utterances": given.verbal,
        "people": given.nonverbal or needs_places,
        "words": gives_transcript(settings),
    }
    task = TASKS[task_name]
    added = [cue.name for cue in plugin_cues(settings)] if task.has_participants else []
    added += ["faces"] if task.has_participants and settings.faces.enabled is True else []
    return frozenset([*(cue for cue in task.cues if wanted[cue]), *added])


def hears_clip(settings: Settings) -> bool:
    reasoning = settings.reasoning
    return "audio" in reasoning.media if reasoning.answerer == "openai" else reasoning.answerer == "model"


def gets_sound(task_name: str, settings: Settings) -> bool:
    task = TASKS[task_name]
    wanted = task.has_participants or (settings.temporal.sound and not settings.reasoning.reads_captions)
    return task.uses_sound and wanted and hears_clip(settings)


def clip_frames(clip: Clip, settings: Settings) -> tuple[FrameRequest, ...]:
    """Who is meant shows at a clip's end, but what happens when can show anywhere in it."""
    return (_closing_frames if TASKS[clip.task].has_participants else spread_frames)(clip, settings)


def _closing_frames(clip: Clip, settings: Settings) -> tuple[FrameRequest, ...]:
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
    if settings.answerer == "openai" and not {"image", "video"} & set(settings.media):
        return False
    return settings.backend != "turn-taking" and settings.max_frames > 0
