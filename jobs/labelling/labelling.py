"""A labelling job from start to end: measure, enrol, transcribe, ask, publish."""

import time
from collections.abc import Sequence
from contextlib import closing

from jobs.evaluation.publishing import SCORING_SECTIONS
from jobs.labelling import answering
from jobs.labelling.measuring import measure, stored_measures
from jobs.labelling.preparing import Job, Order, prepare
from jobs.labelling.publishing import CORPUS_FILES, publish
from jobs.labelling.session import Session
from jobs.labelling.transcription import Transcripts
from jobs.runner import places, run_record
from jobs.runner.console import say
from jobs.runner.writer import RunWriter
from mmsi import storage
from mmsi.errors import Refusal
from mmsi.labelling.recordings import Recording
from mmsi.run import enrolled, fingerprint, inputs, record
from mmsi.run.lease import Lease
from mmsi.stages import needs
from operators.execution.ray_cluster import Cluster

KIND = "labelling"


def label(order: Order, cluster: Cluster) -> tuple[str, record.Record]:
    """Returns the run, and its record."""
    began = time.monotonic()
    job = prepare(order, cluster)
    if (stored := _continued(job)) and _is_finished(job, stored):
        say("This run is complete, and nothing has changed.")
        return job.output, stored
    with Lease(job.output).held(say) as lease:
        resumed = _continued(job)  # Again, since another job may have written until now.
        session = Session(job, RunWriter(job.output, lease, _record(job, resumed), began), cluster)
        log, known = stored_measures(session)
        if any(name not in known for name in job.versions):
            session.check_cluster()
        with session.writer:
            # Only now that run.json has its new id: a crash in between leaves old files, but none that count.
            if resumed is None:
                _remove_results(job)
            _run(session, measure(session, log, known))
        return job.output, session.writer.record


def _run(session: Session, recordings: Sequence[Recording]) -> None:
    transcripts = Transcripts(session, recordings)
    with closing(transcripts.workload.index):
        finished = transcripts.hear()
        questions = answering.find_questions(session, recordings, transcripts)
        with closing(questions.index):
            finished = finished and answering.answer(session, questions, recordings)
            session.writer.record["labelling"]["digest"] = _digest(session.job)
            publish(session, recordings, transcripts, questions, finished=finished)


def _continued(job: Job) -> record.Record | None:
    """The record of the run that this job continues, if there is one."""
    stored = places.stored_record(job.output)
    if stored is None:
        taken = [name for name in (*CORPUS_FILES, enrolled.TABLE) if storage.exists(storage.join(job.output, name))]
        taken += [name for table in record.LABELLING_TABLES for name in record.own_files(job.output, table)]
        if taken := record.names_in_use(job.output) + taken:
            raise Refusal(f"{job.output} is no readable run, but holds {', '.join(taken)}. Choose another --output.")
        return None
    if job.request.overwrite:
        return None
    remedy = "Choose another --output, or pass --overwrite to discard that run's results."
    if stored.get("kind") != KIND:
        raise Refusal(f"{job.output} holds a run of another command. {remedy}")
    if not record.own_files(job.output, record.JOURNAL):
        if "files" in stored:
            raise Refusal(f"{job.output} has lost its {record.JOURNAL}/ folder, so it cannot be continued. {remedy}")
        return None
    if changes := fingerprint.differences(stored["fingerprints"], job.fingerprints):
        raise Refusal("\n  ".join([f"{job.output} holds a run that differs from this one:", *changes, remedy]))
    return stored


def _is_finished(job: Job, stored: record.Record) -> bool:
    """Whether running again could change nothing."""
    counts = stored["counts"]
    if stored["status"] != "complete" or counts["to_retry"] or (job.request.retry_failed and counts["failed"]):
        return False
    names = [*stored["files"], *stored["labelling"]["files"]]
    intact = all(storage.exists(storage.join(job.output, name)) for name in names)
    return intact and stored["labelling"]["digest"] == _digest(job)


def _digest(job: Job) -> str:
    """Of all that decides what is published, beyond the fingerprints."""
    scenes = enrolled.read(job.output) | job.references.scenes
    return fingerprint.digest(
        [(job.listing.videos[name], version, job.scenes[name]) for name, version in job.versions.items()],
        sorted(inputs.reference_digests(scenes, scenes.__getitem__)),
        job.settings.model_dump(mode="json", include={"labelling", *SCORING_SECTIONS}),
        (job.order.queries, job.thresholds, job.order.target_precision, job.listing.skipped),
    )


def _remove_results(job: Job) -> None:
    record.remove_results(job.output)
    for name in CORPUS_FILES:
        storage.remove(storage.join(job.output, name))
    in_use = (job.references.location or "").startswith(f"{job.output}/")
    if enrolled.is_untouched(job.output) and not in_use:
        enrolled.remove(job.output)


def _record(job: Job, resumed: record.Record | None) -> record.Record:
    questions = storage.join(job.output, answering.QUESTIONS, "samples.jsonl")
    perceived_by = {stage: job.fingerprints[stage] for stage in job.stages if stage in needs.PERCEPTION}
    return {
        **run_record.new_record(job.request, questions, resumed),
        **run_record.of_models(job.profile, job.models),
        # These describe the corpus of questions, which has its own references and is taken whole.
        "demo": False,
        "references": None,
        "limit": None,
        "kind": KIND,
        "labelling": {"videos": job.listing.folder, "references": job.references.location},
        "counts": {"samples": 0},
        "cues": {"source": "tools", "perceived_by": perceived_by},
        "fingerprints": job.fingerprints,
    }
