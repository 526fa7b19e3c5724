"""What a training stores: its record, its checkpoints, and a card beside each adapter."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from mmsi import storage
from mmsi.errors import Refusal

FORMAT_VERSION = 1
RECORD = "training.json"
CARD = "adapter_card.json"
CURVE = "loss.svg"
FAILURES = "failures.jsonl"
CUES = "cues"
CHECKPOINTS = "checkpoints"
PROGRESS = f"{CHECKPOINTS}/progress.json"

Stored = dict[str, Any]


def checkpoint_of(output: str, adapter: str) -> str:
    return storage.join(output, CHECKPOINTS, f"{adapter}.safetensors")


def read(folder: str, name: str) -> Stored | None:
    """The record or the card, or None where there is none of ours."""
    try:
        stored = json.loads(storage.read(storage.join(folder, name)))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    if not isinstance(stored, dict) or not {"format_version", "training_id"} <= stored.keys():
        return None
    if stored["format_version"] != FORMAT_VERSION:
        raise Refusal(f"{storage.join(folder, name)} was written by a later version. Upgrade omni-mmsi.")
    return stored


def finished_card(folder: str, training_id: str) -> Stored | None:
    """The card is written last, so an adapter that has one is whole."""
    card = read(folder, CARD)
    return card if card and card["training_id"] == training_id else None


def adapter_folders(output: str, record: Stored) -> dict[str, str]:
    """By the adapter's name."""
    return {name: storage.join(output, adapter["folder"]) for name, adapter in record.adapters.items()}


def remove_checkpoints(output: str, record: Stored) -> None:
    for location in (*(checkpoint_of(output, name) for name in record.adapters), storage.join(output, PROGRESS)):
        storage.remove(location)


def remove_results(output: str, record: Stored) -> None:
    """Only what a training wrote. Its cues are a run, which looks after itself."""
    remove_checkpoints(output, record)
    storage.remove(storage.join(output, FAILURES))
    for folder in adapter_folders(output, record).values():
        if card := read(folder, CARD):
            for name in (*set(card["files"]).intersection(storage.files_under(folder)), CARD):
                storage.remove(storage.join(folder, name))


def write_failures(output: str, failures: Mapping[str, Sequence[str]]) -> str | None:
    """Returns the first, in words."""
    rows = [
        {"sample_id": sample_id, "stage": stage, "reason": storage.redact(reason)}
        for sample_id, (stage, reason) in sorted(failures.items())
    ]
    storage.write(storage.join(output, FAILURES), "".join(json.dumps(row) + "\n" for row in rows).encode())
    return "{sample_id} ({stage}): {reason}".format(**rows[0]) if rows else None
