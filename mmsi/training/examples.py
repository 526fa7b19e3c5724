"""A labelled sample, and the prompt and reply that it gives in one epoch."""

import random
from dataclasses import dataclass

from mmsi.chunking.chunk import Question
from mmsi.errors import SampleError
from mmsi.reasoning.conversation import Photo, Prompt
from mmsi.reasoning.players import number_players, renumbered, renumbered_question, shuffled
from mmsi.reasoning.prompts import PromptWriter
from mmsi.reasoning.replies import ANSWER_CLOSE, ANSWER_OPEN, NOBODY
from mmsi.records import Clip, Event, Participant, Player
from mmsi.settings import Settings
from mmsi.stages.reasoner_inputs import shown
from mmsi.tasks import TASKS
from mmsi.temporal.answers import written


@dataclass(frozen=True, slots=True)
class TrainingSample:
    """A sample with its cues and its label, before any media is read."""

    clip: Clip
    participants: tuple[Participant, ...] = ()
    answer: str | None = None  # In a task that asks who, None teaches `nobody`.
    events: tuple[Event, ...] = ()
    trace: str | None = None  # The whole reply, at the student's depth.
    trace_players: tuple[Player, ...] = ()  # The numbering that `trace` uses.


@dataclass(frozen=True, slots=True)
class Example:
    prompt: Prompt
    reply: str
    seed: int | None  # For whatever a model draws at random in training, such as a crop. None in validation.


class ExampleWriter:
    def __init__(self, settings: Settings, media: frozenset[str]) -> None:
        """`media` is what the model takes."""
        self._write_prompt = PromptWriter.of(settings)
        self._media = media
        self._shuffles = settings.training.shuffle_players
        self._shows_boxes = shown(settings.reasoning).nonverbal

    def __call__(self, sample: TrainingSample, question: Question, seed: int | None) -> Example:
        """Without a seed, the prompt equals that of inference."""
        if not TASKS[question.clip.task].has_participants:
            if not question.frames:
                raise SampleError("it has no picture, and its task is answered from the frames. Give it a video.")
            reply = written(question.clip.task, sample.events, question.clip.start)
            return Example(self._write_prompt(question, (), self._media), reply, seed)
        players = number_players(question.participants, question.cues.people)
        prompt = self._write_prompt(question, players, self._media)
        if seed is not None and self._shuffles and not self._identified_only_by_position(question, prompt):
            players = shuffled(players, random.Random(seed))
            prompt = self._write_prompt(*renumbered_question(question, players), self._media)
        if sample.trace is not None:
            return Example(prompt, renumbered(sample.trace, sample.trace_players, players), seed)
        label = NOBODY if sample.answer is None else next(p.player for p in players if p.participant == sample.answer)
        return Example(prompt, f"{ANSWER_OPEN}{label}{ANSWER_CLOSE}", seed)

    def _identified_only_by_position(self, question: Question, prompt: Prompt) -> bool:
        """Without reference images or boxes, only left-to-right order links numbers to people, so it must be kept."""
        has_boxes = self._shows_boxes and any(person.participant for person in question.cues.people)
        return bool(prompt.frame_count) and not has_boxes and not any(isinstance(p, Photo) for p in prompt.parts)
