"""Passing batches through an operator, so that a bad sample costs only itself."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from mmsi.errors import Refusal
from mmsi.records import Failure, Result
from operators.execution.activity import Report
from operators.execution.batch import Batch, OperatorSpec, StageTiming, failed, parts_of
from operators.execution.in_process import InProcess
from operators.execution.isolation import Died, Hung, Isolated

_MOST_HANGS = 4  # In one batch. A model's deadline is long, and Ray ends a job that shows no progress.


class Supervisor:
    def __init__(
        self,
        spec: OperatorSpec,
        node: str = "",
        host: Callable[[OperatorSpec], Isolated | InProcess] = Isolated,
        report: Callable[[Report], None] = lambda _: None,
        worker: str = "",
    ) -> None:
        """`worker` tells it from the stage's others in its reports."""
        self.spec, self.report = spec, report
        self._node, self._report_of = node, partial(Report, spec.name, worker, node)
        self._operator = host(spec)
        self._refusal: str | None = None
        self._hangs = 0
        report(self._report_of("loading"))
        try:
            self._operator.start()
        except Refusal as refusal:
            self._refusal = str(refusal)  # It reaches the driver with the first batch.
        report(self._report_of("idle"))

    def __call__(self, batch: Batch) -> Batch:
        self.report(self._report_of("working"))
        done = self._timed(batch)
        seconds = 0.0 if done.refusal else done.timings[-1].seconds
        self.report(self._report_of("idle", batch.samples, seconds))
        return done

    def close(self) -> None:
        self._operator.close()

    def _timed(self, batch: Batch) -> Batch:
        if self._refusal or batch.refusal:
            return Batch((), refusal=batch.refusal or self._refusal)
        self._hangs = 0
        began, loaded = time.monotonic(), self._operator.load_seconds
        try:
            outputs = self._process(batch.work) if batch.work else []
        except Refusal as refusal:
            return Batch((), refusal=str(refusal))
        load_seconds, self._operator.load_seconds = self._operator.load_seconds, 0.0
        seconds = time.monotonic() - began - (load_seconds - loaded)
        return replace(
            batch,
            work=tuple(item for item in outputs if not isinstance(item, Result)),
            results=(*batch.results, *(item for item in outputs if isinstance(item, Result))),
            timings=(
                *batch.timings,
                StageTiming(self.spec.name, self._node, seconds, load_seconds, self._operator.details),
            ),
        )

    def _process(self, batch: Sequence[Any]) -> list[Any]:
        """On a failure, try each item alone, and then each of its clips."""
        pieces = list(batch) if len(batch) > 1 else parts_of(batch[0])
        outcome = self._attempt(batch, last_chance=len(pieces) == 1)
        if not isinstance(outcome, Failure):
            return outcome
        if len(pieces) == 1 or outcome.transient:
            return [result for item in batch for result in failed(item, outcome)]
        return [output for piece in pieces for output in self._process([piece])]

    def _attempt(self, batch: Sequence[Any], *, last_chance: bool) -> list[Any] | Failure:
        if self._hangs >= _MOST_HANGS and self.spec.name != "decode":
            return Failure(self.spec.name, "not tried: the model kept hanging on its batch. Run again.", transient=True)
        try:
            return self._operator(batch)
        except Hung as hang:
            self._hangs += 1
            # Each request to an endpoint has its own timeout, so only waiting out its limits can take this long.
            waited = last_chance and self._operator.details.get("backend") == "openai"
            return Failure(self.spec.name, f"hung: {hang}", transient=waited)
        except Died as death:
            # Something else may have killed the process, so a sample fails only with the second death.
            return self._attempt(batch, last_chance=False) if last_chance else Failure(self.spec.name, str(death))
