"""Which stages a run needs, and which sound and frames each clip needs."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from mmsi.chunking import frame_sampling, windows
from mmsi.chunking.chunk import end_of
from mmsi.errors import Refusal
from mmsi.media import FrameRequest
from mmsi.records import Clip
from mmsi.settings import Settings, loading
from mmsi.stages import reasoner_inputs, registry
from mmsi.stages.builtin import BUILT_IN, FACES, PEOPLE, UTTERANCES, WORDS
from mmsi.stages.declarations import FRAMES, MEDIA, SOUND
from mmsi.tasks import STI

PERCEPTION = tuple(name for name, stage in BUILT_IN.items() if stage.gives)
TRANSCRIPT = frozenset({WORDS.name, UTTERANCES.name})
"""The cues that a recording has once it is transcribed."""


@dataclass(frozen=True, slots=True)
class Needs:
    sound: tuple[float, float] | None
    frames: tuple[FrameRequest, ...]


def stages_giving(wanted: Collection[str], settings: Settings) -> tuple[str, ...]:
    """The stages that give these cues, each after those that give what it needs."""
    givers: dict[str, str] = {}
    for name in (*PERCEPTION, *settings.stages):
        for given in registry.get(name).gives:
            if givers.setdefault(given.name, name) != name:
                raise Refusal(f"the stages {givers[given.name]} and {name} both give {given.name}. Leave one out.")

    def with_earlier(name: str, later: tuple[str, ...]) -> Iterable[str]:
        for need in (each.name for each in registry.get(name).needs if each not in MEDIA):
            if givers.get(need, name) in (name, *later):
                raise Refusal(f"the {name} stage needs {need}, which no stage before it gives. Add one with --stage.")
            yield from with_earlier(givers[need], (name, *later))
        yield name

    return tuple(dict.fromkeys(each for cue in givers if cue in wanted for each in with_earlier(givers[cue], ())))


def perception_stages(tasks: Iterable[str], settings: Settings, given: Collection[str] = ()) -> tuple[str, ...]:
    """`given` names the cues that come from elsewhere."""
    wanted = {cue for task in tasks for cue in reasoner_inputs.cues_needed(task, settings)}
    return stages_giving(wanted.difference(given), settings)


def stages_to_run(tasks: Iterable[str], settings: Settings, cues: str, *, enrols: bool = False) -> tuple[str, ...]:
    """The perception stages of a run with this `--cues`. `enrols` says that some scene has no references."""
    if enrols:
        settings = with_faces(settings)
    if cues == "gold":
        labelled = [cue.name for cue in (PEOPLE, *registry.plugin_cues(settings)) if cue.gold]
        return perception_stages(tasks, settings, [*TRANSCRIPT, FACES.name, *labelled])
    return perception_stages(tasks, settings) if cues == "tools" else ()


def with_faces(settings: Settings) -> Settings:
    """With `faces.enabled=auto` taken as true."""
    return loading.changed(settings, {"faces.enabled": True}) if settings.faces.enabled == "auto" else settings


def reasoner_uses_media(settings: Settings, tasks: Iterable[str] = (STI.name,)) -> bool:
    return any(
        reasoner_inputs.gets_sound(task, settings)
        or reasoner_inputs.clip_frames(Clip("", "", task, None, 0.0, 60.0), settings)
        for task in tasks
    )


def of_clip(clip: Clip, settings: Settings, *, enrolling: bool = False, reasoner: bool = True) -> Needs:
    """Without `reasoner`, only what the perception stages need."""
    span = clip.start, end_of(clip)
    if enrolling:
        return Needs(windows.sound_span(*span, settings), tuple(frame_sampling.enrolment_frames(clip, settings)))
    given = {*TRANSCRIPT, PEOPLE.name, FACES.name, *clip.cues.extra} if clip.cues else set()
    if clip.transcript is not None:
        given |= TRANSCRIPT
    stages = [registry.get(name) for name in perception_stages([clip.task], settings, given)]
    frames = reasoner_inputs.clip_frames(clip, settings) if reasoner else ()
    frames += tuple(each for stage in stages if FRAMES in stage.needs for each in stage.frames(clip, settings))
    if any(SOUND in stage.needs for stage in stages):
        return Needs(windows.sound_span(*span, settings), frames)
    return Needs(span if reasoner and reasoner_inputs.gets_sound(clip.task, settings) else None, frames)
