"""The verdict on one sample: whether its answer is right and, if not, why."""

from dataclasses import dataclass, field

from mmsi.attribution.boxes import iou
from mmsi.metrics.temporal.names import HEADLINES, Figures
from mmsi.records import Cues, Person, Result, Sample
from mmsi.run.record import Record

CAUSES = {
    "failed": "Failed or unparsed",
    "wrong_last_speaker": "Wrong last speaker",
    "referent_not_found": "Referent not found",
    "wrong_reasoning": "Wrong reasoning over right cues",
    "undetermined": "Undetermined",
}
FOUND_IOU = 0.5


@dataclass(frozen=True, slots=True)
class CueSource:
    """Where a run's cues came from, and which kinds it has."""

    name: str
    verbal: bool
    nonverbal: bool
    looks: bool = False

    @classmethod
    def of(cls, record: Record) -> "CueSource":
        name, stages = record.cues.source, record.cues.perceived_by
        both = name in ("gold", "reasoner")
        return cls(name, both or "asr" in stages, both or "people" in stages, "faces" in stages)


@dataclass(frozen=True, slots=True)
class Scored:
    sample: Sample
    result: Result  # Under the gold labels' names.
    cause: str | None  # None: the answer is right, or there is no gold answer.
    figures: Figures = field(default_factory=dict)  # Of a temporal sample with gold events.
    meteor: str | None = None  # The scorer behind those of them that need one.

    @property
    def score(self) -> float | None:
        """A temporal sample's headline figure, from 0 to 1."""
        return self.figures[HEADLINES[self.result.task]] if self.figures else None

    @property
    def answer(self) -> str | None:
        return self.result.answer.answer if self.result.answer else None

    @property
    def confidence(self) -> float | None:
        return self.result.answer.confidence if self.result.answer else None

    @property
    def correct(self) -> bool | None:
        return self.cause is None if self.sample.is_labelled else None

    @property
    def outcome(self) -> str:
        return self.result.answer.outcome if self.result.answer and not self.result.failure else "failed"


def judge(sample: Sample, result: Result, source: CueSource) -> Scored:
    return Scored(sample, result, _cause(sample, result, source))


def is_found(person: Person, cues: Cues) -> bool:
    return any(box.participant == person.participant and iou(box.box, person.box) >= FOUND_IOU for box in cues.people)


def _cause(sample: Sample, result: Result, source: CueSource) -> str | None:
    """The first thing that went wrong, in the pipeline's order."""
    if not sample.is_labelled:
        return None
    if result.failure or result.answer is None or result.answer.outcome == "unparsed":
        return "failed"
    if result.answer.answer == sample.answer:
        return None
    checks_speaker = source.verbal and bool(sample.gold.utterances)
    if checks_speaker and result.cues.last_speaker != sample.gold.last_speaker:
        return "wrong_last_speaker"
    if sample.answer is not None and _referent_is_missed(sample, result, source):
        return "referent_not_found"
    checks_boxes = source.nonverbal and not source.verbal and bool(sample.gold.people)
    return "wrong_reasoning" if checks_speaker or checks_boxes or source.name == "gold" else "undetermined"


def _referent_is_missed(sample: Sample, result: Result, source: CueSource) -> bool:
    """A referent who is silent and off screen in the gold cues too does not count as missed."""
    referent, gold, cues = sample.answer, sample.gold, result.cues
    players = result.answer.players if result.answer else ()
    if players and all(player.participant != referent for player in players):
        return True
    if source.name == "gold":
        return False
    speaks = any(turn.speaker == referent for turn in cues.utterances)
    if source.verbal and not speaks and any(turn.speaker == referent for turn in gold.utterances):
        return True
    if source.nonverbal and gold.people:
        return any(not is_found(person, cues) for person in gold.people if person.participant == referent)
    # Without gold boxes nothing says who was in view, so all that shows is a referent who is in none of the cues.
    return bool(cues.people) and not speaks and all(person.participant != referent for person in cues.people)
