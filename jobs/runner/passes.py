"""A pass: sending work through a pipeline until each piece has a result or a failure."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

from jobs.runner.console import Progress, say
from jobs.runner.workload import Workload
from jobs.runner.writer import RunWriter
from mmsi import storage
from mmsi.chunking import planning
from mmsi.errors import ModelError
from mmsi.records import Clip, Failure, Result
from mmsi.run.failure_budget import FEWEST_CAUSES, FailureBudget
from mmsi.run.journal import Entry
from operators.execution.batch import Batch
from operators.execution.executor import Executor
from operators.execution.pipeline import Pipeline


class Pass(ABC):
    TITLE: str
    UNIT: str
    POOL_CHANGES = 0  # How often it may size its pools anew. Each time loads every model again.

    def __init__(self, writer: RunWriter[Any], executor: Executor, pipeline: Pipeline) -> None:
        self.writer, self.executor, self.pipeline = writer, executor, pipeline
        self.progress = Progress(self.TITLE, self.count_pending(), self.UNIT, executor.status)
        self._changes_left, self._told = self.POOL_CHANGES, set[str]()

    @abstractmethod
    def count_pending(self) -> int: ...

    @abstractmethod
    def batches(self, singly: bool) -> Iterable[Batch]: ...

    @abstractmethod
    def take(self, batch: Batch) -> bool:
        """Store a finished batch. False stops the pass."""

    @abstractmethod
    def give_up(self, reason: str) -> None:
        """Fail all that is still pending."""

    def run(self) -> bool:
        """False if it stopped early."""
        if not self.count_pending():
            return True
        if self.pipeline.plan.pools:
            say(f"Pools: {self.pipeline.plan}.")
        self.writer.begin_work(self.pipeline.plan)
        with self.progress:
            # A batch that keeps killing its worker is dropped whole, so what is missing goes again, one by one.
            for singly in (False, True):
                if not (pending := self.count_pending()):
                    return True
                if singly:
                    say(f"{pending:,} {self.UNIT}s were lost with their worker. Trying each alone.")
                if not self._stream(singly):
                    return False
            reason = f"its worker was lost each time that it was tried. {self.executor.last_error}"
            self.give_up(storage.redact(reason.strip()))
        return True

    def _stream(self, singly: bool) -> bool:
        """Starts again with other pools if the stages' times show that this is clearly quicker."""
        plan, progress = None, self.progress
        stream = self.executor.stream(self.pipeline, self.batches(singly), samples=self.count_pending(), singly=singly)
        with closing(stream):
            for batch in stream:
                if not self.take(self.checked(batch)):
                    return False
                may_change = self._changes_left and not singly and progress.done < progress.total
                if may_change and (plan := self.executor.better_plan(self.pipeline, progress.total - progress.done)):
                    break
        if plan is None:
            return True
        say(f"Pools, sized anew from the stages' times: {plan}.")
        self.pipeline, self._changes_left = replace(self.pipeline, plan=plan), self._changes_left - 1
        self.executor.keep(())
        self.writer.begin_work(plan)
        return self._stream(singly)

    def checked(self, batch: Batch) -> Batch:
        if batch.refusal:
            raise ModelError(batch.refusal)
        self.writer.note(batch.timings)
        for warning in {each for timing in batch.timings for each in timing.details.get("warnings", ())} - self._told:
            self._told.add(warning)
            say(f"Warning: {warning}")
        return batch


class SamplePass(Pass):
    TITLE, UNIT = "Answering", "sample"
    POOL_CHANGES = 2

    def __init__(
        self, workload: Workload, writer: RunWriter[Any], executor: Executor, pipeline: Pipeline, budget: FailureBudget
    ) -> None:
        self.workload, self._budget = workload, budget
        super().__init__(writer, executor, pipeline)
        self.store: Callable[[Entry], None] = writer.add
        self._total, self._failed_before = workload.index.count(), workload.index.count_failed()
        self._causes: set[str] = set()

    def count_pending(self) -> int:
        return self.workload.index.count_pending()

    def batches(self, singly: bool) -> Iterator[Batch]:
        work = planning.chunks(self.workload.pending(), self.workload.participants, alone=singly)
        return map(Batch, planning.batches(work, 1 if singly else self.clips_a_batch()))

    def clips_a_batch(self) -> int:
        """Enough to fill a model's batch. The turn-taking rules have none, and theirs would be too much media."""
        pools = self.pipeline.plan.pools
        by_rules = self.pipeline.settings.reasoning.backend == "turn-taking"
        return pools[0].batch_size if by_rules else max(pools[0].batch_size, pools[-1].batch_size)

    def take(self, batch: Batch) -> bool:
        self.record(batch.results)
        for result in batch.results:
            # A failure that is tried again is no news, and must not keep the others from their turn.
            if result.failure and len(self._causes) < FEWEST_CAUSES and result.sample_id not in self.workload.retried:
                video = self.workload.index.sample(result.sample_id).clip.video
                self._causes.add((video if result.failure.stage == "decode" else None) or result.sample_id)
        failed = self._failed_before + self.progress.failed
        exceeded = self._budget.clearly_exceeded(failed=failed, causes=len(self._causes), total=self._total)
        return not exceeded or self.progress.done == self.progress.total

    def give_up(self, reason: str) -> None:
        self.fail(lambda _: Failure("worker", reason))

    def fail(self, failure_of: Callable[[Clip], Failure | None]) -> None:
        """End the pending samples for which there is a failure."""
        failures = ((clip, failure_of(clip)) for clip in self.workload.index.pending())
        self.record([Result(clip.sample_id, clip.task, failure=failure) for clip, failure in failures if failure])

    def record(self, results: Iterable[Result]) -> None:
        index = self.workload.index
        for result in results:
            if index.entry(result.sample_id):
                continue  # Ray runs a task again when it loses the node that held its output.
            entry = Entry(self.workload.inputs_of(index.sample(result.sample_id).clip), result)
            self.store(entry)
            index.add_entries([entry])
            self.progress.done += 1
            self.progress.failed += result.failure is not None
