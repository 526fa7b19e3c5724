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
from mmsi.errors import Refusal
from mmsi.grouping import groups
from mmsi.records import Failure
from mmsi.run.record import write_json
from mmsi.stretch import Question
from mmsi.training import folders
from mmsi.training.course import Course, seed_of
from mmsi.training.examples import ExampleWriter, Lesson
from mmsi.training.history import History
from operators.training.assignment import Assignment, Ending
from operators.training.learner import Learner
from operators.training.questions import Questions, failure_from
from operators.training.team import Team
from operators.training.trainee import trainee_of
from operators.training.validation import Validation

_REPORT_EVERY_SECONDS = 2.0
_HISTORY = "history"


def train(assignment: Assignment, team: Team) -> Ending:
    failures = dict(assignment.failures)
    for course in assignment.courses:
        if card := folders.finished_card(course.folder, assignment.training_id):
            failures |= card["history"]["failures"]
            continue
        refusal = None
        try:
            training = _Training(assignment, course, team, failures)
        except Refusal as error:
            refusal = str(error)
        # If one worker cannot start, all must end, or the rest would wait for it.
        if refusal := next(filter(None, team.gather(refusal)), None):
            return Ending(refusal=refusal)
        finished = training.run()
        failures |= training.history.failures
        if not finished:
            return Ending(failures, stopped=True)
        del training  # The next adapter needs the memory.
        gc.collect()
        torch.cuda.empty_cache()
    return Ending(failures)


class _Training:
    def __init__(self, assignment: Assignment, course: Course, team: Team, failed: Mapping[str, list[str]]) -> None:
        self._assignment, self._course, self._team, self._failed_elsewhere = assignment, course, team, failed
        settings = course.settings
        torch.manual_seed(settings.training.seed)  # Every worker begins with the same weights.
        self._trainee = trainee_of(assignment.model_type)(settings, assignment.runtime)
        self._write = ExampleWriter(settings, self._trainee.media)
        self._learner = Learner(self._trainee, settings.training, team)
        self._checkpoint = folders.checkpoint_of(assignment.output, course.name)
        self.history = self._restore() if storage.exists(self._checkpoint) else History()
        self._began = time.monotonic() - self.history.seconds
        self._next_report, self._next_checkpoint = 0.0, time.monotonic() + _wait_after_saving(0)

    @property
    def _failed(self) -> int:
        return len(self._failed_elsewhere.keys() | self.history.failures.keys())

    def run(self) -> bool:
        """False if it stopped, because too many samples failed."""
        course, runtime, history = self._course, self._assignment.runtime, self.history
        with closing(Questions(course.settings, self._trainee.media, self._assignment.readers)) as questions:
            validation = Validation(self._trainee, course.settings, runtime, questions)
            self._trainee.set_training(True)
            for epoch in range(history.step // course.steps_an_epoch, course.settings.training.epochs):
                if not self._epoch(epoch, questions):
                    return False
                validates = course.validates_after(epoch)
                figures, failures = validation(course.held_out, self._team) if validates else (None, {})
                history.failures |= failures
                history.end_epoch(figures)
                # At an epoch's end only here, or a resumed training would pass over its validation.
                self._save()
        if not history.has_learned:
            return False
        if self._team.leads:
            self._publish()
        return True

    def _restore(self) -> History:
        try:
            state = load(storage.read(self._checkpoint))
            history = History(**json.loads(state.pop(_HISTORY).numpy().tobytes()))
            self._learner.restore(state)
        except (SafetensorError, KeyError, ValueError, TypeError) as error:
            raise Refusal(
                f"the checkpoint {self._checkpoint} is damaged ({error}). Delete it to train this adapter anew."
            ) from error
        return history

    def _epoch(self, epoch: int, questions: Questions) -> bool:
        course, team, history = self._course, self._team, self.history
        shares = [batch[team.rank :: team.size] for batch in course.batches(epoch)]
        shares = shares[history.step % course.steps_an_epoch :]

        def seed(lesson: Lesson) -> int:
            return seed_of(course.settings, epoch, lesson.clip.sample_id)

        def prepare(lesson: Lesson, question: Question) -> Any:
            return self._trainee.prepare(self._write(lesson, question, seed(lesson)))

        draw = seed if self._trainee.DRAWS_FRAMES else lambda _: None
        stream = questions.each((lesson for share in shares for lesson in share), prepare, draw)
        for share in shares:
            failures = self._learn(zip(share, stream, strict=False), seed)
            loss = self._learner.step(course.learning_rate(history.step))
            history.losses.append(loss and round(loss, 5))
            news = {lesson.clip.sample_id: [failure.stage, failure.reason] for lesson, failure in failures}
            for part in team.gather(news):
                history.failures |= part
            if self._assignment.is_hopeless(self._failed):
                return False
            if time.monotonic() > self._next_checkpoint and history.step % course.steps_an_epoch:
                self._save()
            if time.monotonic() > self._next_report:
                self._report()
        return True

    def _learn(
        self, examples: Iterable[tuple[Lesson, Any]], seed: Callable[[Lesson], int]
    ) -> list[tuple[Lesson, Failure]]:
        def attempt(group: Sequence[tuple[Lesson, Any]]) -> list[tuple[Lesson, Failure]]:
            try:
                self._learner.add([prepared for _, prepared in group], seed(group[0][0]))
                return []
            except Exception as error:
                failure = failure_from(error)
            return [each for one in group for each in attempt([one])] if len(group) > 1 else [(group[0][0], failure)]

        failures = []
        for group in groups(examples, self._trainee.examples_a_pass):
            failures += [(lesson, found) for lesson, found in group if isinstance(found, Failure)]
            if usable := [(lesson, found) for lesson, found in group if not isinstance(found, Failure)]:
                failures += attempt(usable)
        return failures

    def _save(self) -> None:
        """One file, so that a checkpoint is whole or absent on any store."""
        # Steps in which every sample failed would be resumed as done, even once the cause is mended.
        if not self._team.leads or not self.history.has_learned:
            return
        began = time.monotonic()
        self.history.seconds = round(began - self._began, 1)
        history = torch.frombuffer(bytearray(json.dumps(asdict(self.history)).encode()), dtype=torch.uint8)
        self._assignment.lease.check()
        storage.write(self._checkpoint, save({**self._learner.state(), _HISTORY: history}))
        self._report()
        now = time.monotonic()
        self._next_checkpoint = now + _wait_after_saving(now - began)

    def _report(self) -> None:
        if self._team.leads:
            history = self.history
            progress = {
                "adapter": self._course.name,
                "step": history.step,
                "failed": self._failed,
                "epochs": history.epochs,
            }
            write_json(self._assignment.output, folders.PROGRESS, progress)
            self._next_report = time.monotonic() + _REPORT_EVERY_SECONDS

    def _publish(self) -> None:
        course = self._course
        with tempfile.TemporaryDirectory(prefix="mmsi-adapter-") as draft:
            self._trainee.save(Path(draft))
            Path(draft, folders.CURVE).write_text(self.history.curve(f"Training {course.name}"), encoding="utf-8")
            files = storage.files_under(draft)
            self._assignment.lease.check()
            for name in files:
                storage.write(storage.join(course.folder, name), Path(draft, name).read_bytes())
        write_json(course.folder, folders.CARD, {**course.card, "files": files, "history": asdict(self.history)})


def _wait_after_saving(seconds: float) -> float:
    """Checkpoints take at most a fiftieth of the time, however large the adapter and however slow the store."""
    return max(20.0, 50 * seconds)
