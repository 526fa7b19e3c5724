"""Every use of Ray's private names, each with the reason that no public one serves.

tests/pipeline/test_ray_internals.py fails when a release of Ray moves one.
"""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import ray
from ray._private import ray_constants, worker

_checks: dict[str, Callable[[], None]] = {}


def log_folder() -> str:
    """The public way asks the dashboard, which a local cluster does not run."""
    return str(worker._global_node.get_logs_dir_path())


@contextmanager
def notices_to(show: Callable[[str], None]) -> Iterator[None]:
    """Ray prints pages to stdout about a lost node or worker, whatever `log_to_driver` says."""

    def receive(message: dict[str, Any], ignore_prefix: bool = False) -> None:
        for text in message["lines"]:
            show(text)

    with patch.object(worker, "print_to_stdstream", receive):
        yield


@contextmanager
def on_loopback() -> Iterator[None]:
    """Ray reads its variable for this on import, and the caller may have imported Ray already."""
    with patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False):
        yield


@contextmanager
def checking(context: Any, check: Callable[[], None]) -> Iterator[None]:
    """Ends a dataset once `check` raises. Only its reader could close it, and that is blocked while nothing arrives."""
    from ray.data._internal.execution.execution_callback import ExecutionCallback

    key = uuid.uuid4().hex

    class Checking(ExecutionCallback):  # It travels to the workers with the context, so it holds only the key.
        def on_execution_step(self, executor: object) -> None:
            _check(key)

    context.custom_execution_callback_classes = [*context.custom_execution_callback_classes, Checking]
    _checks[key] = check
    try:
        yield
    finally:
        del _checks[key]


def _check(key: str) -> None:
    if check := _checks.get(key):
        check()


def listen_on_own_address() -> None:
    """Each Serve replica opens a gRPC port on every interface, and has no option to keep it to the node's address."""
    from ray._common.network_utils import build_address
    from ray._common.tls_utils import add_port_to_grpc_server
    from ray.serve._private import replica

    address = build_address(ray.util.get_node_ip_address(), 0)
    replica.add_port_to_grpc_server = lambda server, _: add_port_to_grpc_server(server, address)


@contextmanager
def ending_controller(trainer: Any) -> Iterator[None]:
    """Ray Train's SIGINT handler ends the job with exit code 0, and nothing public ends a training from outside."""
    controllers: list[Any] = []
    try:
        with patch.object(trainer, "_register_sigint_handler", controllers.append):
            yield
    finally:
        for controller in controllers:
            ray.kill(controller)  # And with it the workers, on a cluster that outlives this job.
