"""Rejection sampling of a teacher's replies. The gold answers, attempts and request budget stay in the driver."""

import json
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from mmsi import storage
from mmsi.run import layout, record
from mmsi.run.fingerprint import digest
from mmsi.run.journal import Inputs
from mmsi.traces import form
from mmsi.traces.documents import Documents
from mmsi.traces.trace import Attempt, Trace


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Literal["kept", "wrong", "malformed"]
    reason: str | None = None
    answer: str | None = None  # A participant.
    reply: str | None = None  # Normalised.


def verdict(trace: Trace, gold: str | None, depth: str, *, nobody: bool = False) -> Verdict:
    """`nobody` is the gold answer of a sample with `means`."""
    names = {player.player: player.participant for player in trace.players}
    try:
        reply = form.checked(trace.reply, list(names), depth)
    except form.Malformed as error:
        return Verdict("malformed", str(error))
    answer = names.get(reply.answer)
    return Verdict("kept" if answer == gold and (gold is not None or nobody) else "wrong", None, answer, str(reply))


@dataclass(frozen=True, slots=True)
class _Stored:
    inputs: Inputs
    attempt: Attempt


class Attempts:
    """Every reply received. Verdicts are not stored, so that a corrected label costs no request."""

    def __init__(self, run: str, run_id: str) -> None:
        self._run, self._run_id = run, run_id
        remedy = "Delete it and run the job again: only that attempt is lost."
        self._files = Documents(storage.join(run, layout.ATTEMPTS, run_id), _Stored, remedy)
        self.inputs: dict[str, Inputs] = {}
        self.by_sample: defaultdict[str, list[Attempt]] = defaultdict(list)
        for stored in sorted(self._files, key=lambda stored: stored.attempt.number):
            self._index(stored)
        self.requests = max(self._stored_requests(), sum(map(len, self.by_sample.values())))

    def of(self, sample_id: str) -> list[Attempt]:
        return self.by_sample.get(sample_id, [])

    def add(self, attempt: Attempt, inputs: Inputs) -> None:
        stored = _Stored(inputs, attempt)
        self._files.write(f"{digest(attempt.trace.sample_id)}-{attempt.number}", stored)
        self._index(stored)

    def store_requests(self) -> None:
        record.write_json(self._run, layout.REQUESTS, {self._run_id: self.requests})

    def _stored_requests(self) -> int:
        try:
            return int(json.loads(storage.read(storage.join(self._run, layout.REQUESTS)))[self._run_id])
        except (FileNotFoundError, KeyError, ValueError, TypeError):
            return 0

    def _index(self, stored: _Stored) -> None:
        self.inputs[stored.attempt.trace.sample_id] = stored.inputs
        self.by_sample[stored.attempt.trace.sample_id].append(stored.attempt)


@dataclass(frozen=True, slots=True)
class JudgeOptions:
    depth: str
    tries: int
    max_requests: int | None = None


@dataclass(frozen=True, slots=True)
class GoldLabel:
    answer: str | None
    inputs: Inputs
    nobody: bool = False


class Judge:
    """Thread-safe. Teachers call `next_try`, `reserve_request`, `submit` and `release`, and never see gold answers."""

    def __init__(
        self, attempts: Attempts, gold: Mapping[str, GoldLabel], options: JudgeOptions, before_write: Callable[[], None]
    ):
        self.attempts, self.options = attempts, options
        self._gold, self._before_write = gold, before_write
        self._changed = threading.Condition()
        self._in_progress: set[str] = set()
        self._closed = False
        self._error: Exception | None = None

    def budget_spent(self) -> bool:
        return self.options.max_requests is not None and self.attempts.requests >= self.options.max_requests

    def kept(self, sample_id: str) -> tuple[Attempt, Verdict] | None:
        gold, depth, attempts = self._gold[sample_id], self.options.depth, self.attempts.of(sample_id)
        judged = ((each, verdict(each.trace, gold.answer, depth, nobody=gold.nobody)) for each in attempts)
        return next((pair for pair in judged if pair[1].outcome == "kept"), None)

    def faults(self, sample_id: str) -> list[str | None]:
        """What was wrong with the form of each of a sample's replies."""
        return [verdict(each.trace, None, self.options.depth).reason for each in self.attempts.of(sample_id)]

    def is_finished(self, sample_id: str) -> bool:
        return len(self.attempts.of(sample_id)) >= self.options.tries or self.kept(sample_id) is not None

    def next_try(self, sample_id: str) -> int | None:
        """The number of the sample's next attempt, or None if it needs no more."""
        if self.is_finished(sample_id):
            return None
        self._in_progress.add(sample_id)
        made = self.attempts.of(sample_id)
        return made[-1].number + 1 if made else 1

    def reserve_request(self) -> bool:
        """Whether one more request may be sent. With a budget, the count is stored first to survive a crash."""
        with self._changed:
            if self._closed or self.budget_spent():
                return False
            self.attempts.requests += 1
            if self.options.max_requests is not None:
                self._store(self.attempts.store_requests)
            return not self._closed

    def submit(self, attempt: Attempt) -> None:
        self._store(lambda: self.attempts.add(attempt, self._gold[attempt.trace.sample_id].inputs))

    def release(self, sample_ids: Iterable[str]) -> None:
        with self._changed:
            self._in_progress.difference_update(sample_ids)
            self._changed.notify_all()

    def check(self) -> None:
        """Raises the error, if any, that kept something from being stored."""
        if self._error:
            raise self._error

    def close(self, seconds: float) -> Attempts:
        """Grant no more requests, wait for those in flight, and store the count."""
        with self._changed:
            self._closed = True
            self._changed.wait_for(lambda: not self._in_progress, seconds)
        self._store(self.attempts.store_requests)
        self.check()
        return self.attempts

    def _store(self, write: Callable[[], None]) -> None:
        """Keeps a storage error for `check`. If raised here, it would be recorded as the sample's failure."""
        try:
            self._before_write()
            write()
        except Exception as error:
            self._error, self._closed = error, True
