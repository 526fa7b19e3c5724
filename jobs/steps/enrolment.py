"""The first pass over scenes without references. Its result is stored before any attribution starts."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from jobs.steps.console import Progress, say
from jobs.steps.workload import Workload
from jobs.steps.writer import RunWriter
from mmsi import planning, storage
from mmsi.errors import ModelError
from mmsi.records import Failure
from mmsi.run import enrolled
from mmsi.stretch import Sightings
from operators.parcel import Parcel

if TYPE_CHECKING:
    from operators.pipeline import Pipeline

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
            parcel = _checked(pipeline.wait(started))
            if parcel.work and parcel.work[0]:
                workload.enrolled[scene] = parcel.work[0]
            else:
                failures[scene] = _first_failure([parcel]) or NOBODY
            progress.done += 1

    def store() -> None:
        # The listed scenes too, so that the file can stand in for the corpus's own, unless their URIs hold secrets.
        listed = {
            scene: workload.participants(scene)
            for scene in workload.ledger.all_scenes()
            if workload.participants(scene) and all(storage.redact(f) == f for f in workload.reference_files([scene]))
        }
        writer.lease.check()
        enrolled.write(writer.run, workload.enrolled | listed)

    with Progress("Enrolling", len(scenes), "scene") as progress:
        try:
            for scene, parcels in _sighted(scenes, workload, writer, pipeline):
                failure = _first_failure(parcels)
                stretches = [stretch for parcel in parcels for stretch in parcel.work]
                # A passing fault would freeze a partial enrolment. A broken recording only adds nobody.
                if failure and (failure.transient or not stretches):
                    failures[scene] = failure
                    progress.done += 1
                    continue
                voices = tuple(voice for stretch in stretches for voice in stretch.voices)
                faces = tuple(face for stretch in stretches for face in stretch.faces)
                sightings = Sightings(enrolled.folder_of(writer.run, scene), voices, faces)
                cutting.append((scene, pipeline.enrol(Parcel((sightings,)))))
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


def _sighted(
    scenes: Sequence[str], workload: Workload, writer: RunWriter, pipeline: "Pipeline"
) -> Iterator[tuple[str, list[Parcel]]]:
    """Each scene with its perceived parcels, as soon as the last of them is back."""
    expected: Counter[str] = Counter()

    def parcels() -> Iterator[Parcel]:
        for scene in scenes:
            # All its samples, selected or not, so that who is who does not depend on --limit or --split.
            clips = (sample.clip for sample in workload.ledger.of_scene(scene))
            for stretch in planning.enrolment_stretches(scene, clips):
                expected[scene] += 1
                yield Parcel((stretch,), label=scene)

    arrived: dict[str, list[Parcel]] = defaultdict(list)
    with closing(pipeline.stream(parcels(), samples=len(scenes), enrolling=True)) as stream:
        for parcel in map(_checked, stream):
            writer.note(parcel.visits)
            arrived[parcel.label].append(parcel)
            if len(arrived[parcel.label]) == expected[parcel.label]:
                yield parcel.label, arrived.pop(parcel.label)


def _checked(parcel: Parcel) -> Parcel:
    if parcel.refusal:
        raise ModelError(parcel.refusal)
    return parcel


def _first_failure(parcels: Sequence[Parcel]) -> Failure | None:
    failures = [result.failure for parcel in parcels for result in parcel.results if result.failure]
    return max(failures, key=lambda failure: failure.transient, default=None)
