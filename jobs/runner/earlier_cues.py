"""`--cues RUN`: an earlier run's cues in place of perception."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from jobs.runner.workload import Changes, Workload
from mmsi import storage
from mmsi.errors import Refusal
from mmsi.records import Result, Sample
from mmsi.run import enrolled, record
from mmsi.run.enrolment_notes import Notes
from mmsi.run.index import SampleIndex
from mmsi.run.journal import Journal
from mmsi.run.record import Fingerprints
from mmsi.settings import Settings
from mmsi.stages import registry
from mmsi.tasks import TASKS


class EarlierCues:
    def __init__(self, run: str, settings: Settings) -> None:
        self._plugin_cues = [cue.name for cue in registry.plugin_cues(settings)]
        self.run = storage.absolute(run)
        try:
            self._record = record.require(self.run)
        except Refusal as refusal:
            raise Refusal(f"--cues takes tools, gold or a run, and {refusal}") from refusal
        self._index = SampleIndex()
        self._index.add_entries(Journal(self.run, self._record.run_id).entries())
        self.enrolled = enrolled.read(self.run)

    @property
    def perceived_by(self) -> Fingerprints:
        """The fingerprints of the stages that made the cues."""
        return dict(self._record.cues.perceived_by)

    def attach(self, samples: Iterable[Sample]) -> Iterator[Sample]:
        for sample in samples:
            if entry := self._index.entry(sample.clip.sample_id):
                extra = {name: rows for name, rows in entry.result.cues.extra.items() if name in self._plugin_cues}
                sample = replace(sample, clip=replace(sample.clip, cues=replace(entry.result.cues, extra=extra)))
            yield sample

    def check(self, workload: Workload, stages: Sequence[str], *, transcript: bool = False) -> None:
        """Refuse cues that come from other media or references, or from a run that lacked a stage.

        `transcript` says whether temporal samples take any cues.
        """
        problems = [f"it has no cues from the {stage} stage" for stage in stages if stage not in self.perceived_by]
        changes, notes = Changes(), Notes.read(self.run)
        transcribed = self._record.fingerprints.get("temporal", {}).get("temporal.transcript")
        for sample in workload.index.selected():
            task, entry = TASKS[sample.clip.task], self._index.entry(sample.clip.sample_id)
            scene = sample.clip.scene
            if not (task.has_participants or (transcript and task.cues)):
                continue
            # Its ASR pool may have run for other samples only.
            if entry is None or not (task.has_participants or (transcribed and TASKS[entry.result.task].cues)):
                changes.add("no cues in it", sample.clip.sample_id)
            elif any(notes.name_now(scene, who.name) != who.name for who in workload.participants(scene)):
                changes.add("a participant who was erased from it", sample.clip.sample_id)
            else:
                now = replace(workload.inputs_of(sample.clip), question=entry.inputs.question)
                changes.compare(sample.clip.sample_id, entry.inputs, now)
        if problems := problems + changes.lines():
            advice = "Finish that run on this corpus, or leave out --cues."
            raise Refusal("\n  ".join([f"the cues of {self.run} do not belong to these samples:", *problems, advice]))

    def failures(self, workload: Workload) -> list[Result]:
        """The samples still to do that never got cues. They fail again, for the same reason."""
        entries = (self._index.entry(clip.sample_id) for clip in workload.index.pending())
        results = (entry.result for entry in entries if entry)
        return [result for result in results if result.failure and result.failure.stage != "reasoning"]
