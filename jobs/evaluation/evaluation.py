"""An evaluation from start to end: check, resume, run what is left, publish."""

import time
from contextlib import closing
from dataclasses import dataclass

from jobs.evaluation.publishing import Outcome, finished_outcome, publish
from jobs.runner import models, places, run_record
from jobs.runner.console import say
from jobs.runner.earlier_cues import EarlierCues
from jobs.runner.execution import Execution
from jobs.runner.opening import Opening, open_request
from jobs.runner.options import Request
from jobs.runner.workload import Workload
from jobs.runner.writer import RunWriter
from mmsi import storage
from mmsi.errors import Refusal
from mmsi.stages.reasoner_inputs import attributes_itself
from mmsi.run import enrolled, fingerprint, record
from mmsi.run.journal import Journal
from mmsi.run.lease import Lease
from mmsi.settings import Settings
from mmsi.stages import needs
from mmsi.stages.pools import Plan, plan_pools
from mmsi.temporal.frame_sampling import suited_to
from operators.execution.ray_cluster import Cluster

_FILES_PROBED = 8
_ELSEWHERE = "Choose another --output, or pass --overwrite to discard that run's results."


@dataclass(frozen=True, slots=True)
class Job:
    request: Request
    opening: Opening
    workload: Workload
    earlier: EarlierCues | None
    stages: tuple[str, ...]  # The pools, in order.
    models: models.Models
    fingerprints: fingerprint.Fingerprints
    output: str
    enrols_afresh: bool  # The output holds an enrolment that nobody has edited, and that this job replaces.

    @property
    def settings(self) -> Settings:
        return self.models.settings


def evaluate(request: Request, cluster: Cluster) -> Outcome:
    began = time.monotonic()
    job = _prepare(request, cluster)
    with closing(job.workload.index):
        stored = _stored_record(job)
        unchanged = stored and not request.overwrite and not _changed_settings(job, stored)
        if stored and unchanged and (outcome := finished_outcome(job.output, stored, job.workload, request)):
            say("This run is complete, and nothing has changed.")
            return outcome
        with Lease(job.output).held(say) as lease:
            return _run(job, lease, cluster, began)


def _prepare(request: Request, cluster: Cluster) -> Job:
    opening = open_request(request, cluster)
    corpus = opening.corpus
    earlier = None if request.cues in ("tools", "gold") else EarlierCues(request.cues)
    workload = Workload(corpus, request, earlier.attach(corpus.samples()) if earlier else corpus.samples())
    tasks = workload.index.tasks()
    settings = suited_to(tasks, opening.settings)
    perception = needs.perception_stages(tasks, settings)
    stages = (*(perception if request.cues == "tools" else ()), "reasoning")
    workload.look_at_recordings(needed=len(stages) > 1 or needs.reasoner_uses_media(settings, tasks))
    pinned = models.pin(stages, settings, tasks)
    prints = fingerprint.fingerprints(stages, pinned.settings, pinned.revisions, tasks)
    prints["reasoning"]["--cues"] = "an earlier run's" if earlier else request.cues

    identity = fingerprint.digest(places.lasting_name(corpus), prints, request.references, request.split, request.limit)
    output = opening.output or places.default_output(corpus.name, identity)
    if earlier and earlier.run == output:
        raise Refusal("--cues names the output itself. Write the new run to another --output.")
    stored = places.stored_record(output)
    outdated = request.overwrite or (stored is not None and _enrolled_otherwise(stored, prints))
    in_use = any(file.startswith(f"{output}/") for file in workload.reference_files(workload.index.all_scenes()))
    enrols_afresh = stored is not None and outdated and not in_use and enrolled.is_untouched(output)
    own = enrolled.read(output) if stored and not enrols_afresh else {}
    workload.enrolled = (earlier.enrolled if earlier else {}) | own
    workload.look_at_references(workload.index.scenes())
    if earlier:
        earlier.check(workload, perception, transcript=settings.temporal.transcript)
    for warning in pinned.warnings:
        say(f"Warning: {warning}")
    return Job(request, opening, workload, earlier, stages, pinned, prints, output, enrols_afresh)


def _enrolled_otherwise(stored: record.Record, prints: fingerprint.Fingerprints) -> bool:
    perception = {stage: prints[stage] for stage in needs.PERCEPTION if stage in prints}
    return bool(fingerprint.differences(stored["fingerprints"], perception))


