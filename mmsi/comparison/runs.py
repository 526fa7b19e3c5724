"""A scored run: its record, and the rows of its `scores/` table."""

from dataclasses import dataclass
from typing import NamedTuple

from mmsi import storage
from mmsi.errors import Refusal
from mmsi.metrics import table
from mmsi.run import record


class Row(NamedTuple):
    """Columns of `scores/`."""

    sample_id: str
    scene: str
    task: str
    start: float
    end: float | None
    gold_answer: str | None
    answer: str | None
    correct: bool | None
    cause: str | None
    outcome: str
    score: float | None
    meteor: str | None
    gold_digest: str | None
    gold_means: str | None
    confidence: float | None


@dataclass(frozen=True, slots=True)
class ScoredRun:
    location: str
    record: record.Record
    rows: dict[str, Row]


def read_run(location: str) -> ScoredRun:
    location = storage.absolute(location)
    with storage.reaching(location):
        content = record.require_answers(location)
        if content.status != "complete":
            raise Refusal(
                f"{location} is not complete (its status is {content.status}), and part of a run proves nothing. "
                "Wait for its job, or repeat the command that made it."
            )
        rows = map(Row._make, table.read(location, content, Row._fields))
        return ScoredRun(location, content, {row.sample_id: row for row in rows})
