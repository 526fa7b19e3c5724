"""The first pass: how long each recording is, and whether it has sound and a picture."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from pydantic import TypeAdapter

from jobs.labelling.session import Session
from jobs.runner.console import Progress, say
from jobs.runner.execution import explaining
from mmsi import storage
from mmsi.chunking.chunk import Chunk
from mmsi.errors import Refusal
from mmsi.labelling.recordings import Measure, Recording
from mmsi.records import Clip, Failure
from mmsi.run import enrolled
from mmsi.run.journal import Log
from operators.execution.batch import Batch

_OPERATOR = "operators.decode.whole:MeasureRecordings"


def stored_measures(session: Session) -> tuple[Log[Measure], dict[str, Measure]]:
    """Refuses a run that knows none of the job's recordings: its labels would all be dropped."""
    job, log = session.job, session.writer.log("measured", TypeAdapter(Measure))
    known = {each.name: each for each in log.entries()}
    if known and known.keys().isdisjoint(job.listing.videos):
        raise Refusal(
            f"{job.output} holds the labels of other recordings, such as {next(iter(known))}, and none of these. "
            f"Each is known by its path below the common folder of VIDEOS, which is now {job.listing.folder}. "
            "Choose another --output, or pass --overwrite to discard that run's results."
        )
    return log, known


def measure(session: Session, log: Log[Measure], known: dict[str, Measure]) -> list[Recording]:
    """The job's recordings. Only those that are new, or whose file has changed, are opened."""
    job = session.job
    if gone := known.keys() - job.listing.videos.keys():
        say(f"Note: {len(gone):,} recordings are gone, such as {min(gone)}, so the tables and labels leave them out.")
    changed = [name for name, version in job.versions.items() if name in known and known[name].version != version]
    if changed:
        say(f"Note: {len(changed):,} recordings have changed, such as {changed[0]}, and are labelled again.")
        _forget_enrolment(session, changed)

    def is_settled(name: str) -> bool:
        failure = known[name].failure if name in known else None
        retried = failure and (failure.transient or job.request.retry_failed)
        return name in known and known[name].version == job.versions[name] and not retried

    if waiting := [name for name in job.versions if not is_settled(name)]:
        for found in _measured(session, waiting):
            known[found.name] = replace(found, version=job.versions[found.name])
            log.add(known[found.name])
    return [Recording(job.listing.videos[name], job.scenes[name], known[name]) for name in job.versions]


def _forget_enrolment(session: Session, scenes: Sequence[str]) -> None:
    """Before the new version is noted, or a crash in between would leave it with the old one's people."""
    stored = enrolled.read(session.job.output)
    if not stored.keys().isdisjoint(scenes):
        session.writer.lease.check()
        enrolled.write(session.job.output, {scene: stored[scene] for scene in stored.keys() - set(scenes)})


def _measured(session: Session, names: Sequence[str]) -> Iterator[Measure]:
    from operators.execution.ray_data import Pipeline  # Importing Ray Data takes seconds.

    job, missing = session.job, set(names)
    pipeline = Pipeline(job.settings, session.plan((), len(names)), {}, decoder=_OPERATOR)
    clips = (Clip(name, name, "", job.listing.videos[name]) for name in names)
    batches = (Batch((Chunk(clip.video, clip.scene, (), (clip,)),)) for clip in clips)
    with (
        Progress("Measuring", len(names), "recording") as progress,
        explaining(pipeline, session.cluster),
        closing(pipeline.stream(batches, samples=len(names))) as stream,
    ):
        for batch in stream:
            if batch.refusal:
                raise Refusal(batch.refusal)
            session.writer.note(batch.timings)
            for found in (*batch.work, *(Measure(one.sample_id, failure=one.failure) for one in batch.results)):
                if found.name in missing:  # Ray runs a task again when it loses the node that held its output.
                    missing.remove(found.name)
                    progress.done += 1
                    progress.failed += found.failure is not None
                    yield found
    reason = storage.redact(f"its worker was lost while it was opened. {pipeline.last_error}".strip())
    yield from (Measure(name, failure=Failure("worker", reason, transient=True)) for name in missing)
