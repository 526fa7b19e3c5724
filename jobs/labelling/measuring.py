"""The first pass: how long each recording is, and whether it has sound and a picture."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from jobs.labelling.pipelines import Pipelines
from jobs.labelling.preparing import Setup
from jobs.runner.console import say
from jobs.runner.passes import Pass
from jobs.runner.writer import RunWriter
from mmsi.chunking.chunk import Chunk
from mmsi.corpus.problems import listing
from mmsi.errors import Refusal
from mmsi.labelling.recordings import MediaInfo, Recording
from mmsi.labelling.reviews import Reviews
from mmsi.records import Clip, Failure
from mmsi.run import enrolled
from mmsi.run.enrolment_notes import Notes
from mmsi.run.journal import Log
from operators.execution.batch import Batch

_OPERATOR = "operators.decode.whole:MeasureRecordings"


def stored_measures(setup: Setup, writer: RunWriter[Any]) -> tuple[Log[MediaInfo], dict[str, MediaInfo]]:
    """Refuses a run that knows none of the job's recordings: its labels would all be dropped."""
    log = writer.log("measured-", TypeAdapter(MediaInfo))
    known = {each.name: each for each in log.entries()}
    if known and known.keys().isdisjoint(setup.listing.videos):
        raise Refusal(
            f"{setup.output} holds the labels of other recordings, such as {next(iter(known))}, and none of these. "
            f"Each is known by its path below the common folder of VIDEOS, which is now {setup.listing.folder}. "
            "Choose another --output, or pass --overwrite to discard that run's results."
        )
    return log, known


def measure(
    setup: Setup, writer: RunWriter[Any], pipelines: Pipelines, log: Log[MediaInfo], known: dict[str, MediaInfo]
) -> list[Recording]:
    """The job's recordings. Only those that are new, or whose file has changed, are opened."""
    if gone := known.keys() - setup.listing.videos.keys():
        say(f"Note: {len(gone):,} recordings are gone, such as {min(gone)}, so the tables and labels leave them out.")
    changed = [name for name, version in setup.versions.items() if name in known and known[name].version != version]
    if changed:
        say(f"Note: {len(changed):,} recordings have changed, such as {changed[0]}, and are labelled again.")
        # Before the new version is noted, or a crash in between would leave it with the old one's people.
        if not (stored := enrolled.read(setup.output)).keys().isdisjoint(changed):
            _warn_of_new_enrolment(setup.output, stored.keys() & changed)
            writer.lease.check()
            enrolled.write(setup.output, {scene: stored[scene] for scene in stored.keys() - set(changed)})

    def is_settled(name: str) -> bool:
        failure = known[name].failure if name in known else None
        retried = failure and (failure.transient or setup.request.retry_failed)
        return name in known and known[name].version == setup.versions[name] and not retried

    def store(found: MediaInfo) -> None:
        known[found.name] = replace(found, version=setup.versions[found.name])
        log.add(known[found.name])

    for name in setup.versions:
        if (given := setup.transcripts.get(name)) and not given.has_media and not is_settled(name):
            store(MediaInfo(name, duration=given.seconds))
    if waiting := {name: setup.listing.videos[name] for name in setup.versions if not is_settled(name)}:
        _MeasuringPass(writer, pipelines, waiting, store).run()
    return [Recording(setup.listing.videos[name], setup.scenes[name], known[name]) for name in setup.versions]


def _warn_of_new_enrolment(run: str, scenes: set[str]) -> None:
    if erased := sorted(scenes & Notes.read(run).erased.keys()):
        say(f"Warning: those erased from {listing(erased)} are enrolled anew. Check them, and repeat `mmsi erase`.")
    if named := sorted(scenes & Reviews(run).names.keys()):
        say(f"Warning: {listing(named)} will be enrolled anew. Check that the names given in review still fit.")


class _MeasuringPass(Pass):
    TITLE, UNIT = "Measuring", "recording"

    def __init__(
        self, writer: RunWriter[Any], pipelines: Pipelines, videos: dict[str, str], store: Callable[[MediaInfo], None]
    ) -> None:
        self._pending, self._store = videos, store
        super().__init__(writer, pipelines.executor, replace(pipelines.of((), len(videos)), decoder=_OPERATOR))

    def count_pending(self) -> int:
        return len(self._pending)

    def batches(self, singly: bool) -> Iterator[Batch]:
        for name, video in list(self._pending.items()):
            yield Batch((Chunk(video, name, (), (Clip(name, name, "", video),)),))

    def take(self, batch: Batch) -> bool:
        for found in (*batch.work, *(MediaInfo(each.sample_id, failure=each.failure) for each in batch.results)):
            if self._pending.pop(found.name, None):  # Ray runs a task again when it loses the node with its output.
                self._store(found)
                self.progress.done += 1
                self.progress.failed += found.failure is not None
        return True

    def give_up(self, reason: str) -> None:
        failure = Failure("worker", reason, transient=True)
        self.take(Batch(tuple(MediaInfo(name, failure=failure) for name in self._pending)))
