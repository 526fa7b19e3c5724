"""One worker's part in training the adapters of a job, one after another."""

import gc
import json
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from mmsi import storage
from mmsi.chunking.chunk import Question
from mmsi.errors import Refusal
from mmsi.grouping import groups
from mmsi.records import Failure
from mmsi.run.record import write_json
from mmsi.training import folders
from mmsi.training.examples import ExampleWriter, TrainingSample
from mmsi.training.history import History
from mmsi.training.plan import TrainingPlan, seed_of
from operators.training.optimiser import Optimiser
from operators.training.questions import QuestionLoader, failure_from
from operators.training.spec import TrainingResult, TrainingSpec
from operators.training.trainable import trainable_of
from operators.training.validation import Validation
from operators.training.worker_group import WorkerGroup

_REPORT_EVERY_SECONDS = 2.0
_HISTORY = "history"


def train(spec: TrainingSpec, worker_group: WorkerGroup) -> TrainingResult:
    torch.set_flush_denormal(True)  # Well-learned tokens give denormal gradients, which are slow on a CPU.
    try:
        return _train(spec, worker_group)
    finally:
        torch.set_flush_denormal(False)


def _train(spec: TrainingSpec, worker_group: WorkerGroup) -> TrainingResult:
    failures = dict(spec.failures)
    for plan in spec.plans:
        if card := folders.finished_card(plan.folder, spec.training_id):
            failures |= card["history"]["failures"]
            continue
        refusal = None
        try:
            training = _Training(spec, plan, worker_group, failures)
        except Refusal as error:
            refusal = str(error)
        # If one worker cannot start, all must end, or the rest would wait for it.
        if refusal := next(filter(None, worker_group.gather(refusal)), None):
            return TrainingResult(refusal=refusal)
        finished = training.run()
        failures |= training.history.failures
        if not finished:
            return TrainingResult(failures, stopped=True)
        del training  # The next adapter needs the memory.
        gc.collect()
        torch.cuda.empty_cache()
    return TrainingResult(failures)


