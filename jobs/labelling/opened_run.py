"""A labelling run as the review page sees it: its queues, and a card for each question."""

import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cached_property, partial
from typing import Any, Literal

from mmsi import storage
from mmsi.errors import Refusal
from mmsi.labelling.audit import Audit, Decisions
from mmsi.labelling.labels import explained
from mmsi.labelling.published import Listed, Published
from mmsi.labelling.reviews import Reviews
from mmsi.records import Participant
from mmsi.run import enrolment_notes, record
from mmsi.run.fingerprint import digest
from mmsi.run.record import LabellingRecord

Json = dict[str, Any]
Queue = Literal["unsure", "audit", "all"]


class OpenedRun:
    """The run as one job left it."""

    def __init__(self, run: str, seed: int) -> None:
        stored = record.require(run)
        if not (isinstance(stored, LabellingRecord) and stored.is_published):
            raise Refusal(
                f"{storage.redact(run)} is not finished (its status is {stored.status}). "
                "Wait for its job, or repeat the command that made it"
            )
        self.record, self.notes, self._seed = stored, enrolment_notes.Notes.read(run), seed
        self.published, self.reviews = Published(run), Reviews(run)
        self.decisions = Decisions(self.published, self.reviews)
        self.thresholds: Mapping[str, float] = stored.labelling["thresholds"]

    @cached_property
    def audit(self) -> Audit:
        return Audit(self.decisions, self._seed)

    @cached_property
    def unsure(self) -> list[Listed]:
        """The model's labels, and then the answers that fell short, nearest to the threshold first."""

        def rank(one: Listed) -> float:
            confidence = one.confidence or 0
            return confidence if confidence >= self.thresholds.get(one.task, math.inf) else 3 - confidence

        return sorted((one for one in self.all if one.could_be_label), key=rank)

    @cached_property
    def all(self) -> list[Listed]:
        return list(self.published.listed.values())

    def queue(self, name: Queue) -> list[Listed]:
        return self.audit.order if name == "audit" else getattr(self, name)

    def participants(self, scene: str) -> list[Participant]:
        listed = self.published.participants.get(scene, [])
        if any(self.notes.name_now(scene, who.name) != who.name for who in listed):
            raise Refusal("somebody is being erased from this recording. Let `mmsi erase` finish, or repeat it")
        return listed

    def revision(self, one: Listed) -> str:
        review = self.reviews.labels.get(one.sample_id)
        return digest(review, one.speaker, one.answer, self.decisions.words(one.sample_id))

    def card(self, sample_id: str) -> Json:
        sample, result = self.published.question(sample_id)
        clip, scene, reviews, one = sample.clip, sample.clip.scene, self.reviews, self.published.listed[sample_id]
        listed, names = self.participants(scene), reviews.read_names(scene)
        reviews.read(sample_id)
        named = partial(reviews.name, scene)
        cues, judged = result.cues.renamed(named), reviews.judged(clip, result, self.thresholds, listed)
        chances: dict[str | None, float] = {}
        for each in result.answer.candidates if result.answer else ():
            name = each.participant and named(each.participant)
            chances[name] = chances.get(name, 0) + each.probability
        erased = set(self.notes.erased.get(scene, {}).values())
        return {
            **{name: getattr(clip, name) for name in ("sample_id", "scene", "task", "pronoun")},
            "has_clip": clip.video is not None and not erased,
            "no_clip": "The clip is not shown, since somebody was erased from this recording." if erased else None,
            "people": [
                {
                    "name": who.name,
                    "images": len(who.images),
                    "voices": len(who.voices),
                    "chance": chances.get(who.name),
                }
                | {"colour": own[0], "stands_for": [listed[n].name for n in own], "erased": who.name in erased}
                for who in reviews.participants(scene, listed)
                for own in [[n for n, each in enumerate(listed) if named(each.name) == who.name]]
            ],
            "turns": [
                {
                    "name": turn.speaker,
                    "start": turn.start - clip.start,
                    "end": turn.end - clip.start,
                    "text": turn.text,
                }
                for turn in sorted(cues.utterances, key=lambda turn: turn.start)
            ],
            "boxes": [{"name": person.participant, "box": person.box} for person in cues.people],
            "faces": [
                {"name": each.participant, "time": each.time - clip.start, "box": each.box, "speaking": each.speaking}
                for each in cues.faces
            ],
            "looks": [
                asdict(replace(look, start=look.start - clip.start, end=look.end - clip.start))
                for look in cues.looks
                if look.participant != look.target
            ],
            "speaker": cues.last_speaker,
            "model_answer": one.answer and named(one.answer),
            "confidence": one.confidence,
            "reasoning": result.answer and result.answer.reasoning,
            "answer": judged.answer,
            "decision": judged.decision,
            "outcome": explained(judged.verdict, judged.decision, one.confidence, self.thresholds.get(one.task)),
            "revision": self.revision(one),
            "names": names,
            "names_revision": digest(names, sorted(who.name for who in listed)),
        }
