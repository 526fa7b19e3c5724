"""The first pass over scenes without references. Its result is stored before any attribution starts."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from jobs.runner.console import Progress, say
from jobs.runner.workload import Workload
from jobs.runner.writer import RunWriter
from mmsi import storage
from mmsi.chunking import planning
from mmsi.chunking.chunk import Observations
from mmsi.errors import ModelError
from mmsi.records import Failure
from mmsi.run import enrolled
from operators.execution.batch import Batch

if TYPE_CHECKING:
    from operators.execution.ray_data import Pipeline

_STORE_EVERY_SECONDS = 30
NOBODY = Failure(
    "enrolment", "no voice and no person was found in this scene, so nobody could be enrolled. Give it references."
)


def enrol_scenes(
    scenes: Sequence[str], workload: Workload, writer: RunWriter, pipeline: "Pipeline"
) -> dict[str, Failure]:
    """Adds to `workload.enrolled`, and returns the scenes that could not be enrolled."""
    failures: dict[str, Failure] = {}
    cutting: deque[tuple[str, Any]] = deque()
    stored = time.monotonic()

    def collect(keep: int) -> None:
        while len(cutting) > keep:
            scene, started = cutting.popleft()
            batch = _checked(pipeline.wait(started))
            if batch.work and batch.work[0]:
                workload.enrolled[scene] = batch.work[0]
            else:
                failures[scene] = _first_failure([batch]) or NOBODY
            progress.done += 1

    def store() -> None:
        # The listed scenes too, so that the file can stand in for the corpus's own, unless their URIs hold secrets.
        listed = {
            scene: workload.participants(scene)
            for scene in workload.index.all_scenes()
            if workload.participants(scene) and all(storage.redact(f) == f for f in workload.reference_files([scene]))
        }
        writer.lease.check()
        enrolled.write(writer.run, workload.enrolled | listed)

    with Progress("Enrolling", len(scenes), "scene") as progress:
        try:
            for scene, batches in _observed(scenes, workload, writer, pipeline):
                failure = _first_failure(batches)
                chunks = [chunk for batch in batches for chunk in batch.work]
                # A passing fault would freeze a partial enrolment. A broken recording only adds nobody.
                if failure and (failure.transient or not chunks):
                    failures[scene] = failure
                    progress.done += 1
                    continue
                voices = tuple(voice for chunk in chunks for voice in chunk.voices)
                faces = tuple(face for chunk in chunks for face in chunk.faces)
                observations = Observations(enrolled.folder_of(writer.run, scene), voices, faces)
                cutting.append((scene, pipeline.enrol(Batch((observations,)))))
                collect(keep=pipeline.plan.decode.actors)
                if time.monotonic() - stored > _STORE_EVERY_SECONDS:
                    store()
                    stored = time.monotonic()
            collect(keep=0)
        finally:
            if workload.enrolled:
                store()
    lost = Failure("enrolment", f"a worker was lost while this scene was enrolled. {pipeline.last_error}", True)
    failures |= {scene: lost for scene in scenes if scene not in workload.enrolled and scene not in failures}
    if count := len(scenes) - len(failures):
        say(f"Enrolled {count:,} scene{'s' * (count > 1)} into {storage.join(writer.run, enrolled.TABLE)}.")
    return failures


def _observed(
    scenes: Sequence[str], workload: Workload, writer: RunWriter, pipeline: "Pipeline"
) -> Iterator[tuple[str, list[Batch]]]:
    """Each scene with its perceived batches, as soon as the last of them is back."""
    expected: Counter[str] = Counter()

    def batches() -> Iterator[Batch]:
        for scene in scenes:
            # All its samples, selected or not, so that who is who does not depend on --limit or --split.
            clips = (sample.clip for sample in workload.index.of_scene(scene))
            for chunk in planning.enrolment_chunks(scene, clips):
                expected[scene] += 1
                yield Batch((chunk,), label=scene)

    arrived: dict[str, list[Batch]] = defaultdict(list)
    with closing(pipeline.stream(batches(), samples=len(scenes), enrolling=True)) as stream:
        for batch in map(_checked, stream):
            writer.note(batch.timings)
            arrived[batch.label].append(batch)
            if len(arrived[batch.label]) == expected[batch.label]:
                yield batch.label, arrived.pop(batch.label)


def _checked(batch: Batch) -> Batch:
    if batch.refusal:
        raise ModelError(batch.refusal)
    return batch


def _first_failure(batches: Sequence[Batch]) -> Failure | None:
    failures = [result.failure for batch in batches for result in batch.results if result.failure]
    return max(failures, key=lambda failure: failure.transient, default=None)
