"""The first pass over scenes without references. Its result is stored before any attribution starts."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from jobs.runner.console import say
from jobs.runner.passes import Pass
from jobs.runner.same_people import SamePeople
from jobs.runner.workload import Workload
from jobs.runner.writer import RunWriter
from mmsi import storage
from mmsi.chunking import planning
from mmsi.chunking.chunk import Enrolment, Observations
from mmsi.corpus.problems import counted
from mmsi.records import Failure
from mmsi.run import enrolled
from mmsi.settings import Settings
from mmsi.stages import registry
from operators.execution.batch import ENROL, Batch, OperatorSpec
from operators.execution.executor import Executor
from operators.execution.pipeline import Pipeline
from operators.runtime import Runtime

_STORE_EVERY_SECONDS = 30
NOBODY = Failure(
    "enrolment", "no voice and no person was found in this scene, so nobody could be enrolled. Give it references."
)


class EnrolmentPass(Pass):
    TITLE, UNIT = "Enrolling", "scene"

    def __init__(self, workload: Workload, writer: RunWriter[Any], executor: Executor, pipeline: Pipeline) -> None:
        self._workload = workload
        self._scenes = scenes_to_enrol(workload, pipeline.settings)
        self._notes = workload.notes
        shared = pipeline.settings.enrolment.same_people
        self._same_people = (
            SamePeople(self._notes, workload.enrolled, pipeline.settings.faces.same_person) if shared else None
        )
        self._pending = dict.fromkeys(self._scenes, 0)  # With the number of each one's chunks.
        self._arrived: dict[str, dict[str, Batch]] = defaultdict(dict)
        self._cutting: deque[tuple[str, Callable[[], Batch]]] = deque()
        self._failures: dict[str, Failure] = {}
        self._stored_at = time.monotonic()
        stages = [pool.stage for pool in pipeline.plan.pools if registry.get(pool.stage).enrols]
        super().__init__(writer, executor, replace(pipeline, plan=pipeline.plan.only(stages), finish=_without_media))

    def enrol(self) -> dict[str, Failure]:
        """Adds to `workload.enrolled`, and returns the scenes that could not be enrolled."""
        if not self._scenes:
            return {}
        try:
            self.run()
        finally:
            self._store()
        if count := len(self._scenes) - len(self._failures):
            say(f"Enrolled {counted(count, 'scene')} into {storage.join(self.writer.run, enrolled.TABLE)}.")
        self._workload.look_at_references(self._scenes)
        return self._failures

    def count_pending(self) -> int:
        return len(self._pending)

    def batches(self, singly: bool) -> Iterator[Batch]:
        for scene in list(self._pending):
            # All its samples, selected or not, so that who is who does not depend on --limit or --split.
            clips = (sample.clip for sample in self._workload.index.of_scene(scene))
            given = self._workload.given(scene)
            planned = (replace(chunk, participants=given) for chunk in planning.enrolment_chunks(scene, clips))
            chunks = {f"{n:08d} {scene}": chunk for n, chunk in enumerate(planned)}
            self._pending[scene] = len(chunks)
            missing = [label for label in chunks if label not in self._arrived[scene]]
            yield from (Batch((chunks[label],), label=label) for label in missing)

    def take(self, batch: Batch) -> bool:
        scene = batch.label.partition(" ")[2]
        if scene in self._pending:
            self._arrived[scene][batch.label] = batch
            if not self._same_people:
                self._finish(scene)
            # In the scenes' order, since each one's names follow from those before it.
            while self._same_people and self._pending and self._finish(next(iter(self._pending))):
                self._collect(keep=0)
        self._collect(keep=self.pipeline.plan.decode.actors if self._pending else 0)
        if time.monotonic() - self._stored_at > _STORE_EVERY_SECONDS:
            self._store()
        return True

    def _finish(self, scene: str) -> bool:
        """False while some of its chunks are still to come."""
        if not self._arrived[scene] or len(self._arrived[scene]) < self._pending[scene]:
            return False
        del self._pending[scene]
        self._cut_references(scene, [each for _, each in sorted(self._arrived.pop(scene).items())])
        return True

    def give_up(self, reason: str) -> None:
        for scene in list(self._pending):
            if self._finish(scene):
                self._collect(keep=0)
        self._collect(keep=0)
        self._failures |= dict.fromkeys(self._pending, Failure("enrolment", reason, transient=True))

    def _cut_references(self, scene: str, batches: Sequence[Batch]) -> None:
        failure, chunks = _first_failure(batches), [chunk for batch in batches for chunk in batch.work]
        # A passing fault would freeze a partial enrolment. A broken recording only adds nobody.
        if failure and (failure.transient or not chunks):
            self._failures[scene] = failure
            self.progress.done += 1
            return
        observed = Observations.of(enrolled.folder_of(self.writer.run, scene), chunks)
        work = Batch(
            (self._same_people.told(scene, observed) if self._same_people and not observed.given else observed,)
        )
        settings = self.pipeline.settings
        spec = OperatorSpec("enrolment", ENROL, settings, Runtime(), settings.people.deadline)
        self._cutting.append((scene, self.executor.submit(spec, work)))

    def _collect(self, keep: int) -> None:
        while len(self._cutting) > keep:
            scene, wait = self._cutting.popleft()
            batch = self.checked(replace(wait(), timings=()))
            if batch.work and batch.work[0].participants:
                self._add(scene, batch.work[0])
            else:
                self._failures[scene] = _first_failure([batch]) or NOBODY
            self.progress.done += 1

    def _add(self, scene: str, enrolment: Enrolment) -> None:
        self._workload.enrolled[scene] = enrolment.participants
        self._notes.warnings.pop(scene, None)
        if enrolment.warnings:
            self._notes.warnings[scene] = enrolment.warnings
        if self._same_people and enrolment.prints:
            self._same_people.add(scene, enrolment)

    def _store(self) -> None:
        workload, self._stored_at = self._workload, time.monotonic()
        if not workload.enrolled:
            return
        # The listed scenes too, so that the file can stand in for the corpus's own, unless their URIs hold secrets.
        listed = {
            scene: workload.participants(scene)
            for scene in workload.index.all_scenes()
            if workload.participants(scene) and all(storage.redact(f) == f for f in workload.reference_files([scene]))
        }
        self.writer.lease.check()
        self._notes.write(self.writer.run)
        enrolled.write(self.writer.run, workload.enrolled | listed)


def scenes_to_enrol(workload: Workload, settings: Settings) -> list[str]:
    """With `faces.enabled=true`, also those whose references give somebody only a voice or only a picture."""
    partial = workload.scenes_to_complete() if settings.faces.enabled is True else []
    return [*workload.scenes_without_references(pending=True), *partial]


def _without_media(batch: Batch) -> list[Batch]:
    return [replace(batch, work=tuple(replace(each, sound=None, frames={}, transcriptions=()) for each in batch.work))]


def _first_failure(batches: Sequence[Batch]) -> Failure | None:
    failures = [result.failure for batch in batches for result in batch.results if result.failure]
    return max(failures, key=lambda failure: failure.transient, default=None)
