"""The run's `scores/` table: each sample with its labels and its verdict, so that comparing needs no corpus."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mmsi import storage
from mmsi.errors import Refusal
from mmsi.metrics.scores import Scored
from mmsi.records import Sample
from mmsi.run import parquet, record
from mmsi.run.fingerprint import digest

FOLDER = "scores"
SCHEMA = pa.schema(
    [
        pa.field("sample_id", pa.string(), nullable=False),
        pa.field("scene", pa.string(), nullable=False),
        pa.field("task", pa.string(), nullable=False),
        ("split", pa.string()),
        pa.field("start", pa.float64(), nullable=False),
        ("end", pa.float64()),
        ("gold_answer", pa.string()),
        ("answer", pa.string()),
        ("correct", pa.bool_()),
        ("cause", pa.string()),
        pa.field("outcome", pa.string(), nullable=False),
        ("confidence", pa.float64()),
        pa.field("extra", pa.map_(pa.string(), pa.string()), nullable=False),
        ("score", pa.float64()),
        ("figures", pa.map_(pa.string(), pa.float64())),
        ("meteor", pa.string()),
        ("gold_digest", pa.string()),
        ("gold_means", pa.string()),
    ]
)


def publish(run: str, scores: Iterable[Scored], before_write: Callable[[], None] = lambda: None) -> list[str]:
    """Replace the table's files, and return their names."""
    return parquet.publish(run, FOLDER, SCHEMA, map(_row, scores), before_write)


def read(run: str, content: record.Record, columns: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    """The rows of a complete run, with `columns` in that order. One that its release did not write is null."""
    count = 0
    remedy = f"Write it again with `mmsi score CORPUS {run}`."
    for name in (name for name in content.all_files if name.startswith(f"{FOLDER}/")):
        try:
            part = pq.ParquetFile(io.BytesIO(storage.read(storage.join(run, name)))).read(columns, use_threads=False)
        except (OSError, pa.ArrowException) as error:
            raise Refusal(f"{storage.join(run, name)} is missing or damaged. {remedy}") from error
        count += len(part)
        stored = part.to_pydict()
        yield from zip(*(stored.get(column, [None] * len(part)) for column in columns), strict=True)
    if count != content.counts["samples"]:
        raise Refusal(f"{run} has {content.counts['samples']:,} samples, but {count:,} in {FOLDER}/. {remedy}")


def events_digest(sample: Sample) -> str | None:
    """Tells whether two runs were scored against the same gold events. None without any."""
    labels = [(each.start, each.end, each.text, each.score, each.ratings) for each in sample.events]
    return digest(sample.clip.query, labels) if labels else None


def _row(scored: Scored) -> dict[str, Any]:
    sample, clip = scored.sample, scored.sample.clip
    return {
        "sample_id": clip.sample_id,
        "scene": clip.scene,
        "task": clip.task,
        "split": sample.split,
        "start": clip.start,
        "end": clip.end,
        "gold_answer": sample.answer,
        "answer": scored.answer,
        "correct": scored.correct,
        "cause": scored.cause,
        "outcome": scored.outcome,
        "confidence": scored.confidence,
        "extra": [(name, storage.redact(value)) for name, value in sample.extra.items()],
        "score": scored.score,
        "figures": list(scored.figures.items()) or None,
        "meteor": scored.meteor,
        "gold_digest": events_digest(sample),
        "gold_means": sample.means,
    }
