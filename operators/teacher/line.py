"""The line between teachers and the driver's judge.

Ray Data carries nothing upstream. Without this line every try would be a pipeline of its own, with its own start-up,
decoding and model loads.
"""

import secrets
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge
from typing import Any

from mmsi.traces.judge import Judge
from mmsi.traces.trace import Attempt

_CONNECT_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    port: int
    key: bytes = field(repr=False)  # Nothing is unpickled until both ends have proved that they hold it.


class Switchboard(socketserver.ThreadingTCPServer):
    """The driver's end. It listens while its block lasts."""

    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, judge: Judge, host: str) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, 0), socketserver.BaseRequestHandler)
        self.address = Address(host, self.server_address[1], secrets.token_bytes(32))
        self.error: Exception | None = None  # The judge could not store something, so the job must end.
        self._judge = judge
        self._callers = 0
        self._changed = threading.Condition()

    def __enter__(self) -> "Switchboard":
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._judge.close()
        self.shutdown()
        self.server_close()

    def drain(self, seconds: float) -> None:
        """Stop new requests, and wait for the replies that are paid for already."""
        self._judge.close()
        with self._changed:
            self._changed.wait_for(lambda: not self._callers, seconds)

    def finish_request(self, request: Any, client_address: Any) -> None:
        with Connection(request.dup().detach()) as caller, suppress(AuthenticationError, EOFError, OSError):
            deliver_challenge(caller, self.address.key)
            answer_challenge(caller, self.address.key)
            self._count(1)
            try:
                while self.error is None:
                    caller.send(self._answer(*caller.recv()))
            finally:
                self._count(-1)

    def _answer(self, method: str, arguments: tuple[Any, ...]) -> Any:
        try:
            return getattr(self._judge, method)(*arguments)
        except Exception as error:
            self.error = error
            return None

    def _count(self, change: int) -> None:
        with self._changed:
            self._callers += change
            self._changed.notify_all()


class Line:
    """A teacher's end, with the judge's methods. Threads may share it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._turn = threading.Lock()

    def next_try(self, sample_id: str) -> int | None:
        return self._call("next_try", sample_id)

    def spend(self) -> bool:
        return bool(self._call("spend"))

    def submit(self, attempt: Attempt) -> None:
        self._call("submit", attempt)

    def _call(self, method: str, *arguments: object) -> Any:
        with self._turn:
            self._connection.send((method, arguments))
            try:
                return self._connection.recv()
            except EOFError:
                raise ConnectionError("the job's driver has gone") from None


@contextmanager
def dial(address: Address) -> Iterator[Line]:
    plug = socket.create_connection((address.host, address.port), _CONNECT_SECONDS)
    plug.settimeout(None)
    with Connection(plug.detach()) as connection:
        answer_challenge(connection, address.key)
        deliver_challenge(connection, address.key)
        yield Line(connection)
