"""One sample, laid out for the report."""

from collections.abc import Sequence
from dataclasses import dataclass

from mmsi.metrics.scores import Scored
from mmsi.records import Event, Participant, Utterance
from mmsi.report.previews import Wanted, last_frame
from mmsi.report.selection import verdict
from mmsi.report.timeline import Timeline, timeline
from mmsi.tasks import TASKS

MOST_TURNS = 40
MOST_BOXES = 30
MOST_PARTICIPANTS = 16
_COLOURS = 8
_FIGURES = ("mean_iou", "map", "hit1", "soda_c", "f1")


@dataclass(frozen=True, slots=True)
class Bar:
    """A turn on the timeline, in percent of its width."""

    left: float
    width: float
    gold: bool
    text: str


@dataclass(frozen=True, slots=True)
class Card:
    scored: Scored
    participants: Sequence[Participant]

    @property
    def verdict(self) -> str:
        return verdict(self.scored)

    @property
    def is_temporal(self) -> bool:
        return not TASKS[self.scored.result.task].has_participants

    @property
    def frame(self) -> Wanted | None:
        """The last or, for a temporal task, one from the middle of the first or best event."""
        clip, events = self.scored.sample.clip, self.scored.sample.events or self._found
        if not clip.video or not events:
            return last_frame(clip)
        best = max(events, key=lambda event: event.score or 0)
        return Wanted("frame", clip.video, max((best.start + best.end) / 2, clip.start + 0.1))

    @property
    def timeline(self) -> Timeline:
        return timeline(self.scored.sample.clip, self.scored.sample.events, self._found)

    @property
    def figures(self) -> dict[str, float]:
        return {name: value for name in _FIGURES if (value := self.scored.figures.get(name)) is not None}

    @property
    def _found(self) -> tuple[Event, ...]:
        return self.scored.result.answer.events if self.scored.result.answer else ()

    @property
    def turns(self) -> list[Utterance]:
        return _last_turns(self.scored.result.cues.utterances)

    @property
    def gold_turns(self) -> list[Utterance]:
        """None where they would repeat the run's own."""
        gold = self.scored.sample.gold.utterances
        return [] if gold == self.scored.result.cues.utterances else _last_turns(gold)

    @property
    def span(self) -> tuple[float, float]:
        turns = [*self.turns, *self.gold_turns]
        return min(turn.start for turn in turns), max(turn.end for turn in turns)

    @property
    def lanes(self) -> dict[str | None, list[Bar]]:
        start, end = self.span
        scale = 100 / max(end - start, 1e-3)
        lanes: dict[str | None, list[Bar]] = {}
        for gold, turns in ((False, self.turns), (True, self.gold_turns)):
            for turn in turns:
                left, width = scale * (turn.start - start), max(0.4, scale * (turn.end - turn.start))
                lanes.setdefault(turn.speaker, []).append(Bar(round(left, 2), round(width, 2), gold, turn.text))
        return dict(sorted(lanes.items(), key=lambda lane: (lane[0] is None, lane[0])))

    def colour(self, name: str | None) -> str:
        """A class of the style sheet. A participant keeps theirs throughout the scene."""
        names = [who.name for who in self.participants]
        return f"c{names.index(name) % _COLOURS}" if name in names else "stranger"


def _last_turns(turns: Sequence[Utterance]) -> list[Utterance]:
    return sorted(turns, key=lambda turn: turn.start)[-MOST_TURNS:]
