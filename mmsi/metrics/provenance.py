"""The warning for a run that is scored against model-labelled samples."""

from collections import Counter

from mmsi import storage
from mmsi.records import Cues, Sample
from mmsi.run.warning_kinds import ScoringWarning

_MOST_MODELS = 5
_LONGEST_NAME = 200


class Provenance:
    def __init__(self) -> None:
        self._labelled = 0
        self._models: Counter[str] = Counter()

    def add(self, sample: Sample) -> None:
        if not (sample.is_labelled or sample.events) and sample.gold == Cues():
            return
        self._labelled += 1
        if sample.extra.get("label_source", "").strip().casefold() == "model-labelled":
            self._models[sample.extra.get("label_model") or "an unnamed model"] += 1

    def warnings(self) -> dict[ScoringWarning, str]:
        if not self._models:
            return {}
        names = [storage.redact(name)[:_LONGEST_NAME] for name, _ in self._models.most_common(_MOST_MODELS)]
        models = ", ".join(names) + " and others" * (len(self._models) > _MOST_MODELS)
        return {
            "model_labelled": f"Scored against model-labelled samples "
            f"({self._models.total():,} of {self._labelled:,}, by {models}). "
            "Their figures measure agreement with that model, not correctness."
        }
