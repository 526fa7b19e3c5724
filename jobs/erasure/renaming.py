"""Putting a neutral name in place of a person's, in the journal, the tables and the corpora of a run."""

import gzip
import io
import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mmsi import storage
from mmsi.labelling.reviews import Review, Reviews
from mmsi.run import layout, ownership
from mmsi.run.enrolment_notes import renamed_in
from mmsi.run.journal import ERASED
from mmsi.run.record import Record

Row = dict[str, Any]
_NAME_KEYS = {
    "participant",
    "speaker",
    "target",
    "last_speaker",
    "answer",
    "model_answer",
    "prior_answer",
    "gold_answer",
}


@dataclass(frozen=True, slots=True)
class Renaming:
    old: str
    new: str
    scenes: Collection[str]
    scene_of: Callable[[str], str | None]

    def in_run(self, run: str, record: Record) -> Iterator[str]:
        """Each file that it has rewritten. One is replaced whole, so a crash loses nothing."""
        for name in [*ownership.journal_files(run), *ownership.published_files(run, record)]:
            rewrite = {"gz": self._journal, "parquet": self._table, "jsonl": self._corpus}.get(name.rpartition(".")[2])
            if rewrite and not name.startswith(f"{layout.JOURNAL}/measured-"):
                location = storage.join(run, name)
                if content := rewrite(storage.read(location)):
                    storage.write(location, content)
                    yield name

    def in_reviews(self, reviews: Reviews) -> None:
        for sample_id, review in list(reviews.labels.items()):
            if review.scene in self.scenes and (renamed := Review(**self._renamed(asdict(review)))) != review:
                reviews.write(sample_id, renamed)

    def _journal(self, content: bytes) -> bytes | None:
        """A result's digests no longer fit its references, and it must still count as done."""

        def entry(row: Row) -> Row:
            if self.scene_of(row["result"]["sample_id"]) not in self.scenes:
                return row
            # Marked and not blanked, so that a result which replaced an earlier one still differs from it.
            references = row["inputs"]["references"].removeprefix(ERASED)
            inputs = row["inputs"] | {"references": ERASED + references}
            return {"inputs": inputs, "result": self._renamed(row["result"])}

        lines = _json_lines(gzip.decompress(content), entry)
        return lines and gzip.compress(lines, 3)

    def _corpus(self, content: bytes) -> bytes | None:
        def row(own: Row) -> Row:
            if own["scene"] not in self.scenes:
                return own
            return (
                {"scene": own["scene"], "participant": self.new}
                if own.get("participant") == self.old
                else self._renamed(own)
            )

        lines = _json_lines(content, row)
        return lines and b"".join(dict.fromkeys(lines.splitlines(keepends=True)))

    def _table(self, content: bytes) -> bytes | None:
        table = pq.ParquetFile(io.BytesIO(content)).read(use_threads=False)
        own = [self.scene_of(key) in self.scenes for key in table.column(0).to_pylist()]
        if not any(own):
            return None
        rows = [self._renamed(row) if is_own else row for row, is_own in zip(table.to_pylist(), own, strict=True)]
        pq.write_table(pa.Table.from_pylist(rows, table.schema), file := io.BytesIO(), compression="zstd")
        return file.getvalue()

    def _renamed(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: self._renamed(own, name) for name, own in value.items()}
        if isinstance(value, list):
            return [self._renamed(each) for each in value]
        if key == "message":
            return renamed_in(value, self.old, self.new)
        return self.new if key in _NAME_KEYS and value == self.old else value


def _json_lines(content: bytes, changed: Callable[[Row], Row]) -> bytes | None:
    """None if no row changes."""
    rows = [json.loads(line) for line in content.splitlines()]
    if (new := list(map(changed, rows))) == rows:
        return None
    return b"".join(json.dumps(row, ensure_ascii=False).encode() + b"\n" for row in new)
