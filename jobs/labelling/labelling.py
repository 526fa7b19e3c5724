"""A labelling job: measure, enrol, transcribe, ask, publish."""

import time
from contextlib import closing

from jobs.evaluation.publishing import SCORING_SECTIONS
from jobs.labelling import answering
from jobs.labelling.measuring import measure, stored_measures
from jobs.labelling.moving import followed
from jobs.labelling.pipelines import Pipelines
from jobs.labelling.preparing import LabellingRequest, Setup, prepare
from jobs.labelling.publishing import publish
from jobs.labelling.transcription import Transcripts
from jobs.runner import lifecycle
from jobs.runner.console import say
from jobs.runner.lifecycle import Outcome
from jobs.runner.run_job import RunJob, model_fields
from jobs.runner.writer import RunWriter
from mmsi import storage
from mmsi.labelling.reviews import Reviews
from mmsi.run import enrolled, fingerprint, inputs, layout
from mmsi.run.record import LabellingRecord, Status
from operators.execution.executor import Executor


def label(request: LabellingRequest, executor: Executor) -> Outcome[LabellingRecord]:
    began = time.monotonic()
    return lifecycle.run(Labelling(prepare(request, executor), executor), began)


class Labelling(RunJob[LabellingRecord]):
    enrols = True

    def __init__(self, setup: Setup, executor: Executor) -> None:
        self.request, self.output, self.fingerprints = setup.request, setup.output, setup.fingerprints
        self._setup, self._pipelines = setup, Pipelines(setup, executor)

    def inputs(self) -> list[str | None]:
        return [self._setup.references.location]

    def new_record(self) -> LabellingRecord:
        setup = self._setup
        return LabellingRecord(
            **model_fields(setup.profile, setup.models, setup.stages),
            corpus=storage.join(self.output, layout.QUESTIONS, "samples.jsonl"),
            labelling={"videos": setup.listing.folder, "references": setup.references.location},
            counts={"samples": 0},
        )

    def is_finished(self, stored: LabellingRecord) -> bool:
        return self.is_intact(stored) and stored.labelling["digest"] == self._digest(Reviews(self.output))

    def open(self, writer: RunWriter[LabellingRecord], resumed: LabellingRecord | None) -> None:
        self._log, self._measures = stored_measures(self._setup, writer)
        if self._setup.versions.keys() - self._measures.keys():
            self._pipelines.check_cluster(writer.lease.location)
        self.discards_enrolment = not resumed and enrolled.is_replaceable(self.output, self._setup.reference_files)
        if self.discards_enrolment and Reviews(self.output).names:
            say("Note: people are enrolled anew, and the names given in review are kept. Check that they still fit.")
        before = (resumed or writer.record).labelling["videos"]
        self._followed = followed(self._setup, self._log, self._measures, storage.redact(before))

    def run(self, writer: RunWriter[LabellingRecord]) -> Status:
        setup, pipelines = self._followed, self._pipelines
        recordings = measure(setup, writer, pipelines, self._log, self._measures)
        transcripts = Transcripts(setup, writer, recordings)
        with closing(transcripts.workload.index):
            finished = transcripts.transcribe(pipelines)
            questions = answering.find_questions(setup, writer, recordings, transcripts)
            with closing(questions.index):
                finished = finished and answering.answer(setup, writer, pipelines, questions, recordings)
                pipelines.executor.keep(())
                reviews = Reviews(self.output)
                writer.record.labelling["digest"] = self._digest(reviews)
                publish(setup, writer, recordings, transcripts, questions, reviews)
        return "complete" if finished else "stopped"

    def too_many_failures(self, record: LabellingRecord) -> bool:
        """Recordings and questions are each held to the budget: one lost recording may be a thousand questions."""
        figures, allowed = record.labelling, self.request.max_failures.allowed
        failed = sum(counts["failed"] for counts in figures["verdicts"].values())
        return bool(
            figures["failed_recordings"] > allowed(figures["recordings"]) or failed > allowed(figures["questions"])
        )

    def close(self) -> None:
        self._pipelines.executor.keep(())

    def _digest(self, reviews: Reviews) -> str:
        """Of all that decides what is published, beyond the fingerprints."""
        setup = self._setup
        scenes = enrolled.read(self.output) | setup.references.scenes
        return fingerprint.digest(
            [(setup.listing.videos[name], version, setup.scenes[name]) for name, version in setup.versions.items()],
            sorted(inputs.reference_digests(scenes, scenes.__getitem__)),
            setup.settings.model_dump(mode="json", include={"labelling", *SCORING_SECTIONS}),
            (setup.request.queries, setup.thresholds, setup.request.target_precision, setup.listing.skipped),
            # Each counts only if it is there, so that the digests in stored runs still hold.
            *filter(None, [{name: each.digest for name, each in setup.transcripts.items()}, setup.request.hindsight]),
            *filter(None, [reviews.digest()]),
        )
