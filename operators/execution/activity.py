"""What each stage's workers are doing, and how far they have come. Only the standard library: it has its own actor."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

State = Literal["loading", "idle", "working"]
WORKING = "running "  # How a status begins once any stage works.
WAITING = "waiting for "


@dataclass(frozen=True, slots=True)
class Report:
    """From a worker, whenever its state changes."""

    stage: str
    worker: str
    node: str
    state: State
    samples: int = 0  # Those of the batch that it has just finished.
    seconds: float = 0.0


@dataclass(frozen=True, slots=True)
class StageActivity:
    name: str
    loading: int = 0  # Workers.
    idle: int = 0
    working: int = 0
    samples: int = 0
    queued: int = 0  # Samples that have left the stage before, and not yet this one.
    seconds: float = 0.0
    # Without each worker's first batch, in which it compiles kernels and records graphs.
    warm_batches: int = 0
    warm_samples: int = 0
    warm_seconds: float = 0.0

    @property
    def workers(self) -> int:
        return self.loading + self.idle + self.working

    @property
    def batch_seconds(self) -> float:
        return self.warm_seconds / max(1, self.warm_batches)


class Activity:
    def __init__(self) -> None:
        self._workers: dict[tuple[str, str], Report] = {}
        self._warm: set[tuple[str, str]] = set()
        self._stages: dict[str, StageActivity] = {}
        self._total = 0

    def begin(self, stages: Sequence[str], total: int, kept: Collection[str]) -> None:
        """A new stream, of `total` samples. The workers of the `kept` stages are still there."""
        if self._stages:  # The first stream's workers may report before this call arrives.
            self._workers = {key: report for key, report in self._workers.items() if report.stage in kept}
        self._warm &= self._workers.keys()
        self._stages, self._total = {name: StageActivity(name) for name in stages}, total

    def note(self, report: Report) -> None:
        key = report.stage, report.worker
        self._workers[key] = report
        if report.samples and (was := self._stages.get(report.stage)):
            warm = key in self._warm
            self._warm.add(key)
            self._stages[report.stage] = replace(
                was,
                samples=was.samples + report.samples,
                seconds=was.seconds + report.seconds,
                warm_batches=was.warm_batches + warm,
                warm_samples=was.warm_samples + warm * report.samples,
                warm_seconds=was.warm_seconds + warm * report.seconds,
            )

    def stages(self, lost_nodes: Collection[str] = ()) -> list[StageActivity]:
        found, before = [], self._total
        workers = [each for each in list(self._workers.values()) if each.node not in lost_nodes]
        for name, stage in list(self._stages.items()):
            states = [each.state for each in workers if each.stage == name]
            counts: Mapping[str, int] = {state: states.count(state) for state in ("loading", "idle", "working")}
            found.append(replace(stage, queued=max(0, before - stage.samples), **counts))  # type: ignore[arg-type]
            before = stage.samples
        return found


def in_words(stages: Sequence[StageActivity]) -> str:
    loading = ", ".join(each.name for each in stages if each.loading)
    working = ", ".join(
        f"{each.name} ({each.queued:,})" if each.queued else each.name for each in stages if each.working
    )
    return "; ".join(filter(None, (working and f"{WORKING}{working}", loading and f"loading {loading}")))
