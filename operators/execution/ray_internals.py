"""Every use of Ray's private names, each with the reason that no public one serves.

tests/pipeline/test_ray_internals.py fails when a release of Ray moves one.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import ray
from ray._private import ray_constants, worker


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


def end_execution(dataset: Any) -> None:
    """Only the thread that reads a dataset can close it, and that one is blocked while nothing arrives."""
    if executor := dataset._current_executor:
        executor.shutdown(force=True)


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
