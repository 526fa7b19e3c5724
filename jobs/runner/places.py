"""Where a job reads and writes, and whether those places last and can be seen from every node."""

import datetime
import os
import re
from collections.abc import Mapping
from pathlib import Path

import mmsi
from mmsi import storage
from mmsi.corpus import Corpus
from mmsi.errors import Refusal
from mmsi.run import ownership, record
from operators.execution.executor import Executor

DEMO = str(Path(mmsi.__file__).parent / "demo")
FILES_PROBED = 8  # Of each kind, to learn whether other nodes can see them.


def in_ray_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ or is_disposable(os.getcwd())


def is_disposable(location: str) -> bool:
    """In the copy of a working directory that Ray makes for one job."""
    return storage.is_local(location) and "/runtime_resources/working_dir_files/" in os.path.realpath(location)


def lasting_name(corpus: Corpus) -> str:
    """Ray's copy of a working directory has a new name whenever any file in it changes."""
    return corpus.name if is_disposable(corpus.location) else storage.redact(corpus.manifest)


def chosen_output(output: str) -> str:
    location = storage.absolute(output.replace("{date}", datetime.date.today().isoformat()))
    if is_disposable(location):
        raise Refusal(
            f"--output {output} is inside the working directory that Ray deletes after the job, and that other nodes "
            "do not share. Give an absolute path on shared storage, or an object-store URI."
        )
    if storage.is_local(location) and os.path.exists(location) and not os.path.isdir(location):
        raise Refusal(f"--output {output} is a file. Give a folder.")
    return location


def default_output(corpus_name: str, identity: str) -> str:
    """The same command on the same day gets the same folder, and so resumes."""
    root = "~/mmsi-runs" if in_ray_job() else "runs"
    name = re.sub(r"[^\w.-]+", "_", corpus_name) or "corpus"
    return chosen_output(f"{root}/{name}-{{date}}-{identity[:6]}")


def require_shared(executor: Executor, places: Mapping[str, str]) -> None:
    """`places` maps a location that the driver can see to what it is."""
    unseen = executor.unseen(list(places))
    if unseen:
        lines = {
            places[location]: f"  {places[location]}: {location}, from {node}" for location, node in unseen.items()
        }
        advice = (
            "Put it on a file system that every node mounts at the same path, "
            "or on an object store (s3://...) whose credentials every node has."
        )
        raise Refusal("\n".join(["other nodes of the cluster cannot see:", *lines.values(), advice]))


def stored_record(output: str) -> record.Record | None:
    with storage.reaching(output):
        return record.read(output)


def resumable(output: str) -> record.Record | None:
    stored = stored_record(output)
    return stored if stored and ownership.has_results(output, stored) else None
