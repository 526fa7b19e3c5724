"""Sending the samples that are still to do through the pipeline, until each has an answer or a failure."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from jobs.runner.console import Progress, say
from jobs.runner.enrolment import enrol_scenes
from jobs.runner.models import Models
from jobs.runner.workload import Workload
from jobs.runner.writer import RunWriter
from mmsi.chunking import planning
from mmsi.errors import ModelError, Stopped
from mmsi.records import Failure, Result
from mmsi.run.failure_budget import FEWEST_CAUSES, FailureBudget
from mmsi.run.journal import Entry
from mmsi.stages.pools import Plan
from mmsi.tasks import TASKS
from operators.execution.batch import Batch
from operators.execution.ray_cluster import Cluster

if TYPE_CHECKING:
    from operators.execution.ray_data import Pipeline


@contextmanager
def explaining(pipeline: "Pipeline", cluster: Cluster) -> Iterator[None]:
    """Turn Ray's errors into one that says where to look, and that nothing is lost."""
    try:
        yield
    except pipeline.ERRORS as error:
        cause = pipeline.last_error or str(error).strip().splitlines()[-1]
        raise Stopped(
            f"Ray stopped the pipeline: {cause}\nIts logs are in {cluster.log_folder()}. "
            "Finished work is stored; the same command continues from there."
        ) from error


class Execution:
    TITLE, UNIT = "Answering", "sample"

    def __init__(
        self, workload: Workload, writer: RunWriter, plan: Plan, models: Models, budget: FailureBudget, cluster: Cluster
    ) -> None:
        from operators.execution.ray_data import (
            Pipeline,  # Importing Ray Data takes seconds, which a refusal should not.
        )

        self._workload, self._writer, self._budget, self._cluster = workload, writer, budget, cluster
        self._pipeline = Pipeline(models.settings, plan, models.revisions_by_name)
        self._total = workload.index.count()
        self._progress = Progress(self.TITLE, workload.index.count_pending(), self.UNIT)
        self._failed_before = workload.index.count_failed()
        self._causes: set[str] = set()
        self._store = writer.add

    def run(self) -> bool:
        """False if it stopped early, because too many samples failed."""
        index = self._workload.index
        with explaining(self._pipeline, self._cluster):
            self._enrol()
            with self._progress:
                # A batch that keeps killing its actor is dropped whole, so what is missing goes again, one by one.
                for careful in (False, True):
                    if index.count_pending() and not self._pass(careful):
                        return False
                reason = f"its worker was lost each time that it was tried. {self._pipeline.last_error}".strip()
                lost = Failure("worker", reason)
                self.record([Result(clip.sample_id, clip.task, failure=lost) for clip in index.pending()])
        return True

    def record(self, results: Iterable[Result]) -> None:
        index = self._workload.index
        for result in results:
            clip = index.sample(result.sample_id).clip
            if index.entry(result.sample_id):
                continue  # Ray runs a task again when it loses the node that held its output.
            entry = Entry(self._workload.inputs_of(clip), result)
            self._store(entry)
            index.add_entries([entry])
            self._progress.done += 1
            self._progress.failed += result.failure is not None

    def _enrol(self) -> None:
        scenes = self._workload.scenes_without_references(pending=True)
        if not scenes or len(self._pipeline.plan.pools) == 1:
            return
        failures = enrol_scenes(scenes, self._workload, self._writer, self._pipeline)
        self._workload.look_at_references(scenes)
        pending = self._workload.index.pending()
        clips = [clip for clip in pending if clip.scene in failures and TASKS[clip.task].has_participants]
        self.record(Result(clip.sample_id, clip.task, failure=failures[clip.scene]) for clip in clips)

    def _pass(self, careful: bool) -> bool:
        pending = self._workload.index.count_pending()
        if careful:
            say(f"{pending:,} samples were lost with their worker. Trying each alone.")
        stream = self._pipeline.stream(
            self._batches(careful), samples=pending, decode=self._workload.reads_media, careful=careful
        )
        with closing(stream):
            for batch in stream:
                if batch.refusal:
                    raise ModelError(batch.refusal)
                self._writer.note(batch.timings)
                self.record(batch.results)
                if self._should_stop(batch.results):
                    return False
        return True

    def _batches(self, careful: bool) -> Iterator[Batch]:
        work = planning.chunks(self._workload.index.pending(), self._workload.participants, alone=careful)
        return map(Batch, planning.batches(work, 1 if careful else self._clips_a_batch()))

    def _clips_a_batch(self) -> int:
        """Enough to fill a model's batch. The turn-taking rules have none, and theirs would be too much media."""
        pools = self._pipeline.plan.pools
        by_rules = self._pipeline.settings.reasoning.backend == "turn-taking"
        return pools[0].batch_size if by_rules else max(pools[0].batch_size, pools[-1].batch_size)

    def _should_stop(self, results: Iterable[Result]) -> bool:
        for result in results:
            # A failure that is tried again is no news, and must not keep the others from their turn.
            if result.failure and len(self._causes) < FEWEST_CAUSES and result.sample_id not in self._workload.retried:
                video = self._workload.index.sample(result.sample_id).clip.video
                self._causes.add((video if result.failure.stage == "decode" else None) or result.sample_id)
        progress = self._progress
        return progress.done < progress.total and self._budget.clearly_exceeded(
            failed=self._failed_before + progress.failed, causes=len(self._causes), total=self._total
        )
