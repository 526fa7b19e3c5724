"""A training: its samples, its adapters' plans, and its output."""

import time
from dataclasses import replace
from typing import Any

from jobs.runner import lifecycle, models, places
from jobs.runner.console import say
from jobs.runner.lifecycle import Job, Outcome
from jobs.runner.writer import RunWriter
from jobs.training import reporting
from jobs.training.data import TrainingData, gather
from jobs.training.options import TrainingRequest
from jobs.training.selection import select
from mmsi import storage
from mmsi.errors import Refusal
from mmsi.run import fingerprint, layout
from mmsi.run.record import Status
from mmsi.settings import Settings, loading
from mmsi.training import adapter_cards, folders
from mmsi.training.folders import TrainingRecord
from mmsi.training.plan import TrainingPlan, held_out_scenes
from operators.execution.executor import Executor
from operators.runtime import Runtime
from operators.training.spec import TrainingSpec
from operators.training.trainable import defaults_of

_VALIDATION_BATCH = 8
_ALL_TASKS = "all"  # The name of one adapter for several tasks.
_NOT_OURS = (layout.RECORD, "config.json", "adapter_config.json", "samples.jsonl", folders.FAILURES, folders.CURVE)


def train(request: TrainingRequest, executor: Executor) -> Outcome[TrainingRecord]:
    began = time.monotonic()
    return lifecycle.run(Training(request, executor), began)


