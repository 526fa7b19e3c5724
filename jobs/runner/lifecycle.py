"""What every command does with its output: open it, resume or refuse, work, publish and close."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, NoReturn

from jobs.runner import tracking
from jobs.runner.console import say
from jobs.runner.options import Request
from jobs.runner.writer import RunWriter
from mmsi import storage
from mmsi.errors import Refusal
from mmsi.run import fingerprint, layout
from mmsi.run.lease import Lease
from mmsi.run.record import Fingerprints, R, Status


class Differs(Refusal):
    """The output holds other work, which --overwrite would discard."""


class Job(ABC, Generic[R]):
    """One command's own part. Building it checks the request, and writes nothing."""

    NOUN = "run"
    IS_TIMED = True

    request: Request
    output: str
    fingerprints: Fingerprints

    @abstractmethod
    def stored(self) -> R | None:
        """The record in the output. Refuses an output in which this job would replace a file that is not ours."""

    @abstractmethod
    def continues(self, stored: R) -> bool:
        """Whether it holds work to go on from. Refuses what is another command's."""

    def differences(self, stored: R) -> list[str]:
        return fingerprint.differences(stored.fingerprints, self.fingerprints)

    def is_finished(self, stored: R) -> bool:
        """Whether running again could change nothing."""
        return False

    @abstractmethod
    def new_record(self) -> R: ...

    @abstractmethod
    def open(self, writer: RunWriter[R], resumed: R | None) -> None:
        """Load what is stored, and plan the rest. The last chance to refuse with the output unchanged."""

    @abstractmethod
    def discard(self, stored: R | None) -> None:
        """Remove all that the earlier job wrote."""

    @abstractmethod
    def run(self, writer: RunWriter[R]) -> Status:
        """Do what is left, and publish."""

    def too_many_failures(self, record: R) -> bool:
        return record.counts["failed"] > self.request.max_failures.allowed(record.counts["samples"])

    def close(self) -> None:
        return

    def refuse(self, problem: str, details: Sequence[str] = ()) -> NoReturn:
        remedy = f"Choose another --output, or pass --overwrite to discard that {self.NOUN}."
        raise Differs(("\n  " if details else " ").join([f"{self.output} {problem}", *details, remedy]))

    def refuse_if_changed(self, changes: Sequence[str]) -> None:
        if changes:
            self.refuse(f"holds a {self.NOUN} that differs from this one:", changes)


@dataclass(frozen=True)
class Outcome(Generic[R]):
    run: str
    record: R
    too_many_failures: bool
    allowed_failures: int

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return dict(json.loads(storage.read(storage.join(self.run, layout.METRICS))))


def run(job: Job[R], began: float | None = None) -> Outcome[R]:
    """`began` is when the command started, by `time.monotonic`."""
    ended = _run(job, began or time.monotonic())
    if job.request.track:  # Also a run that was complete, so that repeating the command makes up for an outage.
        tracking.log(ended.run, ended.record)
    return ended


def _run(job: Job[R], began: float) -> Outcome[R]:
    with closing(job):
        if job.request.track:
            tracking.require(job.request.track)
        if (resumed := continued(job)) and job.is_finished(resumed):
            say(f"This {job.NOUN} is complete, and nothing has changed.")
            return outcome(job, resumed)
        with Lease(job.output).held(say) as lease:
            resumed = continued(job)  # Again, since another job may have written until now.
            writer = RunWriter(
                job.output, lease, _record(job, resumed), job.fingerprints, began if job.IS_TIMED else None
            )
            job.open(writer, resumed)
            if not resumed:
                lease.check()
                job.discard(job.stored())
            with writer:
                writer.save(job.run(writer))
        return outcome(job, writer.record)


def continued(job: Job[R]) -> R | None:
    """The record of what this job continues. None if it starts afresh."""
    stored = job.stored()
    if stored is None or job.request.overwrite or not job.continues(stored):
        return None
    job.refuse_if_changed(job.differences(stored))
    return stored


def outcome(job: Job[R], record: R) -> Outcome[R]:
    too_many = record.status == "stopped" or job.too_many_failures(record)
    return Outcome(job.output, record, too_many, job.request.max_failures.allowed(record.counts["samples"]))


def _record(job: Job[R], resumed: R | None) -> R:
    record = job.new_record()
    record.set_fingerprints(job.fingerprints)
    if resumed:
        for name in record.KEPT_ON_RESUME:
            setattr(record, name, getattr(resumed, name))
        record.set_fingerprints(resumed.fingerprints)  # True of its results until this job adds one.
        record.set_warnings("versions", resumed.warnings_of("versions"))
    return record
