"""A temporal question as a prompt: with its frames, or with descriptions of them. Times count from the clip's start."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TypeVar

from mmsi.chunking.chunk import Question, end_of
from mmsi.media import Frame
from mmsi.reasoning.conversation import Footage, Prompt
from mmsi.reasoning.templating import Placeholders, Templates, sanitise
from mmsi.records import Box, Clip
from mmsi.settings.temporal import TemporalSettings
from mmsi.tasks import TASKS
from mmsi.temporal.instructions import instruction, task_text, wording_of

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class DetectedObject:
    label: str
    box: Box


@dataclass(frozen=True, slots=True)
class Description:
    """The caption and the detected objects of one frame."""

    time: float
    caption: str
    objects: tuple[DetectedObject, ...] = ()


@dataclass(frozen=True, slots=True)
class TimedPrompt(Prompt):
    """Its text lists the frame times, so it is rendered again when frames are dropped."""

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
        sound = footage.sound if footage and self._settings.sound and TASKS[question.clip.task].uses_sound else None
        # Image-only models get a time with each frame, and video-only models add their own timestamps.
        lists_times = {"image", "video"} <= media
        values = self._values(question)

        def with_frames(count: int) -> Prompt:
            kept, placeholders = _evenly_spaced(frames, count), Placeholders()
            shown = {
                "clip": placeholders.add(replace(footage, frames=kept, sound=sound)) if footage and kept else "",
                "times": [_offset(question.clip, frame.time) for frame in kept] if lists_times else [],
            }
            system = self._templates.render("video_system.jinja", {"task": question.clip.task})
            body = placeholders.split(self._templates.render("video.jinja", values | shown))
            return TimedPrompt(system, (), body, count, with_frames)

        return with_frames(len(frames))

    def describing(self, frame: Frame) -> Prompt:
        """Independent of the question and the frame's time, so that descriptions can be reused."""
        placeholders = Placeholders()
        clip = placeholders.add(Footage(frame.time, frame.time + 1, (frame,), None))
        body = placeholders.split(self._templates.render("describe.jinja", {"clip": clip}))
        return Prompt(self._templates.render("describe_system.jinja", {}), (), body)

    def reading(self, question: Question, descriptions: Sequence[Description]) -> Prompt:
        """For a language model, which has the descriptions in place of the frames."""
        task, values = TASKS[question.clip.task], self._values(question)
        about_task = {"task": task.name, "answer": task.answer, **asdict(task_text(task.name))}
        system = self._templates.render("captions_system.jinja", about_task)
        lines = [
            {
                "time": _offset(question.clip, each.time),
                "caption": sanitise(each.caption),
                "objects": [{"label": sanitise(found.label), "box": _in_percent(found.box)} for found in each.objects],
            }
            for each in descriptions
        ]

        def with_frames(count: int) -> Prompt:
            body = self._templates.render("captions.jinja", values | {"frames": _evenly_spaced(lines, count)})
            return TimedPrompt(system, (), (body,), count, with_frames)

        return with_frames(len(lines))

    def _values(self, question: Question) -> dict[str, object]:
        clip, pinned = question.clip, self._settings.wording
        end, query = end_of(clip), sanitise(clip.query or "")
        utterances = question.cues.utterances if self._settings.transcript and "words" in TASKS[clip.task].cues else ()
        return {
            "task": clip.task,
            "query": query,
            "instruction": instruction(clip.task, query, wording_of(clip.sample_id) if pinned is None else pinned),
            "duration": _offset(clip, end),
            "turns": [
                {"start": _offset(clip, turn.start), "end": _offset(clip, turn.end), "text": sanitise(turn.text)}
                for turn in sorted(utterances, key=lambda turn: turn.start)
                if turn.end > clip.start and turn.start < end
            ],
        }


def _evenly_spaced(items: Sequence[T], count: int) -> tuple[T, ...]:
    return tuple(items[n * len(items) // count] for n in range(count))


def _offset(clip: Clip, time: float) -> str:
    return f"{max(0.0, min(time, end_of(clip)) - clip.start):.1f}"


def _in_percent(box: Box) -> str:
    return " ".join(f"{100 * edge:.0f}" for edge in box)
