"""What a replica does: it runs several requests' work as one batch, and gives each request its own part back."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmsi.chunking.chunk import Chunk, Enrolment, Question
from mmsi.errors import ModelError
from mmsi.records import Failure, Result
from operators.execution.batch import Batch, OperatorSpec, failed
from operators.execution.supervisor import Supervisor
from operators.serving.payload import Payload, moved, reference_name, renamed
from operators.serving.scratch import Scratch


class StageReplica:
    def __init__(self, spec: OperatorSpec) -> None:
        self._supervisor = Supervisor(spec)
        if refusal := self._supervisor(Batch(())).refusal:
            raise ModelError(refusal)
        self.scratch = Scratch()

    def __call__(self, payloads: Sequence[Payload]) -> list[Payload]:
        """Requests are told apart by their scenes and sample ids. Enrolment has neither, and comes alone."""
        work = [tuple(moved(item, str(self.scratch.folder)) for item in each.batch.work) for each in payloads]
        everything = tuple(item for own in work for item in own)
        with self.scratch.holding({name: content for each in payloads for name, content in each.files.items()}):
            done = self._supervisor(Batch(everything))
            if done.refusal:  # The model could not be loaded again after a crash.
                failure = Failure(self._supervisor.spec.name, done.refusal, transient=True)
                done = Batch((), tuple(result for item in everything for result in failed(item, failure)))
            done = replace(done, results=tuple(map(self._without_paths, done.results)))
            if self._supervisor.spec.name == "enrolment":
                return [_with_reference_files(done)]
        return [Payload(_part_for(done, own)) for own in work]

    def close(self) -> None:
        self._supervisor.close()
        self.scratch.close()

    def _without_paths(self, result: Result) -> Result:
        if result.failure is None:
            return result
        reason = result.failure.reason.replace(f"{self.scratch.folder}/", "")
        return replace(result, failure=replace(result.failure, reason=reason))


def _part_for(done: Batch, own: Sequence[Any]) -> Batch:
    scenes = {item.scene for item in own if isinstance(item, Chunk)}
    samples = {clip.sample_id for item in own for clip in ([item.clip] if isinstance(item, Question) else item.clips)}
    return replace(
        done,
        work=tuple(item for item in done.work if item.scene in scenes),
        results=tuple(result for result in done.results if result.sample_id in samples),
    )


def _with_reference_files(done: Batch) -> Payload:
    """The files that enrolment cut go back with it, as if the client had sent them."""
    files = {}

    def taken(location: str) -> str:
        content = Path(location).read_bytes()
        files[name := reference_name(content, location)] = content
        return name

    return Payload(
        replace(done, work=tuple(Enrolment(renamed(scene.participants, taken)) for scene in done.work)), files
    )
