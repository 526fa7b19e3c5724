"""The commands as functions. All else is imported when they are called, so that `import mmsi` stays light."""

import json
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from mmsi import packages
from mmsi.errors import Refusal

if TYPE_CHECKING:
    import pyarrow as pa

    from jobs.runner.lifecycle import Outcome

Location = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The options that `mmsi eval` and `mmsi label` share."""

    profile: Location | None
    settings: Mapping[str, Any] | None
    reasoner: str | None
    adapter: Location | Mapping[str, Location] | None
    stages: Sequence[str]
    references: Location | None
    limit: int | None
    max_failures: int | float | str
    retry_failed: bool
    overwrite: bool
    track: Literal["mlflow"] | None


class Run:
    """A run's folder. Its tables and metrics are read when they are asked for."""

    def __init__(self, uri: Location) -> None:
        from mmsi import storage
        from mmsi.run import record

        self.uri = storage.absolute(os.fspath(uri))
        self._record = record.require(self.uri)
        self.status: str = self._record.status
        self.counts: dict[str, int] = self._record.counts
        self.warnings: list[str] = self._record.warnings
        # A run of an earlier release lacks the tables that came later.
        written = {name.partition("/")[0] for name in self._record.all_files}
        self.tables: tuple[str, ...] = tuple(name for name in self._record.tables if name in written or not written)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        from mmsi.run.layout import METRICS

        return dict(json.loads(self._read(METRICS)[0]))

    def table(self, name: str) -> "pa.Table":
        import pyarrow as pa
        import pyarrow.parquet as pq

        if name not in self.tables:
            raise Refusal(f"{self!r} has no table {name!r}. Its tables: {', '.join(self.tables)}.")
        return pa.concat_tables(pq.read_table(pa.BufferReader(part)) for part in self._read(f"{name}/"))

    def _read(self, prefix: str) -> list[bytes]:
        from mmsi import storage
        from mmsi.run import record

        if not (current := record.require(self.uri)).is_published:
            raise Refusal(f"{self!r} has not finished. Repeat the call or command that made it.")
        if not (names := [name for name in current.all_files if name.startswith(prefix)]):
            raise Refusal(f"{self!r} has no {prefix}, since its kind is {current.kind}.")
        with storage.reaching(self.uri):
            return [storage.read(storage.join(self.uri, name)) for name in names]

    def __repr__(self) -> str:
        from mmsi import storage

        return f"Run({storage.redact(self.uri)!r})"


class TooManyFailures(Exception):
    """More failed than `max_failures` allows (the commands' exit 3). All that was done is in `run`."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message, run)
        self.run = run

    def __str__(self) -> str:
        return str(self.args[0])


def open_run(uri: Location) -> Run:
    return Run(uri)


def evaluate(
    corpus: Location | None = None,
    output: Location | None = None,
    *,
    executor: Literal["ray", "local"] = "ray",
    cues: Location = "tools",
    split: str | None = None,
    **options: Unpack[Options],
) -> Run:
    """`mmsi eval`. With no corpus, the bundled demo."""
    packages.require_ours()
    from jobs import keywords

    return _run(keywords.evaluate(executor, options, corpus=corpus, output=output, cues=cues, split=split))


def label(
    videos: Location | Sequence[Location] = (),
    output: Location | None = None,
    *,
    executor: Literal["ray", "local"] = "ray",
    tasks: Sequence[str] = ("sti", "pcr"),
    queries: Sequence[str] = (),
    min_confidence: float | None = None,
    target_precision: float | None = None,
    calibration: Location | None = None,
    allow_untuned: bool = False,
    transcripts: Location | Sequence[Location] | None = None,
    hindsight: bool = False,
    same_people: bool = False,
    **options: Unpack[Options],
) -> Run:
    """`mmsi label`."""
    packages.require_ours()
    from jobs import keywords

    selecting = {"min_confidence": min_confidence, "target_precision": target_precision, "calibration": calibration}
    asking: dict[str, Any] = {"tasks": tasks, "queries": queries, "allow_untuned": allow_untuned}
    asking |= {"transcripts": transcripts, "hindsight": hindsight, "same_people": same_people or None}
    return _run(keywords.label(executor, options, videos=videos, output=output, **selecting, **asking))


def _run(outcome: "Outcome[Any]") -> Run:
    run = Run(outcome.run)
    if outcome.too_many_failures:
        first = run._record.first_failure
        raise TooManyFailures(f"more failed in {run!r} than max_failures allows. The first: {first}", run)
    return run
