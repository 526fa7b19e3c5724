"""One sample, laid out for the report."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mmsi.metrics.scores import Scored
from mmsi.records import Event, Look, Participant, Utterance
from mmsi.report.grounds import Grounds
from mmsi.report.previews import PreviewRequest, last_frame
from mmsi.report.selection import verdict
from mmsi.report.timeline import Timeline, timeline
from mmsi.tasks import TASKS

MAX_TURNS = 40
MAX_LOOKS = 12
MAX_BOXES = 30
MAX_PARTICIPANTS = 16
COLOURS = (
    *("#0072b2", "#c24e00", "#00805d", "#a8457d", "#8f6a00", "#6a51c4", "#00798a", "#8a4b3a"),
    *("#1b2f8a", "#c2003c", "#4f7300", "#9c1ab1", "#123f36", "#5c1030", "#4a3b00", "#1f4dff"),
)
"""A scene's participants in order, as the style sheets have them. Any more are grey, and none is used twice."""
_FIGURES = ("mean_iou", "map", "hit1", "soda_c", "f1")


@dataclass(frozen=True, slots=True)
class Card:
    scored: Scored
    participants: Sequence[Participant]
    is_erased: bool = False  # Somebody was erased from its scene, and may be in any frame.
    label: tuple[str, str] | None = None  # In a labelling run: what became of it, and why.
    grounds: Grounds = field(default_factory=dict)

    @property
    def verdict(self) -> str:
        return self.label[0] if self.label else verdict(self.scored)

    @property
    def is_temporal(self) -> bool:
        return not TASKS[self.scored.result.task].has_participants

    @property
    def frame(self) -> PreviewRequest | None:
        """The last frame or, for a temporal task, the middle of the highest-scored event."""
        if self.is_erased:
            return None
        clip, events = self.scored.sample.clip, self.scored.sample.events or self._predicted
        if not clip.video or not events:
            return last_frame(clip)
        best = max(events, key=lambda event: event.score or 0)
        return PreviewRequest("frame", clip.video, max((best.start + best.end) / 2, clip.start + 0.1))

    @property
    def timeline(self) -> Timeline:
        return timeline(self.scored.sample.clip, self.scored.sample.events, self._predicted)

    @property
    def figures(self) -> dict[str, float]:
        return {name: value for name in _FIGURES if (value := self.scored.figures.get(name)) is not None}

    @property
    def _predicted(self) -> tuple[Event, ...]:
        return self.scored.result.answer.events if self.scored.result.answer else ()

    @property
    def turns(self) -> list[Utterance]:
        return _last_turns(self.scored.result.cues.utterances)

    @property
    def gold_turns(self) -> list[Utterance]:
        """Empty if they equal the run's turns."""
        gold = self.scored.sample.gold.utterances
        return [] if gold == self.scored.result.cues.utterances else _last_turns(gold)

    @property
    def span(self) -> tuple[float, float]:
        turns = [*self.turns, *self.gold_turns]
        return min(turn.start for turn in turns), max(turn.end for turn in turns)

    @property
    def speakers(self) -> list[str | None]:
        """One lane each on the timeline, with unknown speakers last."""
        return sorted({turn.speaker for turn in self.turns + self.gold_turns}, key=lambda name: (name is None, name))

    @property
    def looks(self) -> list[Look]:
        return sorted(self.scored.result.cues.looks, key=lambda look: look.end)[-MAX_LOOKS:]

    def colour(self, name: str | None) -> str:
        """A CSS class, the same for a participant throughout a scene."""
        return colour_class(name, [who.name for who in self.participants])


def colour_class(name: str | None, participants: Sequence[str]) -> str:
    return f"c{participants.index(name)}" if name in participants[: len(COLOURS)] else "stranger"


def _last_turns(turns: Sequence[Utterance]) -> list[Utterance]:
    return sorted(turns, key=lambda turn: turn.start)[-MAX_TURNS:]
