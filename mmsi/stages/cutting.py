"""Cutting a perceived chunk into one question a sample, leaving behind the media that nothing else will use."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from mmsi.chunking.chunk import Chunk, Question, end_of
from mmsi.records import Clip, Cues, Failure, Result
from mmsi.settings import Settings
from mmsi.stages import reasoner_inputs, registry
from mmsi.stages.builtin import FACES, LOOKS, PEOPLE, UTTERANCES
from mmsi.stages.cue_rows import to_rows
from mmsi.stages.declarations import Cue
from mmsi.tasks import TASKS

_MOST_TOGETHER = 32  # Questions. More would keep other actors idle, and risk the batch's deadline.


def questions_of(chunk: Chunk, settings: Settings) -> list[Question]:
    """For a chunk whose plug-in cues, if any, are given."""
    return [_question(chunk, clip, _cues(chunk, clip, settings), settings) for clip in chunk.clips]


def cut(chunk: Chunk, settings: Settings, *, reasoner: bool = True) -> Iterator[Question | Result]:
    """A sample whose cues cannot be cut ends here, as a failure. Without `reasoner`, all end here, with their cues."""
    for clip in chunk.clips:
        cues = _with_plugin_cues(_cues(chunk, clip, settings), chunk, clip, settings)
        if isinstance(cues, Failure):
            yield Result(clip.sample_id, clip.task, failure=cues)
        else:
            yield _question(chunk, clip, cues, settings) if reasoner else Result(clip.sample_id, clip.task, cues)


def _cues(chunk: Chunk, clip: Clip, settings: Settings) -> Cues:
    turns = UTTERANCES.of(chunk, clip) if clip.transcript is None else clip.transcript
    cues = clip.cues or Cues(turns, PEOPLE.of(chunk, clip), faces=FACES.of(chunk, clip), looks=LOOKS.of(chunk, clip))
    warnings = tuple(dict.fromkeys((*cues.warnings, *chunk.warnings_of(clip))))
    if TASKS[clip.task].has_participants:
        return replace(cues, warnings=warnings)
    # Its chunk may have been transcribed for another task, and given cues hold whatever was labelled.
    return Cues(cues.utterances if reasoner_inputs.cues_needed(clip.task, settings) else (), warnings=warnings)


def _with_plugin_cues(cues: Cues, chunk: Chunk, clip: Clip, settings: Settings) -> Cues | Failure:
    extra = dict(cues.extra)
    for name in settings.stages if TASKS[clip.task].has_participants else ():
        for cue in registry.get(name).gives:
            if isinstance(cue, Cue) and cue.name not in extra:
                try:
                    extra[cue.name] = to_rows(cue, cue.of(chunk, clip))
                except Exception as error:  # A plug-in's own code.
                    return Failure(name, f"its {cue.name} cannot be used ({type(error).__name__}: {error})")
    return replace(cues, extra=extra)


def _question(chunk: Chunk, clip: Clip, cues: Cues, settings: Settings) -> Question:
    if not TASKS[clip.task].has_participants:
        clip = replace(clip, cues=None, transcript=None)
    shown = [chunk.frames[request] for request in reasoner_inputs.clip_frames(clip, settings)] if chunk.frames else []
    # A still picture answers several requests with one frame.
    frames = tuple(sorted({frame.time: frame for frame in shown}.values(), key=lambda frame: frame.time))
    hears = reasoner_inputs.gets_sound(clip.task, settings)
    sound = chunk.sound.cut(clip.start, end_of(clip)) if chunk.sound and hears else None
    return Question(clip, chunk.participants, cues, frames, sound if sound and len(sound.samples) else None)


def in_batches(questions: Iterable[Question], size: int) -> Iterator[tuple[Question, ...]]:
    """A batch grows past `size` for questions about the same frames, which each actor would encode or describe anew."""
    held: list[Question] = []
    for question in questions:
        shares = held and question.frames and question.frames == held[-1].frames
        if len(held) >= (max(size, _MOST_TOGETHER) if shares else size):
            yield tuple(held)
            held = []
        held.append(question)
    if held:
        yield tuple(held)