def _run(job: Job, lease: Lease, cluster: Cluster, began: float) -> Outcome:
    index = job.workload.index
    resumed = _resume(job)
    plan = plan_of(job, lease, cluster) if index.count_pending() else None
    with RunWriter(job.output, lease, record_of(job, resumed, plan), began) as writer:
        # Only now that run.json has its new id: a crash in between leaves old files, but none that count.
        if not resumed:
            record.remove_results(job.output)
        if job.enrols_afresh:
            enrolled.remove(job.output)
        if job.earlier and job.earlier.enrolled:  # So that this run can be scored, and lend its cues, in its turn.
            enrolled.write(job.output, job.workload.enrolled)
        stopped_early = False
        if plan:
            say(f"Pools: {plan}.")
            execution = Execution(job.workload, writer, plan, job.models, job.request.max_failures, cluster)
            execution.record(job.earlier.failures(job.workload) if job.earlier else [])
            stopped_early = not execution.run()
        return publish(writer, job.workload, job.request, stopped_early=stopped_early)


def _resume(job: Job) -> record.Record | None:
    """The record of the run that this job continues, if there is one. Its results go into the index."""
    stored = _stored_record(job)
    if stored is None:
        taken = record.names_in_use(job.output)
        enrols = job.workload.enrolled or job.workload.scenes_without_references()
        if enrols and storage.exists(storage.join(job.output, enrolled.TABLE)):
            taken.append(enrolled.TABLE)
        if taken and not (job.request.overwrite and record.JOURNAL in taken):
            remedy = "Pass --overwrite, or choose" if record.JOURNAL in taken else "Choose"
            raise Refusal(f"{job.output} is no readable run, but holds {', '.join(taken)}. {remedy} another --output.")
    if stored is None or job.request.overwrite:
        return None
    if not record.has_results(job.output, stored):
        if "files" in stored:  # It was published, so it had a journal once.
            raise Refusal(
                f"{job.output} holds a run's tables, but not its {record.JOURNAL}/ folder, so it cannot be continued. "
                "Restore that folder, choose another --output, or pass --overwrite to discard the run."
            )
        return None
    entries = Journal(job.output, stored["run_id"]).entries()
    changes = _changed_settings(job, stored) or job.workload.resume(entries, retry_failed=job.request.retry_failed)
    if changes:
        raise Refusal("\n  ".join([f"{job.output} holds a run that differs from this one:", *changes, _ELSEWHERE]))
    total = job.workload.index.count()
    say(f"Resuming: {total - job.workload.index.count_pending():,} of {total:,} samples are stored already.")
    return stored


def _stored_record(job: Job) -> record.Record | None:
    """Labelling and teaching keep work of their own in the journal, which an evaluation would take for none."""
    stored = places.stored_record(job.output)
    if stored and "kind" in stored and not job.request.overwrite:
        raise Refusal(f"{job.output} holds a {stored['kind']} run, which is no evaluation. {_ELSEWHERE}")
    return stored


def _changed_settings(job: Job, stored: record.Record) -> list[str]:
    return fingerprint.differences(stored["fingerprints"], job.fingerprints)


def plan_of(job: Job, lease: Lease, cluster: Cluster) -> Plan:
    index = job.workload.index
    plan = plan_pools(cluster.nodes(), job.stages, job.settings, index.count_pending(), index.tasks())
    needed = {lease.location: "the output"} | job.models.files
    if job.workload.reads_media:
        needed |= {video: "a recording" for video in index.videos_of_a_few(_FILES_PROBED) if index.version(video)}
        needed |= dict.fromkeys(job.workload.reference_files(index.scenes()[:_FILES_PROBED]), "a reference")
    places.require_shared(cluster, needed)
    return plan


def record_of(job: Job, resumed: record.Record | None, plan: Plan | None) -> record.Record:
    perceived_by = {stage: job.fingerprints[stage] for stage in job.stages if stage in needs.PERCEPTION}
    if job.earlier:
        perceived_by = job.earlier.perceived_by
    source = job.earlier.run if job.earlier else job.request.cues
    if attributes_itself(job.settings.reasoning):
        source, perceived_by = "reasoner", {}
    content = {
        **run_record.new_record(job.request, job.workload.corpus.manifest, resumed),
        **run_record.of_models(job.opening.profile, job.models),
        "counts": {"samples": job.workload.index.count()},
        "cues": {"source": source, "perceived_by": perceived_by},
        "fingerprints": (resumed or {}).get("fingerprints", {}) | job.fingerprints,
    }
    if plan:
        run_record.note_plan(content, plan)
    return content
