"""Which answers become labels, and the corpus rows that they make."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from mmsi import storage
from mmsi.chunking.chunk import end_of
from mmsi.labelling.questions import SPEECH
from mmsi.records import Answer, Clip, Event, Result, Sample
from mmsi.settings import Settings
from mmsi.stages.reasoner_inputs import trusted_looks
from mmsi.tasks import TASKS

LABEL, REJECTED = "label", "rejected"
VERDICTS = {
    LABEL: "Became a label",
    "unsure": "Under the confidence threshold",
    "nobody": "Nobody present is meant",
    "speaker": "Named the speaker",
    "unparsed": "Unparsed",
    "failed": "Failed",
    REJECTED: "Rejected in review",
}


def verdict(clip: Clip, result: Result, thresholds: Mapping[str, float]) -> str:
    """One of VERDICTS. A task with participants but no threshold gets no labels."""
    answer = result.answer
    if answer is None or answer.outcome != "answered":
        return answer.outcome if answer else "failed"
    if not TASKS[result.task].has_participants:
        return LABEL if _events(clip, answer) else "unparsed"
    # Somebody who is alone in a recording would otherwise address themselves, with full confidence.
    if answer.answer == result.cues.last_speaker:
        return "speaker"
    return LABEL if (answer.confidence or 0.0) >= thresholds.get(result.task, math.inf) else "unsure"


def explained(judged: str, decision: str | None, confidence: float | None, threshold: float | None) -> str:
    """Whether a question became a label, and why."""
    if judged == LABEL and decision:
        return f"A label: {decision} in review."
    if judged not in (LABEL, "unsure"):
        return f"No label: {VERDICTS[judged].lower()}."
    if threshold is None:
        return "A label: it could be parsed." if judged == LABEL else "No label: its task never reaches the target."
    if not threshold:
        return "A label: no confidence threshold was set."
    compared = "A label: its confidence, {}, reaches" if judged == LABEL else "No label: its confidence, {}, is under"
    return f"{compared.format(f'{confidence or 0:.1%}')} the threshold of {threshold:.1%}."


@dataclass(frozen=True, slots=True)
class Labeller:
    """Makes a corpus row from an answer, with the models that produced it."""

    settings: Settings
    revisions: Mapping[str, str]  # By setting.
    hindsight: bool = False

    def __call__(self, sample: Sample, result: Result) -> Sample:
        assert result.answer is not None
        answer, clip = result.answer, sample.clip
        marks = {"label_source": "model-labelled", **self._provenance(clip.task, answer)}
        if answer.confidence is not None:
            marks["label_confidence"] = f"{answer.confidence:.4f}"
        if self.hindsight and TASKS[clip.task].has_participants:
            marks["label_hindsight"] = "true"
        events, cues = _events(clip, answer), replace(result.cues, looks=trusted_looks(result.cues, self.settings))
        extra = {column: storage.redact(value) for column, value in marks.items()}
        return replace(sample, split="train", answer=answer.answer, gold=cues, events=events, extra=extra)

    def _provenance(self, task: str, answer: Answer) -> dict[str, str]:
        reasoning = self.settings.reasoning
        if task == SPEECH:
            return self._named("label_model", self.settings.asr.model, "asr.model")
        weighed = reasoning.uses_prior and reasoning.prior and TASKS[task].has_participants
        prior = self._named("label_prior", str(reasoning.prior), "reasoning.prior") if weighed else {}
        if reasoning.backend == "turn-taking" or answer.confidence_source == "prior":
            return {"label_model": "turn-taking"} | prior
        adapter = self._named("label_adapter", reasoning.adapter_for(task) or "none", reasoning.adapter_setting(task))
        return self._named("label_model", reasoning.model, "reasoning.model") | adapter | prior

    def _named(self, column: str, name: str, setting: str) -> dict[str, str]:
        return {column: name} | ({f"{column}_revision": self.revisions[setting]} if setting in self.revisions else {})


def _events(clip: Clip, answer: Answer) -> tuple[Event, ...]:
    """A model's spans may overrun its clip, and a label's may not."""
    end = end_of(clip)
    return tuple(replace(event, end=min(event.end, end)) for event in answer.events if event.start < end)
