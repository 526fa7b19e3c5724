"""The server as a command runs it: the stages on Ray Serve, and the application in this process.

Serve's own proxy would listen on the head node, with options that the whole cluster shares. Here the address is
exactly the one asked for, and an upload is read no faster than it is checked.
"""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import uvicorn

from jobs.runner.console import say
from jobs.serving.api import application
from jobs.serving.service import Service
from mmsi.errors import Refusal

_SECONDS_TO_FINISH = 5  # For requests that are under way when the server is told to stop.


@contextmanager
def bound(host: str, port: int) -> Iterator[socket.socket]:
    """Binds without listening, so that a port in use is refused before any model loads."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, kind, _, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        listener = socket.socket(family, kind)
    except (OSError, UnicodeError) as error:
        raise Refusal(f"--host {host} is no address of this machine ({error}).") from error
    with listener:
        try:
            _bind(listener, address)
        except OSError as error:
            raise Refusal(f"cannot listen on {host}:{port} ({error.strerror}). Change --port or --host.") from error
        yield listener


def serve_until_stopped(service: Service, listener: socket.socket) -> None:
    from operators.execution.ray_serve import deployed, running_replicas  # After `Cluster` has set Ray's variables.

    host, port = listener.getsockname()[:2]
    # Fixed names, so that a restart replaces the stages that a killed server left on a shared cluster.
    sizes = {f"mmsi-{socket.gethostname()}-{port}-{size.spec.name}": size for size in service.sizes}
    say("Loading the models.")
    with deployed(sizes) as stages:
        app = application(service, stages, partial(running_replicas, list(sizes)))
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=_SECONDS_TO_FINISH)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # So that a restart need not wait for the port.
        listener.listen(config.backlog)
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        print(f"Serving on {url} ({url}/docs describes the API). Ctrl-C stops it.", flush=True)
        uvicorn.Server(config).run([listener])


def _bind(listener: socket.socket, address: Any) -> None:
    """SO_REUSEADDR is only the fallback, for TIME_WAIT: with it, two servers that are loading could share a port."""
    try:
        listener.bind(address)
    except OSError:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
