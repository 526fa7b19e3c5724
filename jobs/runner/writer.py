"""The one job that may write to an output: it keeps the journal stored and the record true."""

import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

from pydantic import TypeAdapter

from jobs.runner.console import say
from mmsi.run import fingerprint
from mmsi.run.journal import ENTRY, Entry, Log
from mmsi.run.lease import Lease
from mmsi.run.record import Fingerprints, R, Record, Status, now
from mmsi.stages.pools import Plan
from operators.execution.batch import StageTiming

T = TypeVar("T")

_FIRST_WAIT_SECONDS = 2.0
_LONGEST_WAIT_SECONDS = 30.0


class RunWriter(Generic[R]):
    """Leaving its block in any way stores what is finished, and says in the record how the job ended."""

    def __init__(self, run: str, lease: Lease, record: R, fingerprints: Fingerprints, began: float | None) -> None:
        """Without `began`, this job's time is not added to the record's."""
        self.run, self.lease, self.record = run, lease, record
        self._fingerprints, self._began, self._seconds_before = fingerprints, began, record.seconds
        self._logs: list[Log[Any]] = []
        self._stop = threading.Event()
        self._flusher = threading.Thread(target=self._flush_until_stopped, daemon=True)
        self._error: Exception | None = None

    def __enter__(self) -> Self:
        self.save("running")
        self._flusher.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._stop.set()
        self._flusher.join()
        if kind is not None:
            with suppress(Exception):  # The first error is the one to show.
                self.flush()
                self.save("interrupted" if issubclass(kind, KeyboardInterrupt) else "error")

    def begin_work(self, plan: Plan | None = None) -> None:
        """Call before making results, which from here on are this version's."""
        if changes := fingerprint.upgrades(self.record.fingerprints, self._fingerprints):
            warning = f"This output holds two versions' work, and the earlier results stay: {'; '.join(changes)}."
            self.record.set_warnings("versions", [*self.record.warnings_of("versions"), warning])
            say(f"Warning: {warning}")
        self.record.set_fingerprints(self._fingerprints)
        if plan:
            self._run_record.decode_tasks = plan.decode.actors
            for sizes in map(asdict, plan.pools):
                self._run_record.stages.setdefault(sizes.pop("stage"), {}).update(sizes)
        self.save("running")

    def add(self, entry: Entry) -> None:
        if self._error:
            raise self._error
        self._journal.add(entry)

    def log(self, prefix: str, kind: TypeAdapter[T]) -> Log[T]:
        """A journal of other work than the samples, stored as often as theirs."""
        self._logs.append(log := Log(kind, self.run, f"{prefix}{self._run_record.run_id}", self.lease.check))
        return log

    def flush(self) -> None:
        for log in tuple(self._logs):
            log.flush()

    def note(self, timings: Iterable[StageTiming]) -> None:
        if self._error:
            raise self._error
        for timing in timings:
            stage = self._run_record.stages.setdefault(timing.stage, {})
            for name in ("seconds", "load_seconds"):
                stage[name] = round(stage.get(name, 0) + getattr(timing, name), 3)
            stage["loads"] = stage.get("loads", 0) + (timing.load_seconds > 0)
            batches = stage.setdefault("batches_by_node", {})
            batches[timing.node] = batches.get(timing.node, 0) + 1
            stage.update(timing.details)

    def save(self, status: Status) -> None:
        self.record.status, self.record.updated = status, now()
        if self._began is not None:
            self.record.seconds = round(self._seconds_before + time.monotonic() - self._began, 3)
        self.lease.check()
        self.record.write(self.run)

    @cached_property
    def _journal(self) -> Log[Entry]:
        return self.log("", ENTRY)

    @property
    def _run_record(self) -> Record:
        assert isinstance(self.record, Record), "a training has no journal and no stages"
        return self.record

    def _flush_until_stopped(self) -> None:
        """Often at first, so that a short run loses little, then seldom, so that a long one makes few files."""
        wait = _FIRST_WAIT_SECONDS
        while not self._stop.wait(wait):
            wait = min(_LONGEST_WAIT_SECONDS, 1.1 * wait)
            try:
                self.flush()
            except Exception as error:
                self._error = error