class _Training:
    def __init__(
        self, spec: TrainingSpec, plan: TrainingPlan, worker_group: WorkerGroup, failed: Mapping[str, list[str]]
    ) -> None:
        self._spec, self._plan, self._worker_group, self._earlier_failures = spec, plan, worker_group, failed
        settings = plan.settings
        torch.manual_seed(settings.training.seed)  # Every worker begins with the same weights.
        self._trainable = trainable_of(spec.model_type)(settings, spec.runtime)
        self._write = ExampleWriter(settings, self._trainable.media)
        self._optimiser = Optimiser(self._trainable, settings.training, worker_group)
        self._checkpoint = folders.checkpoint_of(spec.output, plan.name)
        self.history = self._restore() if storage.exists(self._checkpoint) else History()
        self._began = time.monotonic() - self.history.seconds
        self._next_report, self._next_checkpoint = 0.0, time.monotonic() + _wait_after_saving(0)

    @property
    def _failed(self) -> int:
        return len(self._earlier_failures.keys() | self.history.failures.keys())

    def run(self) -> bool:
        """False if it stopped, because too many samples failed."""
        plan, runtime, history = self._plan, self._spec.runtime, self.history
        with closing(QuestionLoader(plan.settings, self._trainable.media, self._spec.readers)) as questions:
            validation = Validation(self._trainable, plan.settings, runtime, questions)
            self._trainable.set_training(True)
            for epoch in range(history.step // plan.steps_per_epoch, plan.settings.training.epochs):
                if not self._epoch(epoch, questions):
                    return False
                validates = plan.validates_after(epoch)
                figures, failures = validation(plan.held_out, self._worker_group) if validates else (None, {})
                history.failures |= failures
                history.end_epoch(figures)
                # The last step of an epoch is saved only after validation, so that resuming cannot skip that.
                self._save()
        if not history.has_learned:
            return False
        if self._worker_group.is_leader:
            self._publish()
        return True

    def _restore(self) -> History:
        try:
            state = load(storage.read(self._checkpoint))
            history = History(**json.loads(state.pop(_HISTORY).numpy().tobytes()))
            self._optimiser.restore(state)
        except (SafetensorError, KeyError, ValueError, TypeError) as error:
            raise Refusal(
                f"the checkpoint {self._checkpoint} is damaged ({error}). Delete it to train this adapter anew."
            ) from error
        return history

    def _epoch(self, epoch: int, questions: QuestionLoader) -> bool:
        plan, worker_group, history = self._plan, self._worker_group, self.history
        shards = [batch[worker_group.rank :: worker_group.size] for batch in plan.batches(epoch)]
        shards = shards[history.step % plan.steps_per_epoch :]

        def seed(sample: TrainingSample) -> int:
            return seed_of(plan.settings, epoch, sample.clip.sample_id)

        def prepare(sample: TrainingSample, question: Question) -> Any:
            return self._trainable.prepare(self._write(sample, question, seed(sample)))

        frame_seed = seed if self._trainable.DRAWS_FRAMES else lambda _: None
        stream = questions.each((sample for shard in shards for sample in shard), prepare, frame_seed)
        for shard in shards:
            failures = self._accumulate(zip(shard, stream, strict=False), seed)
            loss = self._optimiser.step(plan.learning_rate(history.step))
            history.losses.append(loss and round(loss, 5))
            new_failures = {sample.clip.sample_id: [failure.stage, failure.reason] for sample, failure in failures}
            for part in worker_group.gather(new_failures):
                history.failures |= part
            if self._spec.exceeds_failure_budget(self._failed):
                return False
            if time.monotonic() > self._next_checkpoint and history.step % plan.steps_per_epoch:
                self._save()
            if time.monotonic() > self._next_report:
                self._report()
        return True

    def _accumulate(
        self, examples: Iterable[tuple[TrainingSample, Any]], seed: Callable[[TrainingSample], int]
    ) -> list[tuple[TrainingSample, Failure]]:
        def attempt(group: Sequence[tuple[TrainingSample, Any]]) -> list[tuple[TrainingSample, Failure]]:
            try:
                self._optimiser.add([prepared for _, prepared in group], seed(group[0][0]))
                return []
            except Exception as error:
                failure = failure_from(error)
            return [each for one in group for each in attempt([one])] if len(group) > 1 else [(group[0][0], failure)]

        failures = []
        for group in groups(examples, self._trainable.micro_batch_size):
            failures += [(sample, found) for sample, found in group if isinstance(found, Failure)]
            if usable := [(sample, found) for sample, found in group if not isinstance(found, Failure)]:
                failures += attempt(usable)
        return failures

    def _save(self) -> None:
        """One file, so that writing a checkpoint is atomic on any store."""
        # If every sample failed so far, a checkpoint would make a resumed training skip those steps.
        if not self._worker_group.is_leader or not self.history.has_learned:
            return
        began = time.monotonic()
        self.history.seconds = round(began - self._began, 1)
        history = torch.frombuffer(bytearray(json.dumps(asdict(self.history)).encode()), dtype=torch.uint8)
        self._spec.lease.check()
        storage.write(self._checkpoint, save({**self._optimiser.state(), _HISTORY: history}))
        self._report()
        now = time.monotonic()
        self._next_checkpoint = now + _wait_after_saving(now - began)

    def _report(self) -> None:
        if self._worker_group.is_leader:
            history = self.history
            progress = {
                "adapter": self._plan.name,
                "step": history.step,
                "failed": self._failed,
                "epochs": history.epochs,
            }
            write_json(self._spec.output, folders.PROGRESS, progress)
            self._next_report = time.monotonic() + _REPORT_EVERY_SECONDS

    def _publish(self) -> None:
        plan = self._plan
        with tempfile.TemporaryDirectory(prefix="mmsi-adapter-") as draft:
            self._trainable.save(Path(draft))
            Path(draft, folders.CURVE).write_text(self.history.curve(f"Training {plan.name}"), encoding="utf-8")
            files = storage.files_under(draft)
            self._spec.lease.check()
            for name in files:
                storage.write(storage.join(plan.folder, name), Path(draft, name).read_bytes())
        write_json(plan.folder, folders.CARD, {**plan.card, "files": files, "history": asdict(self.history)})


def _wait_after_saving(seconds: float) -> float:
    """Checkpoints take at most a fiftieth of the time, however large the adapter and however slow the store."""
    return max(20.0, 50 * seconds)
