"""An evaluation: cues and an answer for each sample of a corpus, and their scores."""

import time

from jobs.evaluation.publishing import SCORING_SECTIONS, publish, samples_digest, scoring_settings
from jobs.runner import lifecycle
from jobs.runner.corpus_job import CorpusJob
from jobs.runner.lifecycle import Outcome
from jobs.runner.opening import check_request
from jobs.runner.options import Request
from jobs.runner.writer import RunWriter
from mmsi.run.record import Record, Status
from mmsi.stages import registry
from operators.execution.executor import Executor


def evaluate(request: Request, executor: Executor) -> Outcome[Record]:
    began = time.monotonic()
    return lifecycle.run(Evaluation(request, check_request(request, executor), executor), began)


class Evaluation(CorpusJob[Record]):
    def new_record(self) -> Record:
        return Record(**self.record_fields())

    def is_finished(self, stored: Record) -> bool:
        used = scoring_settings(stored.settings)
        return (
            self.is_intact(stored)
            and all(getattr(used, name) == getattr(self.settings, name) for name in SCORING_SECTIONS)
            and not (stored.warnings_of("no_sentence_model") or stored.warnings_of("no_meteor"))
            and stored.samples_digest == samples_digest(self.workload)
        )

    def run(self, writer: RunWriter[Record]) -> Status:
        finished = self.work(writer)
        publish(writer, self.workload, registry.plugin_cues(self.settings))
        return "complete" if finished else "stopped"
