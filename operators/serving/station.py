"""What a replica does: it runs several requests' work as one batch, and gives each request its own part back."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmsi.errors import ModelError
from mmsi.records import Failure, Result
from mmsi.stretch import Question, Stretch
from operators.parcel import Parcel, Stage, failed
from operators.serving.errand import Errand, moved, reference_name, renamed
from operators.serving.scratch import Scratch
from operators.supervisor import Supervisor


class Station:
    def __init__(self, stage: Stage) -> None:
        self._supervisor = Supervisor(stage)
        if refusal := self._supervisor(Parcel(())).refusal:
            raise ModelError(refusal)
        self.scratch = Scratch()

    def __call__(self, errands: Sequence[Errand]) -> list[Errand]:
        """Requests are told apart by their scenes and sample ids. Enrolment has neither, and comes alone."""
        work = [tuple(moved(item, str(self.scratch.folder)) for item in each.parcel.work) for each in errands]
        everything = tuple(item for own in work for item in own)
        with self.scratch.holding({name: content for each in errands for name, content in each.files.items()}):
            done = self._supervisor(Parcel(everything))
            if done.refusal:  # The model could not be loaded again after a crash.
                failure = Failure(self._supervisor.stage.name, done.refusal, transient=True)
                done = Parcel((), tuple(result for item in everything for result in failed(item, failure)))
            done = replace(done, results=tuple(map(self._without_paths, done.results)))
            if self._supervisor.stage.name == "enrolment":
                return [_with_reference_files(done)]
        return [Errand(_share_of(done, own)) for own in work]

    def close(self) -> None:
        self._supervisor.close()
        self.scratch.close()

    def _without_paths(self, result: Result) -> Result:
        if result.failure is None:
            return result
        reason = result.failure.reason.replace(f"{self.scratch.folder}/", "")
        return replace(result, failure=replace(result.failure, reason=reason))


def _share_of(done: Parcel, own: Sequence[Any]) -> Parcel:
    scenes = {item.scene for item in own if isinstance(item, Stretch)}
    samples = {clip.sample_id for item in own for clip in ([item.clip] if isinstance(item, Question) else item.clips)}
    return replace(
        done,
        work=tuple(item for item in done.work if item.scene in scenes),
        results=tuple(result for result in done.results if result.sample_id in samples),
    )


def _with_reference_files(done: Parcel) -> Errand:
    """The files that enrolment cut go back with it, as if the client had sent them."""
    files = {}

    def taken(location: str) -> str:
        content = Path(location).read_bytes()
        files[name := reference_name(content, location)] = content
        return name

    return Errand(replace(done, work=tuple(renamed(scene, taken) for scene in done.work)), files)
