"""One writer a run. The holder keeps changing a small file; whoever finds it still may take over."""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from mmsi import storage
from mmsi.errors import Refusal, Stopped
from mmsi.run import layout

RENEW_SECONDS = 5.0
_SILENT_RENEWALS = 4


class Lease:
    def __init__(self, run: str) -> None:
        self._run = run
        self.location = storage.join(run, layout.JOURNAL, "lease.json")
        self._holder = {"token": uuid.uuid4().hex, "host": socket.gethostname(), "pid": os.getpid()}
        self._renewals = 0

    @contextmanager
    def held(self, on_wait: Callable[[str], None] = lambda _: None) -> Iterator["Lease"]:
        self._acquire(on_wait)
        stop = threading.Event()
        renewer = threading.Thread(target=self._renew_until, args=(stop,), daemon=True)
        renewer.start()
        try:
            yield self
        finally:
            stop.set()
            renewer.join()
            with suppress(Exception):  # A lease that is left behind only costs the next job a short wait.
                self._release()

    def _acquire(self, on_wait: Callable[[str], None]) -> None:
        """Watching for change, where a timestamp would need the two machines' clocks to agree."""
        seen = self._read()
        if seen and not _has_ended_here(seen):
            who = f"process {seen.get('pid')} on {seen.get('host')}"
            on_wait(f"The output was last written by {who}. Checking that it has stopped.")
            for _ in range(_SILENT_RENEWALS * 5):
                time.sleep(RENEW_SECONDS / 5)
                now = self._read()
                if now is None:
                    break
                if now != seen:
                    raise Refusal(
                        f"another job ({who}) is writing to {storage.redact(self._run)}. "
                        "Wait for it, or choose another --output."
                    )
        with storage.reaching(self._run, "write to"):
            self._write()

    def check(self) -> None:
        """Call before every write: two jobs that start together both believe at first that they hold the lease."""
        if (self._read() or {}).get("token") != self._holder["token"]:
            raise Stopped(f"another job has taken over {storage.redact(self._run)}, so this one stops")

    def _renew_until(self, stop: threading.Event) -> None:
        while not stop.wait(RENEW_SECONDS):
            with suppress(Exception):  # The job's next write meets the same trouble, and reports it.
                self.check()
                self._write()

    def _release(self) -> None:
        self.check()
        storage.remove(self.location)
        if storage.is_local(self._run):  # A job that was refused leaves no empty folders.
            os.rmdir(os.path.dirname(self.location))
            os.rmdir(self._run)

    def _write(self) -> None:
        self._renewals += 1
        storage.write(self.location, json.dumps(self._holder | {"renewals": self._renewals}).encode())

    def _read(self) -> dict[str, Any] | None:
        try:
            return dict(json.loads(storage.read(self.location)))
        except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
            return None


def _has_ended_here(holder: dict[str, Any]) -> bool:
    if holder.get("host") != socket.gethostname() or not isinstance(holder.get("pid"), int) or holder["pid"] <= 0:
        return False
    try:
        os.kill(holder["pid"], 0)  # Signal 0 only asks whether it exists.
    except ProcessLookupError:
        return True
    except PermissionError:
        return False
    return False
