"""Logging a finished run to MLflow. It is sent from what is stored, so it can be sent again at any time."""

import json
import logging
import os
import re
import tempfile
import time
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jobs.runner.console import say
from jobs.runner.options import TRACKERS
from mmsi import storage
from mmsi.errors import Refusal
from mmsi.run import layout
from mmsi.run.record import JobRecord
from mmsi.settings.loading import flatten
from operators.execution.ray_cluster import environment

_ID_TAG = "mmsi.id"
_DEFAULTS = {
    "MLFLOW_EXPERIMENT_NAME": "omni-mmsi",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # Its own would hold the job for four minutes when the server is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}
_IN_THE_FILE_ONLY = ("breakdowns", "failures", "renaming")  # Their keys are the corpus's, and may be thousands.


def require(tracker: str) -> None:
    """What would fail for certain is refused before the work."""
    if tracker not in TRACKERS:
        raise Refusal(f"there is no tracker {tracker!r}. Choose {' or '.join(TRACKERS)}.")
    if not find_spec("mlflow"):
        raise Refusal("--track mlflow needs the `mlflow` extra: pip install -c constraints.txt '.[mlflow]'")
    if not os.environ.get("MLFLOW_TRACKING_URI"):
        raise Refusal("--track mlflow needs the server's address. Set MLFLOW_TRACKING_URI.")


def log(output: str, record: JobRecord) -> None:
    if getattr(record, "kind", None) == "cues":  # A step of a training, which is logged itself.
        return
    try:
        with environment({name: os.environ.get(name) or value for name, value in _DEFAULTS.items()}):
            say(f"Logged to MLflow, as run {_send(output, record)}.")
    except Exception as error:  # Whatever it is, the results are stored.
        cause = " ".join(storage.redact(str(error)).split())[:300]
        say(f"Warning: the run is stored, but MLflow did not take it ({cause}). Repeat the command to send it.")


def _send(output: str, record: JobRecord) -> str:
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

    logging.getLogger("urllib3").setLevel(logging.ERROR)  # It would report each retry.
    client, stored = MlflowClient(), json.loads(storage.read(storage.join(output, record.FILE)))
    name = os.environ["MLFLOW_EXPERIMENT_NAME"]
    found = client.get_experiment_by_name(name)
    experiment = found.experiment_id if found else client.create_experiment(name)
    # The id lasts through resumes, and --overwrite makes a new one.
    tags = {_ID_TAG: stored.get("run_id") or stored["training_id"], "mmsi.output": storage.redact(output)}
    earlier = client.search_runs([experiment], f"tags.`{_ID_TAG}` = '{tags[_ID_TAG]}'")
    run = earlier[0] if earlier else client.create_run(experiment, tags=tags, run_name=output.rpartition("/")[2])
    files = {name: _read(output, name) for name in (record.FILE, layout.METRICS, layout.REPORT)}

    # A parameter cannot change. One that did on a resume, such as a pool's size, is current in the record's file.
    new = [Param(key, value) for key, value in _parameters(stored).items() if key not in run.data.params]
    client.log_batch(run.info.run_id, params=new)
    figures, now = _figures(stored, json.loads(files[layout.METRICS] or "{}")), int(1000 * time.time())
    changed = [Metric(key, value, now, 0) for key, value in figures.items() if run.data.metrics.get(key) != value]
    client.log_batch(run.info.run_id, metrics=changed)
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            if content:
                Path(folder, name).write_bytes(content)
        client.log_artifacts(run.info.run_id, folder)
    client.set_terminated(run.info.run_id, "FINISHED" if record.status == "complete" else "FAILED")
    return str(run.info.run_id)


def _read(output: str, name: str) -> bytes:
    return storage.read(location) if storage.exists(location := storage.join(output, name)) else b""


def _parameters(stored: Mapping[str, Any]) -> dict[str, str]:
    found = {key: stored.get(key) for key in ("version", "profile", "corpus", "split")} | flatten(stored["settings"])
    models = stored.get("models") or {"reasoning.model": stored.get("base_model") or {}}
    found |= {f"revision.{key}": model.get("revision") for key, model in models.items() if model}
    return {_key(key): value if isinstance(value, str) else json.dumps(value) for key, value in found.items()}


def _figures(stored: Mapping[str, Any], metrics: Mapping[str, Any]) -> dict[str, float]:
    stages = {name: stage.get("seconds") for name, stage in stored.get("stages", {}).items()}
    headline = {key: value for key, value in metrics.items() if key not in _IN_THE_FILE_ONLY}
    found = flatten(headline | {"counts": stored["counts"], "seconds": {"total": stored["seconds"], **stages}})
    return {_key(key): float(value) for key, value in found.items() if type(value) in (int, float)}


def _key(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name)[:250]
