"""Cutting a perceived stretch into one question a sample, leaving behind the media that nothing else will use."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from mmsi.attribution.turns import utterances_of
from mmsi.reasoning import inputs
from mmsi.records import Clip, Cues
from mmsi.settings import Settings
from mmsi.stretch import Question, Stretch, end_of
from mmsi.tasks import TASKS

_MOST_TOGETHER = 32  # Questions. More would keep other actors idle, and risk the batch's deadline.


def questions_of(stretch: Stretch, settings: Settings) -> list[Question]:
    return [_question(stretch, clip, settings) for clip in stretch.clips]


def _question(stretch: Stretch, clip: Clip, settings: Settings) -> Question:
    turns = utterances_of(stretch.passages, clip) if clip.transcript is None else clip.transcript
    cues = clip.cues or Cues(turns, stretch.people.get(clip.sample_id, ()))
    if not TASKS[clip.task].has_participants:
        # Its stretch may have been heard for another task's sake, and given cues hold whatever was labelled.
        cues = Cues(cues.utterances if inputs.cues_needed(clip.task, settings) else ())
        clip = replace(clip, cues=None, transcript=None)
    shown = [stretch.frames[request] for request in inputs.clip_frames(clip, settings)] if stretch.frames else []
    # A still picture answers several requests with one frame.
    frames = tuple(sorted({frame.time: frame for frame in shown}.values(), key=lambda frame: frame.time))
    hears = inputs.gets_sound(clip.task, settings)
    sound = stretch.sound.cut(clip.start, end_of(clip)) if stretch.sound and hears else None
    return Question(clip, stretch.participants, cues, frames, sound if sound and len(sound.samples) else None)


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
