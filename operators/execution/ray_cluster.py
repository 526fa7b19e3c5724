"""Joining a Ray cluster or starting a local one, and asking its nodes what they can see."""

import logging
import os
import secrets
import shutil
import signal
import site
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from mmsi import storage
from mmsi.errors import Refusal
from mmsi.stages.pools import Node
from operators.execution.isolation import USER_HOME_VARIABLE

LOCAL_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",  # Ray otherwise reports that reporting is off.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On Linux too, this keeps every port on loopback.
}
_LOCAL = {"address": "local", "include_dashboard": False, "object_store_memory": 2**30}
_QUIET = {"log_to_driver": False, "logging_level": logging.ERROR}
_PROBE_SECONDS = 600


def write_quiet_home(folder: Path) -> None:
    """Ray asks cloud metadata addresses where it runs, unless HOME holds this file."""
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")


def has_running_cluster() -> bool:
    """The test that `ray.init` makes, without the import that would fix its network settings too early."""
    if address := os.environ.get("RAY_ADDRESS"):
        return address != "local"
    folder = os.environ.get("RAY_TMPDIR") or (sys.platform == "linux" and os.environ.get("TMPDIR")) or "/tmp"
    return Path(folder, "ray", "ray_current_cluster").is_file()


class Cluster:
    """Connects on first use, so that a refusal or a finished run never waits for Ray."""

    def __init__(self) -> None:
        self._cleanup = ExitStack()
        self._connected = False
        self.is_local = False

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def connect(self) -> None:
        if self._connected:
            return
        if "://" in (address := os.environ.get("RAY_ADDRESS", "")):
            raise Refusal(
                f"RAY_ADDRESS={address} is an address for clients, and this job's driver must run on the cluster. "
                "Use `ray job submit --working-dir . -- python jobs/run_eval.py`, or RAY_ADDRESS=local to run here."
            )
        self.is_local = not has_running_cluster()
        if self.is_local:
            os.environ.update(LOCAL_ENVIRONMENT)
        # Ray's native code writes advice to our stderr, and no logger reaches it.
        os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
        import ray

        self._connected = True
        if ray.is_initialized():  # The caller's own connection, which is theirs to close.
            self.is_local = False
            return
        ray._private.worker.print_to_stdstream = _tell_briefly
        on_terminate = signal.getsignal(signal.SIGTERM)
        home = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="mmsi-home-"))
        self._cleanup.callback(ray.shutdown)
        try:
            with _stderr_hidden(), _stand_in_home(Path(home)) if self.is_local else nullcontext():
                ray.init(**_QUIET, **(_LOCAL if self.is_local else {}))
        except ConnectionError as error:
            raise Refusal(
                f"cannot join the Ray cluster: {error}\nCorrect RAY_ADDRESS, or set RAY_ADDRESS=local to run here."
            ) from error
        finally:
            signal.signal(signal.SIGTERM, on_terminate)  # Ray's handler would exit before finished work is stored.

    def has_gpu(self) -> bool:
        drivers = shutil.which("nvidia-smi") or os.path.exists("/dev/nvidiactl") or os.path.exists("/dev/kfd")
        could_have = self._connected or has_running_cluster() or drivers
        return bool(could_have) and any(node.gpus for node in self.nodes())

    def nodes(self) -> list[Node]:
        resources = [node["Resources"] for node in self._working_nodes()]
        return [Node(each.get("CPU", 0), each.get("GPU", 0), each.get("memory", 0) / 2**30) for each in resources]

    def unseen(self, locations: Sequence[str]) -> dict[str, str]:
        """The locations that some node cannot read, each with that node's name and its reason."""
        nodes = self._working_nodes()
        if self.is_local:
            return {}
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        probe = ray.remote(num_cpus=0)(_unseen_here)
        asked = {
            node["NodeManagerHostname"] + f" ({node['NodeID'][:8]})": probe.options(
                scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            ).remote(locations)
            for node in nodes
        }
        found: dict[str, str] = {}
        for name, answer in asked.items():
            try:
                found |= {where: f"{name}: {why}" for where, why in ray.get(answer, timeout=_PROBE_SECONDS).items()}
            except ray.exceptions.RayTaskError as error:
                raise Refusal(
                    f"node {name} cannot run this job: {str(error).strip().splitlines()[-1]}\n"
                    "Install omni-mmsi on every node, or use `ray job submit --working-dir .`"
                ) from error
            except ray.exceptions.RayError:
                continue  # The node has just left; it will get no work either.
        return found

    def log_folder(self) -> str:
        import ray

        return str(ray._private.worker._global_node.get_logs_dir_path())

    def _working_nodes(self) -> list[dict[str, Any]]:
        self.connect()
        import ray

        return [node for node in ray.nodes() if node["Alive"] and {"CPU", "GPU"} & node["Resources"].keys()]


def _tell_briefly(message: dict[str, Any], ignore_prefix: bool = False) -> None:
    """A lost node or worker is worth a line, but Ray prints pages about it, and to stdout."""
    for text in message["lines"]:
        print(f"Ray: {text.strip().partition(chr(10))[0][:160]}", file=sys.stderr)


def _unseen_here(locations: Sequence[str]) -> dict[str, str]:
    unseen = {}
    for location in locations:
        try:
            if not storage.exists(location):
                unseen[location] = "not found"
        except Exception as error:  # Each store's library has errors of its own.
            return unseen | {location: f"{type(error).__name__}: {error}"}
    return unseen


@contextmanager
def _stderr_hidden() -> Iterator[None]:
    """While it starts, Ray announces the very setting that quiets it. Its errors still arrive as exceptions."""
    sys.stderr.flush()
    with open(os.dup(2), "w") as real, open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(real.fileno(), 2)


@contextmanager
def _stand_in_home(folder: Path) -> Iterator[None]:
    write_quiet_home(folder)
    real = os.environ.get(USER_HOME_VARIABLE) or str(Path.home())
    os.environ.update({USER_HOME_VARIABLE: real, "HOME": str(folder)})
    # Packages installed with `pip install --user` are found through HOME.
    os.environ.setdefault("PYTHONUSERBASE", site.getuserbase())
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    try:
        yield
    finally:
        os.environ["HOME"] = real
