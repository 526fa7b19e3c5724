"""Everything in `metrics.json`, from one pass over a run's samples."""

from collections import Counter, defaultdict
from typing import Any

from mmsi.metrics.accuracy import Accuracy
from mmsi.metrics.attribution import Attribution
from mmsi.metrics.calibration import Calibration
from mmsi.metrics.failures import Failures
from mmsi.metrics.labels import Labels
from mmsi.metrics.provenance import Provenance
from mmsi.metrics.scores import CAUSES, CueSource, Scored, judge
from mmsi.metrics.temporal.tally import Temporal
from mmsi.records import Result, Sample
from mmsi.run.warning_kinds import ScoringWarning
from mmsi.tasks import TASKS


class Scorer:
    def __init__(self, source: CueSource, sentence_model: str | None, meteor: str = "auto") -> None:
        self._source = source
        self._accuracy = Accuracy()
        self._attribution = Attribution(source, sentence_model)
        self._calibration = Calibration()
        self._failures = Failures()
        self._labels = Labels()
        self._provenance = Provenance()
        self._temporal = Temporal(meteor)
        self._causes: dict[str, Counter[str | None]] = defaultdict(Counter)

    def add(self, sample: Sample, result: Result, participants: int) -> Scored:
        """`participants` is the number of people in the sample's scene, or 0 if that is unknown."""
        self._failures.add(result)
        self._provenance.add(sample)
        if not TASKS[result.task].has_participants:
            return self._temporal.add(sample, result)
        scored = judge(sample, result, self._source)
        self._accuracy.add(scored, participants)
        self._attribution.add(sample.gold, result.cues)
        self._calibration.add(scored)
        self._labels.add(scored)
        self._causes[result.task][scored.cause] += 1
        return scored

    def close(self) -> None:
        """End the METEOR program, if it was started."""
        self._temporal.close()

    def warnings(self) -> dict[ScoringWarning, str]:
        found = self._provenance.warnings() | self._temporal.warnings()
        if error := self._attribution.model_error:
            found["no_sentence_model"] = f"Verbal attribution was not measured: {error}"
        return found

    def metrics(self) -> dict[str, Any]:
        tasks = sorted(self._causes)
        return {
            **self._accuracy.figures(),
            "labels": self._labels.figures(),
            "temporal": self._temporal.figures(),
            "attribution": self._attribution.figures(),
            "causes": {cause: {task: self._causes[task][cause] for task in tasks} for cause in CAUSES},
            "calibration": self._calibration.figures(),
            "failures": self._failures.figures(),
            **self._accuracy.breakdowns(),
        }
