"""Continuing a teacher's run without paying twice, and without mixing two teachers."""

from typing import NoReturn

from jobs.evaluation.evaluation import Job
from jobs.runner.console import say
from mmsi import storage
from mmsi.errors import Refusal
from mmsi.records import Result
from mmsi.run import fingerprint, record
from mmsi.run.journal import Entry, Journal
from mmsi.traces.judge import Attempts, Judge
from mmsi.traces.trace import FORMAT_VERSION, KIND


def stored_run(job: Job) -> tuple[record.Record, Attempts] | None:
    """The run that this job continues, if there is one."""
    stored = record.read(job.output)
    if stored is None or stored.get("kind") != KIND:
        own = [name for name in ("attempts", "traces") if storage.exists(storage.join(job.output, name))]
        if taken := record.names_in_use(job.output) + own:
            raise Refusal(f"{job.output} is no run of traces, but holds {', '.join(taken)}. Choose another --output.")
        return None
    if job.request.overwrite:
        return None
    if stored["traces_format_version"] > FORMAT_VERSION:
        raise Refusal(f"{job.output} was written by a later version. Upgrade omni-mmsi.")
    attempts = Attempts(job.output, stored["run_id"])
    if stored["counts"].get("attempts") and not attempts.by_sample:
        raise Refusal(
            f"{job.output} has lost the attempts in its {record.JOURNAL}/ folder, so they would be paid for again. "
            "Restore that folder, choose another --output, or pass --overwrite."
        )
    changes = fingerprint.differences(stored["fingerprints"], job.fingerprints)
    if changes and attempts.by_sample:
        _refuse(job, changes)
    return None if changes else (stored, attempts)  # Mending a wrong URL needs no --overwrite.


def resume(job: Job, judge: Judge, run_id: str) -> list[Entry]:
    """Leaves pending the samples that need more tries. Returns the finished ones that a crash kept from the journal."""
    workload, attempts = job.workload, judge.attempts
    tried = {
        sample_id: Entry(attempts.inputs[sample_id], Result(sample_id, made[-1].trace.task, made[-1].trace.cues))
        for sample_id, made in attempts.by_sample.items()
    }
    if changes := workload.resume(tried.values(), retry_failed=False):
        _refuse(job, changes)
    selected = [sample.clip.sample_id for sample in workload.index.selected()]
    finished = {sample_id for sample_id in selected if judge.next_try(sample_id) is None}
    workload.index.forget(set(selected) - finished)
    ended = {entry.result.sample_id: entry for entry in Journal(job.output, run_id).entries()}
    failed = {sample_id: entry for sample_id, entry in ended.items() if entry.result.failure}
    workload.resume(failed.values(), retry_failed=job.request.retry_failed)
    say(f"Resuming: {len(finished):,} of {len(selected):,} samples are finished, after {attempts.requests:,} requests.")
    return [tried[sample_id] for sample_id in finished if sample_id in failed or sample_id not in ended]


def _refuse(job: Job, changes: list[str]) -> NoReturn:
    remedy = "Choose another --output, or pass --overwrite to discard the attempts that were paid for."
    raise Refusal("\n  ".join([f"{job.output} holds traces that differ from these:", *changes, remedy]))
