"""A training from start to end: check, resume, train what is left, and record it."""

import uuid
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from jobs.runner import models, places
from jobs.runner.console import say
from jobs.runner.run_record import now, release
from jobs.training import reporting
from jobs.training.data import TrainingData, gather
from jobs.training.options import TrainingRequest
from jobs.training.selection import Selection, select
from mmsi import storage
from mmsi.errors import Refusal
from mmsi.run import fingerprint
from mmsi.run import record as runs
from mmsi.run.lease import Lease
from mmsi.settings import Settings, loading
from mmsi.training import adapter_cards, folders
from mmsi.training.plan import TrainingPlan, held_out_scenes
from mmsi.training.workers import plan_workers
from operators.execution.ray_cluster import Cluster
from operators.runtime import Runtime
from operators.training.spec import TrainingSpec
from operators.training.trainable import defaults_of

_VALIDATION_BATCH = 8
_ALL_TASKS = "all"  # The name of one adapter for several tasks.
_NOT_OURS = (runs.RECORD, "config.json", "adapter_config.json", "samples.jsonl", folders.FAILURES, folders.CURVE)


@dataclass(frozen=True, slots=True)
class Job:
    selection: Selection
    models: models.Models
    fingerprints: fingerprint.Fingerprints
    output: str


def train(asked: TrainingRequest, cluster: Cluster) -> tuple[str, folders.Stored]:
    """The output, and its record."""
    job = _prepare(asked, cluster)
    output = job.output
    _continued(job, job.fingerprints)  # Refuses before the cues are perceived.
    data = gather(job.selection, storage.join(output, folders.CUES), cluster)
    prints = job.fingerprints | {"data": {"the samples' digest": data.digest}}
    stored = _continued(job, prints)
    if stored and stored["status"] == "complete" and not _unfinished(output, stored):
        say("This training is complete, and nothing has changed.")
        return output, stored
    with Lease(output).held(say) as lease:
        return output, _run(replace(job, fingerprints=prints), data, lease, cluster)


def _prepare(asked: TrainingRequest, cluster: Cluster) -> Job:
    request = asked.request
    if request.output and not request.profile and not request.overwrite:
        # A training that resumes on other hardware must keep its model.
        stored = _stored(places.chosen_output(request.output))
        if stored and stored["profile"] in loading.PROFILES:
            asked = replace(asked, request=replace(request, profile=stored["profile"]))
    selection = select(asked, cluster)
    pinned = models.pin(["reasoning"], selection.settings, tasks=())
    for warning in pinned.warnings:
        say(f"Warning: {warning}")
    given = pinned.settings.training.model_fields_set
    defaults = {f"training.{key}": value for key, value in defaults_of(pinned.model_type).items() if key not in given}
    pinned = replace(pinned, settings=loading.changed(pinned.settings, defaults))

    training, corpus = pinned.settings.training, selection.opening.corpus
    prints = fingerprint.fingerprints(["reasoning"], pinned.settings, pinned.revisions, selection.tasks)
    prints["training"] = loading.flatten({"training": training.model_dump(exclude=set(training.OPERATIONAL))})
    source = places.lasting_name(corpus)
    chosen = request.references, selection.split, request.limit, request.cues, asked.traces, asked.reviewed_only
    identity = fingerprint.digest(source, prints, chosen)
    output = selection.opening.output or places.default_output(f"{corpus.name}-adapter", identity)
    if any(each == output or each.startswith(f"{output}/") for each in pinned.files):
        raise Refusal(f"{output} holds the model or adapter that this training starts from. Choose another --output.")
    return Job(selection, pinned, prints, output)


def _stored(output: str) -> folders.Stored | None:
    with storage.reaching(output):
        return folders.read(output, folders.RECORD)


def _continued(job: Job, prints: fingerprint.Fingerprints) -> folders.Stored | None:
    """The record of the training that this job continues, if there is one."""
    output, stored = job.output, _stored(job.output)
    if stored is None:
        names = [*_NOT_OURS, folders.RECORD, *(f"{task}/adapter_config.json" for task in job.selection.tasks)]
        names += [f"{folders.CHECKPOINTS}/{name}.safetensors" for name in (*job.selection.tasks, _ALL_TASKS)]
        if taken := [name for name in names if storage.exists(storage.join(output, name))]:
            raise Refusal(f"{output} is no training's output, but holds {', '.join(taken)}. Choose another --output.")
        return None
    checkpoints = (folders.checkpoint_of(output, name) for name in stored["adapters"])
    has_work = any(map(storage.exists, checkpoints)) or len(_unfinished(output, stored)) < len(stored["adapters"])
    if job.selection.asked.request.overwrite or not has_work:
        return None
    if changes := fingerprint.differences(stored["fingerprints"], prints):
        if "data" in prints:
            changes = ["the samples differ: some were added or removed, or have other labels, traces, cues or media"]
        remedy = "Choose another --output, or pass --overwrite to discard that training."
        raise Refusal("\n  ".join([f"{output} holds a training that differs from this one:", *changes, remedy]))
    return stored


def _unfinished(output: str, record: folders.Stored) -> list[str]:
    places_by_name = folders.adapter_folders(output, record).items()
    return [name for name, folder in places_by_name if not folders.finished_card(folder, record["training_id"])]


