"""The one job that may write to a run: it keeps the journal stored and `run.json` true."""

import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import TypeAdapter

from jobs.runner.run_record import now
from mmsi.run import record
from mmsi.run.journal import Entry, Journal, Log
from mmsi.run.lease import Lease
from operators.execution.batch import StageTiming

T = TypeVar("T")

_FIRST_WAIT_SECONDS = 2.0
_LONGEST_WAIT_SECONDS = 30.0


class RunWriter:
    """Leaving its block in any way stores what is finished, and says in `run.json` how the job ended."""

    def __init__(self, run: str, held: Lease, content: record.Record, began: float) -> None:
        self.run = run
        self.lease = held
        self.record = content
        self._journal = Journal(run, content["run_id"], held.check)
        self._logs: list[Log[Any]] = [self._journal]
        self._began = began
        self._seconds_before = content["seconds"]
        self._stop = threading.Event()
        self._keeper = threading.Thread(target=self._keep, daemon=True)
        self._error: Exception | None = None

    def __enter__(self) -> "RunWriter":
        self.save("running")
        self._keeper.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._stop.set()
        self._keeper.join()
        if kind is not None:
            with suppress(Exception):  # The first error is the one to show.
                self.flush()
                self.save("interrupted" if issubclass(kind, KeyboardInterrupt) else "error")

    def add(self, entry: Entry) -> None:
        if self._error:
            raise self._error
        self._journal.add(entry)

    def log(self, name: str, kind: TypeAdapter[T]) -> Log[T]:
        """A journal of work that comes before the samples, stored as often as theirs."""
        self._logs.append(log := Log(kind, self.run, f"{name}-{self.record['run_id']}", self.lease.check))
        return log

    def flush(self) -> None:
        for log in tuple(self._logs):
            log.flush()

    def note(self, timings: Iterable[StageTiming]) -> None:
        if self._error:
            raise self._error
        for timing in timings:
            stage = self.record["stages"].setdefault(timing.stage, {})
            for name in ("seconds", "load_seconds"):
                stage[name] = round(stage.get(name, 0) + getattr(timing, name), 3)
            batches = stage.setdefault("batches_by_node", {})
            batches[timing.node] = batches.get(timing.node, 0) + 1
            stage.update(timing.details)

    def save(self, status: str) -> None:
        seconds = round(self._seconds_before + time.monotonic() - self._began, 3)
        self.record |= {"status": status, "updated": now(), "seconds": seconds}
        self.lease.check()
        record.write_json(self.run, record.RECORD, self.record)

    def _keep(self) -> None:
        """Often at first, so that a short run loses little, then seldom, so that a long one makes few files."""
        wait = _FIRST_WAIT_SECONDS
        while not self._stop.wait(wait):
            wait = min(_LONGEST_WAIT_SECONDS, 1.1 * wait)
            try:
                self.flush()
            except Exception as error:
                self._error = error
