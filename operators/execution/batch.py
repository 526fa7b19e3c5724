"""What moves through the pipeline: a batch of work, and a log of the stages that it passed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mmsi.chunking.chunk import Chunk, Question
from mmsi.records import Failure, Result
from mmsi.settings import Settings
from operators.runtime import Runtime

DECODE = "operators.decode.operator:Decode"
ENROL = "operators.enrol:Enrol"


@dataclass(frozen=True, slots=True)
class OperatorSpec:
    """How to build an operator. It is named, not imported, so that the driver never loads a model library."""

    name: str
    operator: str
    settings: Settings
    runtime: Runtime
    deadline: float

    @classmethod
    def of(cls, stage: str, operator: str, settings: Settings, runtime: Runtime | None = None) -> "OperatorSpec":
        """With the deadline that the stage's settings give."""
        return cls(stage, operator, settings, runtime or Runtime(), getattr(settings, stage).deadline)


@dataclass(frozen=True, slots=True)
class StageTiming:
    stage: str
    node: str
    seconds: float
    load_seconds: float = 0.0
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Batch:
    work: tuple[Any, ...]  # What the next stage takes: chunks, then questions.
    results: tuple[Result, ...] = ()  # Samples that have ended; later stages pass them on.
    timings: tuple[StageTiming, ...] = ()
    refusal: str | None = None  # A model could not be loaded, which ends the run.
    label: str = ""  # For the driver, to know a batch when it comes back.

    @property
    def samples(self) -> int:
        return len(self.results) + sum(len(item.clips) if isinstance(item, Chunk) else 1 for item in self.work)


def joined(batches: Sequence[Batch]) -> Batch:
    return Batch(
        tuple(item for batch in batches for item in batch.work),
        tuple(result for batch in batches for result in batch.results),
        tuple(timing for batch in batches for timing in batch.timings),
        next((batch.refusal for batch in batches if batch.refusal), None),
    )


def parts_of(item: Any) -> list[Any]:
    """The smallest pieces of work in `item`."""
    return [item.only(clip) for clip in item.clips] if isinstance(item, Chunk) and len(item.clips) > 1 else [item]


def failed(item: Any, failure: Failure) -> list[Result]:
    if isinstance(item, Question):
        return [Result(item.clip.sample_id, item.clip.task, item.cues, failure=failure)]
    if isinstance(item, Chunk):
        return [Result(clip.sample_id, clip.task, failure=failure) for clip in item.clips]
    return [Result("", "", failure=failure)]
