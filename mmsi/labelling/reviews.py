"""What a reviewer decided about a labelling run. Each decision is a file, and the model's tables never change."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeVar

from mmsi import storage
from mmsi.labelling.labels import LABEL, REJECTED, Labeller, verdict
from mmsi.records import Clip, Participant, Result, Sample, Utterance
from mmsi.run.fingerprint import digest
from mmsi.traces.documents import Documents

T = TypeVar("T")
FOLDER = "reviews"
REVIEW_COLUMN, NAMES_COLUMN = "label_review", "label_names"
Decision = Literal["accepted", "changed", "rejected"]
_REMEDY = "Delete it, and decide that again."


@dataclass(frozen=True, slots=True)
class Review:
    """Names are those of the run's tables, whatever a reviewer has called them since."""

    sample_id: str
    scene: str
    words: str  # A digest of what was asked about. With `speaker`, it tells whether this is still that question.
    speaker: str | None
    model_answer: str | None
    answer: str | None  # None: rejected.
    time: str
    format_version: int = 1


@dataclass(frozen=True, slots=True)
class SceneNames:
    """By the name in the run's tables. Participants who are given one name are one person."""

    scene: str
    names: dict[str, str]
    format_version: int = 1


def words_of(turns: Sequence[Utterance]) -> str:
    return digest(max(turns, key=lambda turn: turn.end).text if turns else None)


class Reviews:
    def __init__(self, run: str) -> None:
        self._label_files = Documents(storage.join(run, FOLDER, "labels"), Review, _REMEDY)
        self._name_files = Documents(storage.join(run, FOLDER, "names"), SceneNames, _REMEDY)
        self.labels = {each.sample_id: each for each in self._label_files}
        self.names = {each.scene: each.names for each in self._name_files}

    def digest(self) -> str | None:
        return digest(sorted(self.labels.items()), self.names) if self.labels or self.names else None

    def read(self, sample_id: str) -> Review | None:
        """From the store, where another server may have changed it."""
        _put(self.labels, sample_id, review := self._label_files.get(digest(sample_id)))
        return review

    def write(self, sample_id: str, review: Review | None) -> None:
        self._label_files.put(digest(sample_id), review)
        _put(self.labels, sample_id, review)

    def read_names(self, scene: str) -> dict[str, str]:
        stored = self._name_files.get(digest(scene))
        _put(self.names, scene, stored.names if stored else None)
        return self.names.get(scene, {})

    def write_names(self, scene: str, names: Mapping[str, str]) -> None:
        changed = {old: new for old, new in names.items() if old != new}
        self._name_files.put(digest(scene), SceneNames(scene, changed) if changed else None)
        _put(self.names, scene, changed or None)

    def name(self, scene: str, name: str) -> str:
        return self.names.get(scene, {}).get(name, name)

    def same(self, scene: str, one: str | None, other: str | None) -> bool:
        return one is not None and other is not None and self.name(scene, one) == self.name(scene, other)

    def participants(self, scene: str, listed: Iterable[Participant]) -> list[Participant]:
        """Those who were merged have each other's voices and pictures."""
        merged: dict[str, Participant] = {}
        for who in listed:
            known = merged.get(name := self.name(scene, who.name), Participant(name))
            merged[name] = Participant(name, known.voices + who.voices, known.images + who.images)
        return list(merged.values())

    def decision(
        self, sample_id: str, speaker: str | None, answer: str | None, words: str, present: Iterable[str]
    ) -> Decision | None:
        """None also if the question has changed since, or another answer stands where one was rejected."""
        review = self.labels.get(sample_id)
        if (
            review is None
            or (review.speaker, review.words) != (speaker, words)
            or review.answer not in (None, *present)
        ):
            return None
        if review.answer is None:
            return "rejected" if review.model_answer == answer else None
        return "accepted" if self.same(review.scene, review.answer, answer) else "changed"

    def judged(
        self, clip: Clip, result: Result, thresholds: Mapping[str, float], participants: Iterable[Participant]
    ) -> "Judged":
        named = partial(self.name, clip.scene)
        outcome, speaker = verdict(clip, result, thresholds), result.cues.last_speaker
        answer, decision = result.answer.answer if result.answer else None, None
        if result.answer and (review := self.labels.get(clip.sample_id)):
            words, present = words_of(result.cues.utterances), (who.name for who in participants)
            if decision := self.decision(clip.sample_id, speaker, answer, words, present):
                answer, outcome = review.answer, LABEL if review.answer else REJECTED
        if outcome in (LABEL, "unsure") and self.same(clip.scene, answer, speaker):
            outcome = "speaker"
        return Judged(outcome, decision, answer and named(answer))

    def labelled(self, labeller: Labeller, sample: Sample, result: Result, judged: "Judged") -> Sample:
        """The corpus row of a question that became a label."""
        row, scene = labeller(sample, result), sample.clip.scene
        extra = dict(row.extra)
        if scene in self.names:
            gold = row.gold.renamed(partial(self.name, scene))
            looks = tuple(look for look in gold.looks if look.participant != look.target)
            row, extra[NAMES_COLUMN] = replace(row, gold=replace(gold, looks=looks)), "reviewed"
        if judged.decision:
            extra |= {"label_source": "reviewed", REVIEW_COLUMN: judged.decision}
        if judged.decision == "changed":
            extra.pop("label_confidence", None)  # It was of another answer.
        return replace(row, answer=judged.answer, extra=extra)


@dataclass(frozen=True, slots=True)
class Judged:
    """What became of a question, once the review is applied."""

    verdict: str  # One of VERDICTS.
    decision: Decision | None
    answer: str | None  # Under the reviewer's name for them.


def _put(known: dict[str, T], key: str, value: T | None) -> None:
    if value is None:
        known.pop(key, None)
    else:
        known[key] = value
