"""Joining a Ray cluster or starting a local one, and asking its nodes what they can see."""

import logging
import os
import secrets
import signal
import site
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mmsi import packages, storage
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
_CONNECT_SECONDS = 5
_TOKEN = secrets.token_hex(32)  # One for the process: Ray reads it only once.


def write_quiet_home(folder: Path) -> None:
    """Ray asks cloud metadata addresses where it runs, unless HOME holds this file."""
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")


class Cluster:
    """Connects on first use, and leaves the process as it found it."""

    def __init__(self) -> None:
        self._cleanup = ExitStack()
        self._connected = False
        self.is_local = False

    def close(self) -> None:
        self._cleanup.close()
        self._connected = False

    def is_running(self) -> bool:
        """The test that `ray.init` makes, without the import that would fix its network settings too early."""
        if _is_initialised():
            return True
        if address := os.environ.get("RAY_ADDRESS"):
            return address != "local"
        return _answers(_address_file())

    def connect(self) -> None:
        if not (self._connected or _is_initialised()):  # The caller's own connection is theirs to close.
            self._start()
        self._connected = True

    def _start(self) -> None:
        if "://" in (address := os.environ.get("RAY_ADDRESS", "")):
            raise Refusal(
                f"RAY_ADDRESS={address} is an address for clients, and this job's driver must run on the cluster. "
                "Use `ray job submit --working-dir . -- python jobs/run_eval.py`, or RAY_ADDRESS=local to run here."
            )
        if not is_installed():
            raise Refusal("Ray is not installed. Install it (pip install 'ray[data,train]'), or use --executor local.")
        self.is_local, until_closed = not self.is_running(), self._cleanup.enter_context
        # Ray's native code writes advice to our stderr, and no logger reaches it.
        until_closed(environment({"RAY_BACKEND_LOG_LEVEL": os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")}))
        until_closed(environment(_local_environment() if self.is_local else {}))
        import ray

        from operators.execution import ray_internals

        until_closed(ray_internals.notices_to(_tell_briefly))
        home = Path(until_closed(tempfile.TemporaryDirectory(prefix="mmsi-home-")))
        if self.is_local:
            until_closed(ray_internals.on_loopback())
            write_quiet_home(home)
        self._cleanup.callback(logging.getLogger("ray").setLevel, logging.getLogger("ray").level)
        self._cleanup.callback(setattr, sys, "excepthook", sys.excepthook)
        self._cleanup.callback(ray.shutdown)
        try:
            with (
                _stderr_hidden(),
                _own_signal_handler(),
                environment({"HOME": str(home)} if self.is_local else {}),
                # Ray puts the working directory first on its workers' path.
                chdir(home if packages.clash_in(os.getcwd()) else "."),
            ):
                ray.init(**_QUIET, **(_LOCAL if self.is_local else {}))
        except ConnectionError as error:
            named_by = "RAY_ADDRESS" if address else f"{_address_file()}, which `ray start` wrote,"
            raise Refusal(
                f"cannot join the Ray cluster that {named_by} names: {error}\n"
                "Set RAY_ADDRESS to the cluster's address, or to `local` to run here."
            ) from error

    def nodes(self) -> list[Node]:
        return list(map(_size_of, self._working_nodes()))

    def kinds(self) -> list[tuple[str, str, Node]]:
        """The name, id and size of one node for each count of CPUs, count and model of GPUs, and memory."""
        found: dict[object, tuple[str, str, Node]] = {}
        for node in self._working_nodes():
            size, models = _size_of(node), [name for name in node["Resources"] if name.startswith("accelerator_type")]
            # Ray lists the memory that was free at a node's start, so like nodes differ a little.
            kind = size.cpus, size.gpus, *models, round(size.memory_gib).bit_length()
            found.setdefault(kind, (_name_of(node), node["NodeID"], size))
        return list(found.values())

    def unseen(self, locations: Sequence[str]) -> dict[str, str]:
        """The locations that some node cannot read, each with that node's name and its reason."""
        nodes = self._working_nodes()
        if self.is_local:
            return {}
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        probe = ray.remote(num_cpus=0)(_unseen_here)
        asked = {
            _name_of(node): probe.options(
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

    def _working_nodes(self) -> list[dict[str, Any]]:
        self.connect()
        import ray

        return [node for node in ray.nodes() if node["Alive"] and {"CPU", "GPU"} & node["Resources"].keys()]


def is_installed() -> bool:
    return bool(sys.modules.get("ray") or find_spec("ray"))


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None) if value is None else os.environ.update({name: value})


def _size_of(node: Mapping[str, Any]) -> Node:
    own = node["Resources"]
    return Node(own.get("CPU", 0), own.get("GPU", 0), own.get("memory", 0) / 2**30)


def _name_of(node: Mapping[str, Any]) -> str:
    return f"{node['NodeManagerHostname']} ({node['NodeID'][:8]})"


def _address_file() -> Path:
    folder = os.environ.get("RAY_TMPDIR") or (sys.platform == "linux" and os.environ.get("TMPDIR")) or "/tmp"
    return Path(folder, "ray", "ray_current_cluster")


def _answers(address_file: Path) -> bool:
    """The file outlives a head that was killed, or whose machine restarted."""
    try:
        host, _, port = address_file.read_text().strip().rpartition(":")
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except (OSError, ValueError, OverflowError):
        return False
    return True


def _is_initialised() -> bool:
    ray = sys.modules.get("ray")
    return bool(ray and ray.is_initialized())


def _local_environment() -> dict[str, str]:
    # Packages installed with `pip install --user` are found through HOME, which the cluster does not get.
    defaults = {USER_HOME_VARIABLE: str(Path.home()), "PYTHONUSERBASE": site.getuserbase(), "RAY_AUTH_TOKEN": _TOKEN}
    defaults["RAY_worker_niceness"] = "0"  # At Ray's 15, anything else on a busy machine starves the workers.
    return LOCAL_ENVIRONMENT | {name: os.environ.get(name) or value for name, value in defaults.items()}


def _tell_briefly(notice: str) -> None:
    print(f"Ray: {notice.strip().partition(chr(10))[0][:160]}", file=sys.stderr)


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
def _own_signal_handler() -> Iterator[None]:
    """Ray's handler of SIGTERM would exit before finished work is stored."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
