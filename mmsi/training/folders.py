"""What a training stores: its record, its checkpoints, and a card beside each adapter."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field

from mmsi import storage
from mmsi.run.record import JobRecord, new_id, parsed, read_json

RECORD = "training.json"
CARD = "adapter_card.json"
CURVE = "loss.svg"
FAILURES = "failures.jsonl"
CUES = "cues"
CHECKPOINTS = "checkpoints"
PROGRESS = f"{CHECKPOINTS}/progress.json"

Card = dict[str, Any]


def checkpoint_of(output: str, adapter: str) -> str:
    return storage.join(output, CHECKPOINTS, f"{adapter}.safetensors")


class TrainingRecord(JobRecord):
    FILE = RECORD
    KEPT_ON_RESUME = (*JobRecord.KEPT_ON_RESUME, "training_id")

    training_id: str = Field(default_factory=new_id)
    data: dict[str, Any] = {}
    base_model: dict[str, Any] = {}
    adapters: dict[str, dict[str, Any]] = {}


def read_record(output: str) -> TrainingRecord | None:
    with storage.reaching(output):
        content = read_json(output, RECORD, "training_id")
    return None if content is None else parsed(TrainingRecord, content, output)


def read_card(folder: str) -> Card | None:
    return read_json(folder, CARD, "training_id")


def finished_card(folder: str, training_id: str) -> Card | None:
    """The card is written last, so an adapter that has one is complete."""
    card = read_card(folder)
    return card if card and card["training_id"] == training_id else None


def adapter_folders(output: str, record: TrainingRecord) -> dict[str, str]:
    """By the adapter's name."""
    return {name: storage.join(output, adapter["folder"]) for name, adapter in record.adapters.items()}


def remove_checkpoints(output: str, record: TrainingRecord) -> None:
    for location in (*(checkpoint_of(output, name) for name in record.adapters), storage.join(output, PROGRESS)):
        storage.remove(location)


def remove_results(output: str, record: TrainingRecord) -> None:
    """Removes only what training wrote. `cues/` is a separate run, and is left alone."""
    remove_checkpoints(output, record)
    storage.remove(storage.join(output, FAILURES))
    for folder in adapter_folders(output, record).values():
        if card := read_card(folder):
            for name in (*set(card["files"]).intersection(storage.files_under(folder)), CARD):
                storage.remove(storage.join(folder, name))


def write_failures(output: str, failures: Mapping[str, Sequence[str]]) -> str | None:
    """Returns a description of the first failure."""
    rows = [
        {"sample_id": sample_id, "stage": stage, "reason": storage.redact(reason)}
        for sample_id, (stage, reason) in sorted(failures.items())
    ]
    storage.write(storage.join(output, FAILURES), "".join(json.dumps(row) + "\n" for row in rows).encode())
    return "{sample_id} ({stage}): {reason}".format(**rows[0]) if rows else None
