"""Enrolling each recording's people, and then transcribing and attributing it once, part by part."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from jobs.labelling.pipelines import Pipelines
from jobs.labelling.preparing import Setup
from jobs.runner.console import say
from jobs.runner.enrolment import NOBODY, EnrolmentPass, scenes_to_enrol
from jobs.runner.passes import SamplePass
from jobs.runner.workload import Workload
from jobs.runner.writer import RunWriter
from mmsi import storage
from mmsi.attribution.turns import joined
from mmsi.chunking.planning import CHUNK_SECONDS
from mmsi.chunking.windows import GRID_SECONDS
from mmsi.corpus import Corpus
from mmsi.corpus.problems import listing
from mmsi.corpus.references import References
from mmsi.labelling.recordings import Recording, transcribed
from mmsi.records import Cues, Failure, Participant, Sample, Utterance
from mmsi.run.journal import ENTRY, Entry
from mmsi.stages import FRAMES, registry
from operators.execution.batch import Batch

_OPERATOR = "operators.decode.whole:DecodeParts"


class Transcripts:
    """The recordings' turns. They stay in the workload's index, on disk, until one recording's are asked for."""

    def __init__(self, setup: Setup, writer: RunWriter[Any], recordings: Sequence[Recording]) -> None:
        self._setup, self._writer, self._recordings = setup, writer, recordings
        # Parts are known by their path below the folder, so that it can be mounted elsewhere.
        given = setup.references.scenes if setup.names_people else {}
        corpus = corpus_in_memory(storage.join(setup.listing.folder, "samples"), given)
        parts = (Sample(clip, 0) for recording in recordings if "asr" in setup.stages for clip in recording.parts())
        self.workload = Workload(corpus, replace(setup.request, limit=None), parts)
        if setup.names_people:
            self.workload.take_enrolment(setup.output)
        self.workload.index.add_versions((each.video, each.measure.version) for each in recordings)
        # The speakers of given transcripts take part, whether or not the references list them.
        self._named: dict[str, tuple[Participant, ...]] = {}
        for each in recordings if setup.transcripts else ():
            known = self.participants(each)
            speakers = (
                self.workload.notes.name_now(each.scene, name) for name in setup.transcripts[each.name].speakers
            )
            new = [name for name in speakers if name not in {who.name for who in known}]
            self._named[each.scene] = (*known, *map(Participant, new))
            if new and given.get(each.scene):
                say(f"Note: {listing(new)} spoke in {each.name}, and the references of {each.scene} lack them.")

    def transcribe(self, pipelines: Pipelines) -> bool:
        """False if it stopped early, because too many parts failed."""
        request, workload = self._setup.request, self.workload
        log = self._writer.log("heard-", ENTRY)
        workload.look_at_references(workload.index.scenes())
        workload.resume(log.entries(), retry_failed=request.retry_failed, redo_changed=True)
        if not (parts := workload.index.count_pending()):
            return True
        failures = self._enrol(pipelines, parts)
        stages = self._usable(pipelines.transcribing, set(workload.index.scenes(pending=True)))
        pipeline = replace(pipelines.of(stages, parts), decoder=_OPERATOR, finish=_finish)
        transcribing = _TranscribingPass(workload, self._writer, pipelines.executor, pipeline, request.max_failures)
        transcribing.store = log.add
        transcribing.fail(lambda clip: failures.get(clip.scene))
        return transcribing.run()

    def participants(self, recording: Recording) -> tuple[Participant, ...]:
        return self._named.get(recording.scene) or self.workload.participants(recording.scene)

    def is_transcribed(self, recording: Recording) -> bool:
        return "asr" not in self._setup.stages or None not in self._entries(recording)

    def turns(self, recording: Recording) -> list[Utterance]:
        if given := self._setup.transcripts.get(recording.name):
            cues = Cues(() if recording.measure.failure else tuple(given.turns()))
            return list(cues.renamed(partial(self.workload.notes.name_now, recording.scene)).utterances)
        turns = [turn for entry in self._entries(recording) if entry for turn in entry.result.cues.utterances]
        # By the paper's rule, Whisper's segments are the turns.
        return turns if self._setup.settings.attribution == "paper" else joined(turns)

    def failure(self, recording: Recording) -> Failure | None:
        entries = self._entries(recording)
        failures = [entry.result.failure for entry in entries if entry and entry.result.failure]
        if not failures:
            return recording.measure.failure
        share = f" ({len(failures)} of its {len(entries)} parts failed)" if len(entries) > 1 else ""
        return Failure(failures[0].stage, failures[0].reason + share, any(each.transient for each in failures))

    def _entries(self, recording: Recording) -> list[Entry | None]:
        return [self.workload.index.entry(clip.sample_id) for clip in recording.parts()]

    def _usable(self, stages: Sequence[str], scenes: Collection[str]) -> list[str]:
        pictured = any(each.measure.has_picture for each in self._recordings if each.scene in scenes)
        return [stage for stage in stages if pictured or FRAMES not in registry.get(stage).needs]

    def _enrol(self, pipelines: Pipelines, parts: int) -> dict[str, Failure]:
        """Returns the scenes whose enrolment failed. Finding nobody is none: it only leaves no questions."""
        scenes = set(scenes_to_enrol(self.workload, self._setup.settings))
        if not (scenes and self._setup.names_people):
            return {}
        stages = self._usable(pipelines.enrolling, scenes)
        pipelines.keep_loaded(stages, parts)
        failures = EnrolmentPass(self.workload, self._writer, pipelines.executor, pipelines.of(stages, parts)).enrol()
        return {scene: failure for scene, failure in failures.items() if failure != NOBODY}


def corpus_in_memory(manifest: str, scenes: Mapping[str, tuple[Participant, ...]]) -> Corpus:
    """For a workload that is handed its samples, and so only asks who is in them."""
    return Corpus(manifest, 0, [], References(scenes=dict(scenes)), "")


class _TranscribingPass(SamplePass):
    TITLE, UNIT = "Transcribing", "part"

    def clips_a_batch(self) -> int:
        return math.ceil(self.pipeline.plan.pools[0].batch_size * GRID_SECONDS / CHUNK_SECONDS)


def _finish(batch: Batch) -> list[Batch]:
    results = (result for chunk in batch.work for result in transcribed(chunk))
    return [replace(batch, work=(), results=(*batch.results, *results))]
