"""The cues of the samples to train on: a run of their own, which resumes like any other and has no reasoner."""

from dataclasses import replace
from functools import partial

from jobs.evaluation.publishing import Tally, publish_tables, samples_digest
from jobs.runner.corpus_job import CorpusJob
from jobs.runner.writer import RunWriter
from jobs.training.selection import Selection
from mmsi.records import Sample
from mmsi.run import fingerprint, ownership
from mmsi.run.failure_budget import NO_LIMIT
from mmsi.run.record import Fingerprints, Record, Status
from mmsi.stages import registry
from mmsi.stages.pools import Plan
from operators.execution.executor import Executor
from operators.execution.pipeline import Pipeline, into_cues

_DECODER = "operators.decode.operator:DecodeForCues"


class CuesJob(CorpusJob[Record]):
    HAS_REASONER = False

    def __init__(self, selection: Selection, output: str, executor: Executor, *, overwrite: bool) -> None:
        self._chosen = selection.chosen
        # The training counts failures, against its own budget.
        request = replace(selection.request, split=None, limit=None, max_failures=NO_LIMIT, overwrite=overwrite)
        super().__init__(request, replace(selection.checked, settings=selection.settings, output=output), executor)

    def wants(self, sample: Sample) -> bool:
        return sample.clip.sample_id in self._chosen

    def own_fingerprints(self) -> Fingerprints:
        return fingerprint.fingerprints(self.stages, self.settings, self.models.revisions) | {
            "cues": {"--cues": self.request.cues, "--stage": list(self.settings.stages)},
            "temporal": {"temporal.transcript": self.settings.temporal.transcript},
        }

    def new_record(self) -> Record:
        return Record(**self.record_fields(), kind="cues")

    def require_own_kind(self, stored: Record) -> None:
        # The first release kept these cues as an evaluation, whose report showed no sample.
        if stored.kind != "evaluation" or stored.settings["report"]["samples"]:
            super().require_own_kind(stored)

    def differences(self, stored: Record) -> list[str]:
        """Of the temporal settings, which the first release stored whole, only one bears on cues."""
        was = stored.fingerprints.get("temporal", {}).get("temporal.transcript")
        earlier = {} if was is None else {"temporal": {"temporal.transcript": was}}
        others = {stage: own for stage, own in stored.fingerprints.items() if stage != "temporal"}
        return fingerprint.differences(others | earlier, self.fingerprints)

    def is_finished(self, stored: Record) -> bool:
        return self.is_intact(stored) and stored.samples_digest == samples_digest(self.workload)

    def pipeline(self, plan: Plan) -> Pipeline:
        return replace(super().pipeline(plan), decoder=_DECODER, finish=partial(into_cues, settings=self.settings))

    def run(self, writer: RunWriter[Record]) -> Status:
        self.work(writer)
        record, tally = writer.record, Tally()
        files = publish_tables(writer, self.workload, registry.plugin_cues(self.settings))
        of_evaluation = record.model_copy(update={"kind": "evaluation", "status": "complete"})
        ownership.remove(self.output, sorted(set(ownership.published_files(self.output, of_evaluation)) - set(files)))
        for _, result in self.workload.index.finished():
            tally.add(result)
        tally.fill_in(record, self.workload)
        record.files = files
        return "complete"
