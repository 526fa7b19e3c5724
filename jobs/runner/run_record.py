"""The `run.json` with which a job starts."""

import datetime
import uuid
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version

from jobs.runner.models import Models
from jobs.runner.options import Request
from mmsi import storage
from mmsi.run import record
from mmsi.stages.pools import Plan


def new_record(request: Request, corpus: str, resumed: record.Record | None = None) -> record.Record:
    """What every kind of run has. `corpus` is its samples table."""
    before = resumed or {"run_id": uuid.uuid4().hex[:12], "started": now(), "seconds": 0, "stages": {}}
    return {
        "format_version": record.FORMAT_VERSION,
        "status": "running",
        "run_id": before["run_id"],
        "version": release(),
        "started": before["started"],
        "updated": now(),
        "seconds": before["seconds"],
        "corpus": corpus,
        "references": request.references and storage.absolute(request.references),
        "demo": request.corpus is None,
        "split": request.split,
        "limit": request.limit,
        "stages": before["stages"],
    }


def of_models(profile: str, pinned: Models) -> record.Record:
    return {
        "profile": profile,
        "warnings": list(pinned.warnings),
        "models": {key: {"name": name, "revision": pinned.revisions[key]} for key, name in pinned.names.items()},
        "settings": pinned.settings.model_dump(mode="json"),
    }


def note_plan(content: record.Record, plan: Plan) -> None:
    content["decode_tasks"] = plan.decode.actors
    for pool in plan.pools:
        sizes = {name: size for name, size in asdict(pool).items() if name != "stage"}
        content["stages"].setdefault(pool.stage, {}).update(sizes)


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


def release() -> str | None:
    try:
        return version("omni-mmsi")
    except PackageNotFoundError:  # A working directory that was uploaded, and never installed.
        return None