class Training(Job[TrainingRecord]):
    NOUN = "training"
    request: TrainingRequest

    def __init__(self, request: TrainingRequest, executor: Executor) -> None:
        self._selection = selection = select(request, executor, folders.read_record)
        self.request, self._executor = selection.request, executor
        pinned = models.pin(["reasoning"], selection.settings, tasks=())
        for warning in pinned.warnings:
            say(f"Warning: {warning}")
        given, usual = pinned.settings.training.model_fields_set, defaults_of(pinned.model_type)
        defaults = {f"training.{key}": value for key, value in usual.items() if key not in given}
        self._models = pinned = replace(pinned, settings=loading.changed(pinned.settings, defaults))

        training = pinned.settings.training
        self.fingerprints = fingerprint.fingerprints(["reasoning"], pinned.settings, pinned.revisions, selection.tasks)
        own = training.model_dump(exclude=set(training.OPERATIONAL))
        self.fingerprints["training"] = loading.flatten({"training": own})
        self.output = output = selection.checked.output or self._default_output()
        if any(each == output or each.startswith(f"{output}/") for each in pinned.files):
            raise Refusal(
                f"{output} holds the model or adapter that this training starts from. Choose another --output."
            )
        lifecycle.continued(self)  # Refuses before the cues are perceived.
        self._data = gather(selection, storage.join(output, folders.CUES), executor)
        self.fingerprints["data"] = {"the samples' digest": self._data.digest}

    def _default_output(self) -> str:
        request, corpus = self.request, self._selection.checked.corpus
        data = request.references, self._selection.split, request.limit, request.cues
        chosen = *data, request.traces, request.reviewed_only
        identity = fingerprint.digest(places.lasting_name(corpus), self.fingerprints, chosen)
        return places.default_output(f"{corpus.name}-adapter", identity)

    def stored(self) -> TrainingRecord | None:
        output, tasks = self.output, self._selection.tasks
        if stored := folders.read_record(output):
            return stored
        names = [*_NOT_OURS, folders.RECORD, *(f"{task}/adapter_config.json" for task in tasks)]
        names += [f"{folders.CHECKPOINTS}/{name}.safetensors" for name in (*tasks, _ALL_TASKS)]
        if taken := [name for name in names if storage.exists(storage.join(output, name))]:
            raise Refusal(f"{output} is no training's output, but holds {', '.join(taken)}. Choose another --output.")
        return None

    def continues(self, stored: TrainingRecord) -> bool:
        checkpoints = (folders.checkpoint_of(self.output, name) for name in stored.adapters)
        return any(map(storage.exists, checkpoints)) or any(self._cards(stored))

    def differences(self, stored: TrainingRecord) -> list[str]:
        if (changes := super().differences(stored)) and "data" in self.fingerprints:
            return ["the samples differ: some were added or removed, or have other labels, traces, cues or media"]
        return changes

    def is_finished(self, stored: TrainingRecord) -> bool:
        return stored.status == "complete" and all(self._cards(stored))

    def _cards(self, record: TrainingRecord) -> list[folders.Card | None]:
        each = folders.adapter_folders(self.output, record).values()
        return [folders.finished_card(folder, record.training_id) for folder in each]

    def new_record(self) -> TrainingRecord:
        request, selection, pinned = self.request, self._selection, self._models
        return TrainingRecord(
            data={
                "corpus": selection.checked.corpus.manifest,
                "split": selection.split,
                "limit": request.limit,
                "cues": request.cues,
                "traces": request.traces and storage.absolute(request.traces),
                "reviewed_only": request.reviewed_only,
            },
            counts={"samples": len(selection.chosen), "model_labelled": self._data.model_labelled, "failed": 0},
            profile=selection.checked.profile,
            base_model={"name": pinned.settings.reasoning.model, "revision": pinned.revisions["reasoning.model"]},
        )

    def open(self, writer: RunWriter[TrainingRecord], resumed: TrainingRecord | None) -> None:
        record, pinned, settings = writer.record, self._models, self._models.settings
        if resumed:  # The batch does not follow the workers a second time, so the steps stay the same.
            settings = loading.changed(settings, {"training.batch_size": resumed.settings["training"]["batch_size"]})
        self._workers, self._resumed = self._executor.plan_workers(settings), resumed is not None
        batch = settings.training.batch_size or settings.training.workers or self._workers.count
        settings = loading.changed(settings, {"training.batch_size": batch})
        places.require_shared(self._executor, {writer.lease.location: "the output"} | pinned.files | self._data.files)
        record.settings = settings.model_dump(mode="json")
        record.set_warnings("setup", pinned.warnings)
        plans = _plans(self.output, self._selection.tasks, settings, self._data, record)
        record.adapters = {plan.name: _outline(plan, self.output) for plan in plans}
        validation_batch = settings.reasoning.batch_size or _VALIDATION_BATCH
        self._spec = TrainingSpec(
            output=self.output,
            training_id=record.training_id,
            lease=writer.lease,
            model_type=pinned.model_type,
            plans=plans,
            runtime=Runtime(validation_batch, self._workers.threads, pinned.revisions_by_name),
            readers=self._workers.readers,
            budget=self.request.max_failures,
            samples=len(self._selection.chosen),
            failures=self._data.failures,
        )

    def discard(self, stored: TrainingRecord | None) -> None:
        if stored:
            folders.remove_results(self.output, stored)

    def run(self, writer: RunWriter[TrainingRecord]) -> Status:
        writer.begin_work()
        reporting.announce(self._spec, self._workers, resumed=self._resumed)
        with reporting.showing_progress(self._spec):
            result = self._executor.train(self._spec, self._workers)
        if result.refusal:
            raise Refusal(result.refusal)
        writer.record.counts["failed"] = len(result.failures)
        writer.record.first_failure = folders.write_failures(self.output, result.failures)
        if result.stopped:
            return "stopped"
        folders.remove_checkpoints(self.output, writer.record)
        return "complete"


def _plans(
    output: str, tasks: tuple[str, ...], settings: Settings, data: TrainingData, record: TrainingRecord
) -> tuple[TrainingPlan, ...]:
    tasks = tuple(task for task in tasks if any(each.clip.task == task for each in data.samples))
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
        card = {key: getattr(record, key) for key in shared} | {
            "prompts": {task: adapter_cards.prompt_of(task, settings) for task in own},
            "held_out_scenes": sorted(scenes),
        }
        plans.append(
            TrainingPlan(
                name,
                settings.model_copy(update={"reasoning": reasoning}),
                tuple(sample for sample in samples if sample.clip.scene not in scenes),
                tuple(sample for sample in samples if sample.clip.scene in scenes),
                storage.join(output, name) if len(groups) > 1 else output,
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
