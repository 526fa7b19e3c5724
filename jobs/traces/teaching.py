"""A teacher's run from start to end: check, resume, ask for what is missing, publish."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing

from jobs.evaluation import evaluation
from jobs.evaluation.evaluation import Job
from jobs.runner import places
from jobs.runner.console import say
from jobs.runner.execution import Execution
from jobs.runner.writer import RunWriter
from jobs.traces.preparing import TeachingRequest, prepare
from jobs.traces.publishing import Outcome, publish
from jobs.traces.resuming import resume, stored_run
from mmsi import storage
from mmsi.records import Failure, Result
from mmsi.run import record
from mmsi.run.lease import Lease
from mmsi.stages.pools import Plan
from mmsi.traces import tables
from mmsi.traces.judge import Attempts, Case, Judge, Rules, remove_attempts, verdict
from mmsi.traces.trace import FORMAT_VERSION, KIND
from operators.execution.ray_cluster import Cluster
from operators.teacher.line import Switchboard

_FRUITLESS_SAMPLES = 5


def make_traces(request: TeachingRequest, cluster: Cluster) -> Outcome:
    began = time.monotonic()
    job = prepare(request, cluster)
    with closing(job.workload.index):
        places.stored_record(job.output)  # Refuses a store that cannot be reached.
        rules = Rules(job.settings.reasoning.depth, job.settings.traces.tries, request.max_requests)
        with Lease(job.output).held(say) as lease:
            return _run(job, rules, lease, cluster, began)


def _run(job: Job, rules: Rules, lease: Lease, cluster: Cluster, began: float) -> Outcome:
    workload = job.workload
    stored, attempts = stored_run(job) or (None, None)
    content = evaluation.record_of(job, stored, None)
    cases = {one.clip.sample_id: Case(one.answer, workload.inputs_of(one.clip)) for one in workload.index.selected()}
    judge = Judge(attempts or Attempts(job.output, content["run_id"]), cases, rules, lease.check)
    unjournalled = resume(job, judge, content["run_id"]) if stored else []
    plan = (
        evaluation.plan_of(job, lease, cluster) if workload.index.count_pending() and not judge.budget_spent else None
    )
    content = evaluation.record_of(job, content, plan) | {"kind": KIND, "traces_format_version": FORMAT_VERSION}

    with RunWriter(job.output, lease, content, began) as writer:
        if not stored:
            _remove_results(job.output)
        for entry in unjournalled:
            writer.add(entry)
        stopped_early = plan is not None and not _teach(job, plan, judge, writer, cluster)
        return publish(writer, job, judge, stopped_early=stopped_early and not judge.budget_spent)


def _remove_results(run: str) -> None:
    """Reviews stay: they are a person's work, and count for no other text than the one reviewed."""
    record.remove_results(run)
    remove_attempts(run)
    for name in tables.FILES.values():
        storage.remove(storage.join(run, name))


def _teach(job: Job, plan: Plan, judge: Judge, writer: RunWriter, cluster: Cluster) -> bool:
    from operators.teacher.pipeline import driver_host  # Importing Ray Data takes seconds.

    say(f"Pools: {plan}.")
    try:
        with Switchboard(judge, driver_host()) as switchboard:
            teaching = _Teaching(job, writer, plan, cluster, judge, switchboard)
            teaching.record(job.earlier.failures(job.workload) if job.earlier else [])
            teaching.record(list(_hopeless(job)))
            return teaching.run()
    finally:
        writer.lease.check()
        judge.attempts.store_requests()


def _hopeless(job: Job) -> Iterator[Result]:
    """Where the labels stand in for references, a gold answer may be somebody whom the teacher is never offered."""
    for clip in job.workload.index.pending():
        gold = job.workload.index.sample(clip.sample_id).answer
        if gold not in {participant.name for participant in job.workload.participants(clip.scene)}:
            reason = f"its answer, {gold}, is in no cue of scene {clip.scene}. List the scene in references.jsonl."
            yield Result(clip.sample_id, clip.task, failure=Failure("reasoning", reason))


class _Teaching(Execution):
    TITLE = "Teaching"

    def __init__(
        self, job: Job, writer: RunWriter, plan: Plan, cluster: Cluster, judge: Judge, switchboard: Switchboard
    ) -> None:
        from operators.teacher.pipeline import TeachingPipeline

        super().__init__(job.workload, writer, plan, job.models, job.request.max_failures, cluster)
        self._pipeline = TeachingPipeline(job.settings, plan, job.models.revisions_by_name, switchboard.address)
        self._judge, self._switchboard = judge, switchboard
        self._fruitless = 0

    def record(self, results: Iterable[Result]) -> None:
        if self._switchboard.error:
            raise self._switchboard.error
        for result in results:
            super().record([result])
            if result.failure is None:
                self._watch_form(result.sample_id)

    def _watch_form(self, sample_id: str) -> None:
        """A teacher that never keeps the form would use up all tries on all samples before the summary told of it."""
        faults = [
            verdict(one.trace, None, self._judge.rules.depth).reason for one in self._judge.attempts.of(sample_id)
        ]
        self._fruitless = self._fruitless + 1 if faults and all(faults) else 0
        if self._fruitless == _FRUITLESS_SAMPLES:
            say(
                f"Warning: {_FRUITLESS_SAMPLES} samples in a row got only malformed replies (the last: {faults[-1]}). "
                "If replies are cut off, stop the job and raise reasoning.max_new_tokens."
            )

    def _should_stop(self, results: Iterable[Result]) -> bool:
        stopping = super()._should_stop(results) or self._judge.budget_spent
        if stopping:
            self._switchboard.drain(self._pipeline.settings.reasoning.deadline)
        return stopping
