"""What becomes of each question of a labelling run, by its threshold and its review."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from jobs.runner.workload import Workload
from mmsi.labelling.labels import explained
from mmsi.labelling.reviews import Judged, Reviews
from mmsi.labelling.tally import Tally
from mmsi.metrics.scores import Scored
from mmsi.records import Result, Sample


@dataclass(frozen=True, slots=True)
class Judge:
    workload: Workload
    thresholds: Mapping[str, float]
    reviews: Reviews

    def counted(self, tally: Tally) -> Iterator[tuple[Sample, Result, Judged]]:
        for sample, result in self.workload.index.finished():
            judged, counted = self._judged(sample, result), result
            if judged.decision:
                tally.reviewed[judged.decision] += 1
            if judged.decision == "changed" and result.answer:
                chosen = self.reviews.labels[result.sample_id].answer
                counted = replace(result, answer=replace(result.answer, answer=chosen, confidence=None))
            tally.add_question(sample.clip.video, counted, judged.verdict)
            yield sample, result, judged

    def as_label(self, scored: Scored) -> tuple[str, str] | None:
        """For the report: the verdict, and its reason."""
        if scored.result.failure:
            return None
        judged, threshold = self._judged(scored.sample, scored.result), self.thresholds.get(scored.result.task)
        reason = explained(judged.verdict, judged.decision, scored.confidence, threshold)
        return judged.verdict, f"{reason} It names {judged.answer}." if judged.decision == "changed" else reason

    def _judged(self, sample: Sample, result: Result) -> Judged:
        is_reviewed = result.sample_id in self.reviews.labels
        participants = self.workload.participants(sample.clip.scene) if is_reviewed else ()
        return self.reviews.judged(sample.clip, result, self.thresholds, participants)
