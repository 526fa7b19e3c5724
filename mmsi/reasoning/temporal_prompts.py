"""A temporal question as a prompt: with its frames, or with descriptions of them. Times count from the clip's start."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TypeVar

from mmsi.chunking.chunk import Question, end_of
from mmsi.media import Frame
from mmsi.reasoning.conversation import Footage, Prompt
from mmsi.reasoning.templating import Places, Templates, defuse
from mmsi.records import Box
from mmsi.settings.temporal import TemporalSettings
from mmsi.tasks import TASKS
from mmsi.temporal.instructions import instruction, task_text, wording_of

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Thing:
    label: str
    box: Box


@dataclass(frozen=True, slots=True)
class Description:
    """What was made out in one frame."""

    time: float
    caption: str
    things: tuple[Thing, ...] = ()


@dataclass(frozen=True, slots=True)
class TimedPrompt(Prompt):
    """Its text gives its frames' times, so to lose frames it must be written again."""

    frames: int
    with_frames: Callable[[int], Prompt] = field(compare=False, repr=False)

    @property
    def frame_count(self) -> int:
        return self.frames

    def thinned(self, keep: int) -> Prompt:
        return self if keep == self.frames else self.with_frames(keep)


class TemporalPrompts:
    def __init__(self, templates: Templates, settings: TemporalSettings) -> None:
        self._templates, self._settings = templates, settings

    def with_video(self, question: Question, footage: Footage | None, media: frozenset[str]) -> Prompt:
        """For a model that sees the frames."""
        frames = footage.frames if footage else ()
        sound = footage.sound if footage and self._settings.sound and TASKS[question.clip.task].hears else None
        # Stills come each with its time, and a model of video alone stamps its own frames.
        lists_times = {"image", "video"} <= media
        values = self._values(question)

        def with_frames(count: int) -> Prompt:
            kept, places = _spread(frames, count), Places()
            shown = {
                "clip": places.mark(replace(footage, frames=kept, sound=sound)) if footage and kept else "",
                "times": [_since(question, frame.time) for frame in kept] if lists_times else [],
            }
            system = self._templates.render("video_system.jinja", {"task": question.clip.task})
            body = places.split(self._templates.render("video.jinja", values | shown))
            return TimedPrompt(system, (), body, count, with_frames)

        return with_frames(len(frames))

    def describing(self, frame: Frame) -> Prompt:
        """Knows nothing of any question, nor the frame's time, so that one description serves them all."""
        places = Places()
        clip = places.mark(Footage(frame.time, frame.time + 1, (frame,), None))
        body = places.split(self._templates.render("describe.jinja", {"clip": clip}))
        return Prompt(self._templates.render("describe_system.jinja", {}), (), body)

    def reading(self, question: Question, descriptions: Sequence[Description]) -> Prompt:
        """For a language model, which has the descriptions in place of the frames."""
        task, values = TASKS[question.clip.task], self._values(question)
        about_task = {"task": task.name, "answer": task.answer, **asdict(task_text(task.name))}
        system = self._templates.render("captions_system.jinja", about_task)
        lines = [
            {
                "time": _since(question, each.time),
                "caption": defuse(each.caption),
                "objects": [{"label": defuse(thing.label), "box": _in_percent(thing.box)} for thing in each.things],
            }
            for each in descriptions
        ]

        def with_frames(count: int) -> Prompt:
            body = self._templates.render("captions.jinja", values | {"frames": _spread(lines, count)})
            return TimedPrompt(system, (), (body,), count, with_frames)

        return with_frames(len(lines))

    def _values(self, question: Question) -> dict[str, object]:
        clip, pinned = question.clip, self._settings.wording
        end, query = end_of(clip), defuse(clip.query or "")
        heard = question.cues.utterances if self._settings.transcript and "words" in TASKS[clip.task].cues else ()
        return {
            "task": clip.task,
            "query": query,
            "instruction": instruction(clip.task, query, wording_of(clip.sample_id) if pinned is None else pinned),
            "duration": _since(question, end),
            "turns": [
                {"start": _since(question, turn.start), "end": _since(question, turn.end), "text": defuse(turn.text)}
                for turn in sorted(heard, key=lambda turn: turn.start)
                if turn.end > clip.start and turn.start < end
            ],
        }


def _spread(items: Sequence[T], count: int) -> tuple[T, ...]:
    return tuple(items[n * len(items) // count] for n in range(count))


def _since(question: Question, time: float) -> str:
    clip = question.clip
    return f"{max(0.0, min(time, end_of(clip)) - clip.start):.1f}"


def _in_percent(box: Box) -> str:
    return " ".join(f"{100 * edge:.0f}" for edge in box)
