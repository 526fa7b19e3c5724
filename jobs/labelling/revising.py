"""Bringing `corpus/` up to date with a review, from the run's tables. Rows that no decision touches are copied."""

import json
import re
from collections.abc import Iterator

from jobs.runner.console import say
from mmsi import storage
from mmsi.corpus.writing import sample_row, without_nulls, write_references
from mmsi.labelling.labels import LABEL, Labeller
from mmsi.labelling.reviews import FOLDER, NAMES_COLUMN, REVIEW_COLUMN, Reviews
from mmsi.run import layout, record
from mmsi.run.lease import Lease
from mmsi.run.record import LabellingRecord
from mmsi.settings.recorded import of_run

_RECEIPT = f"{FOLDER}/applied.json"
_ID = re.compile(rb'\{"sample_id": ("(?:[^"\\]|\\.)*")')
_MARKS = tuple(f'"{column}": '.encode() for column in (REVIEW_COLUMN, NAMES_COLUMN))
_PROVENANCE = ("asr.", "reasoning.", "faces.use_looks")


def revise(run: str) -> None:
    """Does nothing unless `run` is a finished labelling run whose corpus lags behind its review."""
    if not (storage.exists(storage.join(run, FOLDER)) and _lags(run, Reviews(run))):
        return
    with Lease(run).held(say):
        stored = record.read(run)
        if isinstance(stored, LabellingRecord) and stored.is_published:
            write_corpus(run, stored, Reviews(run))


def note_applied(run: str, reviews: Reviews) -> None:
    if _lags(run, reviews):
        record.write_json(run, _RECEIPT, {"format_version": 1, "reviews": reviews.digest()})


def write_corpus(run: str, stored: LabellingRecord, reviews: Reviews) -> None:
    """The caller holds the lease."""
    from mmsi.labelling.published import Published  # Importing pyarrow would slow every refusal.

    folder, published = storage.join(run, layout.CORPUS), Published(run)
    table, labeller, thresholds = (
        storage.join(folder, "samples.jsonl"),
        _labeller(stored),
        stored.labelling["thresholds"],
    )
    lines = storage.read(table).splitlines(keepends=True)
    rows = {json.loads(match[1]): line for line in lines if (match := _ID.match(line))}
    scenes: dict[str, None] = {}

    def rebuilt(sample_id: str) -> bytes | None:
        sample, result = published.question(sample_id)
        judged = reviews.judged(sample.clip, result, thresholds, published.participants.get(sample.clip.scene, ()))
        if judged.verdict != LABEL:
            return None
        label = reviews.labelled(labeller, sample, result, judged)
        return json.dumps(without_nulls(sample_row(folder, label)), ensure_ascii=False).encode() + b"\n"

    def was_left_out(sample_id: str) -> bool:
        """By a decision that has been undone."""
        one = published.listed.get(sample_id)
        return bool(one and one.is_label(thresholds))

    def revised() -> Iterator[bytes]:
        for sample_id, scene in zip(published.positions, published.scenes(), strict=True):
            row = rows.get(sample_id)
            was_touched = any(mark in row for mark in _MARKS) if row else was_left_out(sample_id)
            if was_touched or sample_id in reviews.labels or scene in reviews.names:
                row = rebuilt(sample_id)
            if row:
                scenes[scene] = None
                yield row

    with storage.replacing(table) as draft, draft.open("wb") as file:
        file.writelines(revised())
    people = published.participants
    write_references(folder, {scene: reviews.participants(scene, people[scene]) for scene in scenes if scene in people})
    note_applied(run, reviews)


def _lags(run: str, reviews: Reviews) -> bool:
    return (record.read_json(run, _RECEIPT, "reviews") or {}).get("reviews") != reviews.digest()


def _labeller(stored: LabellingRecord) -> Labeller:
    revisions = {key: model["revision"] for key, model in stored.models.items()}
    return Labeller(of_run(stored.settings, *_PROVENANCE), revisions, stored.labelling.get("hindsight", False))