def _run(job: Job, data: TrainingData, lease: Lease, cluster: Cluster) -> folders.Stored:
    output, settings = job.output, job.models.settings
    resumed = _continued(job, job.fingerprints)
    if resumed:  # The batch does not follow the workers a second time, so the steps stay the same.
        settings = loading.changed(settings, {"training.batch_size": resumed["settings"]["training"]["batch_size"]})
    workers = plan_workers(cluster.nodes(), settings)
    settings = loading.changed(settings, {"training.batch_size": settings.training.batch_size or workers.count})
    places.require_shared(cluster, {lease.location: "the output"} | job.models.files | data.files)

    record = _record(job, settings, data, resumed)
    plans = _plans(job, settings, data, record)
    record["adapters"] = {plan.name: _outline(plan, output) for plan in plans}
    validation_batch = settings.reasoning.batch_size or _VALIDATION_BATCH
    spec = TrainingSpec(
        output=output,
        training_id=record["training_id"],
        lease=lease,
        model_type=job.models.model_type,
        plans=plans,
        runtime=Runtime(validation_batch, workers.threads, job.models.revisions_by_name),
        readers=workers.readers,
        budget=job.selection.asked.request.max_failures,
        samples=len(job.selection.chosen),
        failures=data.failures,
    )
    if not resumed and (earlier := _stored(output)):
        folders.remove_results(output, earlier)

    def save(status: str) -> None:
        record.update(status=status, updated=now())
        lease.check()
        runs.write_json(output, folders.RECORD, record)

    # Only now that the cluster is connected: on import, Ray decides whether a local one stays on loopback.
    from operators.execution.ray_train import launch

    save("running")
    try:
        reporting.announce(spec, workers, resumed=resumed is not None)
        with reporting.watching(spec):
            result = launch(spec, workers, cluster.log_folder())
        if result.refusal:
            raise Refusal(result.refusal)
    except BaseException as error:
        with suppress(Exception):  # The first error is the one to show.
            save("interrupted" if isinstance(error, KeyboardInterrupt) else "error")
        raise
    record["counts"]["failed"] = len(result.failures)
    record["first_failure"] = folders.write_failures(output, result.failures)
    save("stopped" if result.stopped else "complete")
    if not result.stopped:
        folders.remove_checkpoints(output, record)
    return record


def _record(job: Job, settings: Settings, data: TrainingData, resumed: folders.Stored | None) -> folders.Stored:
    selection, before = job.selection, resumed or {"training_id": uuid.uuid4().hex[:12], "started": now()}
    return {
        "format_version": folders.FORMAT_VERSION,
        "status": "running",
        "training_id": before["training_id"],
        "version": release(),
        "started": before["started"],
        "data": {
            "corpus": selection.opening.corpus.manifest,
            "split": selection.split,
            "limit": selection.asked.request.limit,
            "cues": selection.asked.request.cues,
            "traces": selection.asked.traces and storage.absolute(selection.asked.traces),
            "reviewed_only": selection.asked.reviewed_only,
        },
        "counts": {"samples": len(selection.chosen), "model_labelled": data.model_labelled, "failed": 0},
        "profile": selection.opening.profile,
        "warnings": job.models.warnings,
        "base_model": {"name": settings.reasoning.model, "revision": job.models.revisions["reasoning.model"]},
        "settings": settings.model_dump(mode="json"),
        "fingerprints": job.fingerprints,
    }


def _plans(job: Job, settings: Settings, data: TrainingData, record: folders.Stored) -> tuple[TrainingPlan, ...]:
    tasks = tuple(task for task in job.selection.tasks if any(each.clip.task == task for each in data.samples))
    groups = {task: (task,) for task in tasks} if settings.training.per_task or len(tasks) == 1 else {_ALL_TASKS: tasks}
    shared = ("format_version", "training_id", "version", "base_model", "data", "warnings", "settings")
    plans = []
    for name, own in groups.items():
        starts = {settings.reasoning.adapter_for(task) for task in own}
        if len(starts) > 1:
            raise Refusal("one adapter is trained for all tasks, so it can start from only one. Give one --adapter.")
        reasoning = settings.reasoning.model_copy(update={"adapter": starts.pop(), "adapters": {}})
        samples = [sample for sample in data.samples if sample.clip.task in own]
        scenes = held_out_scenes(samples, settings.training.validation_share)
        card = {key: record[key] for key in shared} | {
            "prompts": {task: adapter_cards.prompt_of(task, settings) for task in own},
            "held_out_scenes": sorted(scenes),
        }
        plans.append(
            TrainingPlan(
                name,
                settings.model_copy(update={"reasoning": reasoning}),
                tuple(sample for sample in samples if sample.clip.scene not in scenes),
                tuple(sample for sample in samples if sample.clip.scene in scenes),
                storage.join(job.output, name) if len(groups) > 1 else job.output,
                card,
            )
        )
    return tuple(plans)


def _outline(plan: TrainingPlan, output: str) -> dict[str, Any]:
    return {
        "folder": "." if plan.folder == output else plan.name,
        "tasks": list(plan.card["prompts"]),
        "samples": len(plan.samples),
        "held_out": len(plan.held_out),
        "steps": plan.steps,
    }
