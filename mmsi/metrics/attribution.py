"""A run's cues against the gold cues."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmsi.attribution.boxes import iou
from mmsi.errors import Refusal
from mmsi.metrics import words
from mmsi.metrics.figures import Share, percent
from mmsi.metrics.scores import CueSource, is_found
from mmsi.metrics.sentences import SETTING, SentenceModel
from mmsi.records import Cues, Look, Person, Utterance

Embed = Callable[[Sequence[str]], NDArray[np.float32]]

MATCH = 0.9  # The paper's bound, for the cosine of two sentences and for the IoU of two boxes.
_EQUALLY_CLOSE = 1e-4
_VERBAL = ("verbal", "word_error_rate", "word_speaker_accuracy", "last_speaker_accuracy")
_NONVERBAL = ("nonverbal", "box_recall")
_LOOKS = ("look_precision", "look_recall")
_LOOK_STEP = 0.1  # Seconds.
_NOTHING_TO_CHECK = {
    "gold": "the run was given the gold cues, which would only be compared with themselves",
    "predictions": "the predictions hold answers, and no cues",
}


def utterance_matches(gold: Sequence[Utterance], predicted: Sequence[Utterance], embed: Embed) -> Iterator[bool]:
    """For each predicted turn that matches a gold turn, whether it has that turn's speaker."""
    cosines = embed([turn.text for turn in predicted]) @ embed([turn.text for turn in gold]).T
    for turn, row in zip(predicted, cosines, strict=True):
        if row.max() > MATCH:
            # Two people may both say "Yeah.", and then only the time tells which is meant.
            best = list(compress(gold, row >= row.max() - _EQUALLY_CLOSE))
            gaps = [abs(truth.start - turn.start) + abs(truth.end - turn.end) for truth in best]
            yield best[gaps.index(min(gaps))].speaker == turn.speaker


def box_matches(gold: Sequence[Person], predicted: Sequence[Person]) -> Iterator[bool]:
    """For each box that matches a gold box, whether it has that box's participant."""
    for person in predicted:
        overlaps = [iou(truth.box, person.box) for truth in gold]
        if max(overlaps) > MATCH:
            yield gold[overlaps.index(max(overlaps))].participant == person.participant


def _moments(looks: Sequence[Look]) -> set[tuple[int, str, str]]:
    return {
        (step, look.participant, look.target)
        for look in looks
        for step in range(round(look.start / _LOOK_STEP), round(look.end / _LOOK_STEP))
    }


class Attribution:
    def __init__(self, source: CueSource, sentence_model: str | None) -> None:
        self._source = source
        self._shares = {name: Share() for name in (*_VERBAL, *_NONVERBAL, *_LOOKS)}
        self._predicted = {"verbal": 0, "nonverbal": 0}
        self._has_gold = {"verbal": False, "nonverbal": False, "looks": False}
        self._model_name = sentence_model
        self._model: SentenceModel | None = None
        self.model_error: str | None = None

    def add(self, gold: Cues, cues: Cues) -> None:
        if self._source.name in _NOTHING_TO_CHECK:
            return
        if self._source.verbal and gold.utterances:
            self._has_gold["verbal"] = True
            self._add_speech(gold, cues)
        if self._source.nonverbal and gold.people:
            self._has_gold["nonverbal"] = True
            self._predicted["nonverbal"] += len(cues.people)
            self._shares["nonverbal"].add(box_matches(gold.people, cues.people))
            self._shares["box_recall"].add(is_found(person, cues) for person in gold.people)
        if self._source.looks and gold.looks:
            self._has_gold["looks"] = True
            true, found = _moments(gold.looks), _moments(cues.looks)
            # Gold looks may cover only a part of the sample.
            first, last = min(true, default=(0,))[0], max(true, default=(0,))[0]
            self._shares["look_precision"].add(each in true for each in found if first <= each[0] <= last)
            self._shares["look_recall"].add(each in found for each in true)

    def figures(self) -> dict[str, dict[str, Any]]:
        found: dict[str, dict[str, Any]] = {name: share.figure() for name, share in self._shares.items()}
        for name, predicted in self._predicted.items():
            found[name] |= {"matched_percent": percent(found[name]["of"], predicted), "predicted": predicted}
        if self._model or self.model_error:
            found["verbal"]["model"] = {"name": self._model_name, "revision": self._model and self._model.revision}
        if self.model_error or not self._model_name:
            found["verbal"]["matched_percent"] = None
        for name, figure in found.items():
            if figure["percent"] is None:
                figure["reason"] = self._why_null(name)
        return found

    def _add_speech(self, gold: Cues, cues: Cues) -> None:
        errors, total = words.word_errors(gold.utterances, cues.utterances)
        self._shares["word_error_rate"].part += errors
        self._shares["word_error_rate"].whole += total
        self._shares["last_speaker_accuracy"].add([cues.last_speaker == gold.last_speaker])
        if self._source.name != "reasoner":
            self._shares["word_speaker_accuracy"].add(words.word_speakers(gold.utterances, cues.utterances))
        written = [turn for turn in gold.utterances if turn.text]
        if written and cues.utterances:
            self._predicted["verbal"] += len(cues.utterances)
            if model := self._loaded_model():
                self._shares["verbal"].add(utterance_matches(written, cues.utterances, model))

    def _loaded_model(self) -> SentenceModel | None:
        if self._model is None and self._model_name and not self.model_error:
            try:
                self._model = SentenceModel(self._model_name)
            except Refusal as refusal:  # Losing one figure must not fail the run.
                self.model_error = f"{refusal} Then run `mmsi score`; no inference is repeated."
        return self._model

    def _why_null(self, name: str) -> str:
        kind, column = ("verbal", "utterances") if name in _VERBAL else ("nonverbal", "people")
        kind, column = ("looks", "looks") if name in _LOOKS else (kind, column)
        if self._source.name in _NOTHING_TO_CHECK:
            return _NOTHING_TO_CHECK[self._source.name]
        if not getattr(self._source, kind):
            return f"the run did not look for {column}"
        if not self._has_gold[kind]:
            return f"the samples have no gold {column}"
        if name == "word_error_rate":
            return "the gold utterances have no text"
        if name == "word_speaker_accuracy":
            untimed = self._source.name == "reasoner"
            return "the model's own transcript has no times" if untimed else "the gold utterances have no word times"
        if name == "verbal" and (self.model_error or not self._model_name):
            return self.model_error or f"{SETTING} is null"
        return f"none of the run's {column} is close enough to a gold one"
