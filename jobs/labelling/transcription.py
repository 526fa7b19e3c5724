"""Enrolling each recording's people, and then transcribing and attributing it once, part by part."""

import math
from collections.abc import Sequence
from dataclasses import replace

from jobs.labelling.session import Session, corpus_in_memory
from jobs.runner.enrolment import NOBODY, enrol_scenes
from jobs.runner.execution import Execution, explaining
from jobs.runner.workload import Workload
from mmsi import storage
from mmsi.attribution.turns import joined
from mmsi.chunking.planning import CHUNK_SECONDS
from mmsi.chunking.windows import GRID_SECONDS
from mmsi.labelling.recordings import Recording, heard
from mmsi.records import Failure, Participant, Result, Sample, Utterance
from mmsi.run import enrolled
from mmsi.run.journal import ENTRY, Entry, Log
from operators.execution.batch import Batch

_OPERATOR = "operators.decode.whole:DecodeParts"


class Transcripts:
    """The recordings' turns. They stay in the workload's index, on disk, until one recording's are asked for."""

    def __init__(self, session: Session, recordings: Sequence[Recording]) -> None:
        job = session.job
        self._session, self._recordings = session, recordings
        # Parts are known by their path below the folder, so that it can be mounted elsewhere.
        given = job.references.scenes if job.names_people else {}
        corpus = corpus_in_memory(storage.join(job.listing.folder, "samples"), given)
        parts = (Sample(clip, 0) for recording in recordings if "asr" in job.stages for clip in recording.parts())
        self.workload = Workload(corpus, replace(job.request, limit=None), parts)
        self.workload.enrolled = enrolled.read(job.output) if job.names_people else {}
        self.workload.index.add_versions((each.video, each.measure.version) for each in recordings)
        self.workload.reads_media = True

    def hear(self) -> bool:
        """False if it stopped early, because too many parts failed."""
        session, workload = self._session, self.workload
        log = session.writer.log("heard", ENTRY)
        workload.look_at_references(workload.index.scenes())
        workload.resume(log.entries(), retry_failed=session.job.request.retry_failed, redo_changed=True)
        failures = self._enrol()
        if not workload.index.count_pending():
            return True
        hearing = _Transcribing(session, workload, log)
        lost = [clip for clip in workload.index.pending() if clip.scene in failures]
        hearing.record(Result(clip.sample_id, clip.task, failure=failures[clip.scene]) for clip in lost)
        return hearing.run()

    def participants(self, recording: Recording) -> tuple[Participant, ...]:
        return self.workload.participants(recording.scene)

    def is_heard(self, recording: Recording) -> bool:
        return "asr" not in self._session.job.stages or None not in self._entries(recording)

    def turns(self, recording: Recording) -> list[Utterance]:
        turns = [turn for entry in self._entries(recording) if entry for turn in entry.result.cues.utterances]
        # By the paper's rule, Whisper's segments are the turns.
        return turns if self._session.job.settings.attribution == "paper" else joined(turns)

    def failure(self, recording: Recording) -> Failure | None:
        entries = self._entries(recording)
        failures = [entry.result.failure for entry in entries if entry and entry.result.failure]
        if not failures:
            return recording.measure.failure
        share = f" ({len(failures)} of its {len(entries)} parts failed)" if len(entries) > 1 else ""
        return Failure(failures[0].stage, failures[0].reason + share, any(each.transient for each in failures))

    def _entries(self, recording: Recording) -> list[Entry | None]:
        return [self.workload.index.entry(clip.sample_id) for clip in recording.parts()]

    def _enrol(self) -> dict[str, Failure]:
        """Returns the scenes whose enrolment failed. Finding nobody is none: it only leaves no questions."""
        session, workload = self._session, self.workload
        scenes = workload.scenes_without_references(pending=True)
        if not (scenes and session.job.names_people):
            return {}
        from operators.execution.ray_data import Pipeline  # Importing Ray Data takes seconds.

        wanted, pinned = set(scenes), session.job.models
        pictured = any(each.measure.has_picture for each in self._recordings if each.scene in wanted)
        plan = session.plan(("speaker", "people") if pictured else ("speaker",), workload.index.count_pending())
        pipeline = Pipeline(pinned.settings, plan, pinned.revisions_by_name)
        with explaining(pipeline, session.cluster):
            failures = enrol_scenes(scenes, workload, session.writer, pipeline)
        workload.look_at_references(scenes)
        return {scene: failure for scene, failure in failures.items() if failure != NOBODY}


class _Transcribing(Execution):
    TITLE, UNIT = "Transcribing", "part"

    def __init__(self, session: Session, workload: Workload, log: Log[Entry]) -> None:
        from operators.execution.ray_data import Pipeline

        job, plan = session.job, session.plan(("asr", "speaker"), workload.index.count_pending())
        super().__init__(workload, session.writer, plan, job.models, job.request.max_failures, session.cluster)
        self._pipeline = Pipeline(job.settings, plan, job.models.revisions_by_name, decoder=_OPERATOR, finish=_finish)
        self._store = log.add

    def _enrol(self) -> None:
        """That came first, with pools of its own."""

    def _clips_a_batch(self) -> int:
        return math.ceil(self._pipeline.plan.pools[0].batch_size * GRID_SECONDS / CHUNK_SECONDS)


def _finish(batch: Batch) -> list[Batch]:
    results = (result for chunk in batch.work for result in heard(chunk))
    return [replace(batch, work=(), results=(*batch.results, *results))]
