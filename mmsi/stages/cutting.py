"""Cutting a perceived chunk into one question a sample, leaving behind the media that nothing else will use."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from mmsi.attribution.turns import utterances_of
from mmsi.chunking.chunk import Chunk, Question, end_of
from mmsi.reasoning import inputs
from mmsi.records import Clip, Cues
from mmsi.settings import Settings
from mmsi.tasks import TASKS

_MOST_TOGETHER = 32  # Questions. More would keep other actors idle, and risk the batch's deadline.


def questions_of(chunk: Chunk, settings: Settings) -> list[Question]:
    return [_question(chunk, clip, settings) for clip in chunk.clips]


def _question(chunk: Chunk, clip: Clip, settings: Settings) -> Question:
    turns = utterances_of(chunk.transcriptions, clip) if clip.transcript is None else clip.transcript
    cues = clip.cues or Cues(turns, chunk.people.get(clip.sample_id, ()))
    if not TASKS[clip.task].has_participants:
        # Its chunk may have been heard for another task's sake, and given cues hold whatever was labelled.
        cues = Cues(cues.utterances if inputs.cues_needed(clip.task, settings) else ())
        clip = replace(clip, cues=None, transcript=None)
    shown = [chunk.frames[request] for request in inputs.clip_frames(clip, settings)] if chunk.frames else []
    # A still picture answers several requests with one frame.
    frames = tuple(sorted({frame.time: frame for frame in shown}.values(), key=lambda frame: frame.time))
    hears = inputs.gets_sound(clip.task, settings)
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
