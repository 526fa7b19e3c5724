"""`run.json`, and the names of everything else that a run owns."""

import json
import re
from typing import Any

from mmsi import storage
from mmsi.errors import Refusal

FORMAT_VERSION = 1
RECORD = "run.json"
METRICS = "metrics.json"
REPORT = "report.html"
JOURNAL = "_journal"
TABLES = ("answers", "utterances", "people", "events", "failures", "scores")
LABELLING_TABLES = ("recordings", "transcripts")

_OWN_FILES = {JOURNAL: re.compile(r".*\.jsonl\.gz")}
_OWN_FILES |= dict.fromkeys(TABLES + LABELLING_TABLES, re.compile(r"part-\d+\.parquet"))

Record = dict[str, Any]


def read(run: str) -> Record | None:
    """None where there is no run.json, or it is not one of ours."""
    try:
        record = json.loads(storage.read(storage.join(run, RECORD)))
    except (FileNotFoundError, NotADirectoryError, json.JSONDecodeError, UnicodeDecodeError):
        return None
    if not isinstance(record, dict) or not {"format_version", "run_id"} <= record.keys():
        return None
    if record["format_version"] > FORMAT_VERSION:
        raise Refusal(
            f"{storage.redact(run)} has run format {record['format_version']}, and this version reads up to "
            f"{FORMAT_VERSION}. Upgrade omni-mmsi."
        )
    return record


def require(run: str) -> Record:
    with storage.reaching(run):
        record = read(run)
    if record is None:
        raise Refusal(f"{storage.redact(run)} is not a run: it has no {RECORD}. Give a folder that `mmsi eval` wrote.")
    return record


def require_answers(run: str) -> Record:
    """A teacher's run has cues and a journal like any other, but it keeps only the replies that were right."""
    record = require(run)
    if record.get("kind") == "traces":
        raise Refusal(
            f"{storage.redact(run)} holds a teacher's traces, not a run's answers. "
            "Give it to `mmsi review`, or as --traces to `mmsi train` or `mmsi export CORPUS --format llama-factory`."
        )
    return record


def write_json(run: str, name: str, content: Any) -> None:
    text = json.dumps(_redacted(content), indent=2, ensure_ascii=False, allow_nan=False)
    storage.write(storage.join(run, name), f"{text}\n".encode())


def own_files(run: str, folder: str) -> list[str]:
    """The files that a run wrote in one of its folders. A user's own files beside them are left out."""
    names = storage.files_under(storage.join(run, folder))
    return [f"{folder}/{name}" for name in names if _OWN_FILES[folder].fullmatch(name)]


def journal_files(run: str, run_id: str) -> list[str]:
    return [name for name in own_files(run, JOURNAL) if name.startswith(f"{JOURNAL}/{run_id}-")]


def has_results(run: str, record: Record) -> bool:
    return bool(journal_files(run, record["run_id"]))


def names_in_use(run: str) -> list[str]:
    """What a new run here would write over."""
    taken = [name for name in (RECORD, METRICS, REPORT, *TABLES) if storage.exists(storage.join(run, name))]
    return taken + ([JOURNAL] if own_files(run, JOURNAL) else [])


def remove_results(run: str) -> None:
    for name in (METRICS, REPORT, *(file for folder in _OWN_FILES for file in own_files(run, folder))):
        storage.remove(storage.join(run, name))


def _redacted(content: Any) -> Any:
    if isinstance(content, dict):
        return {key: _redacted(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_redacted(value) for value in content]
    return storage.redact(content) if isinstance(content, str) else content
