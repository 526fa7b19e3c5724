"""What the server sends back. Names are those of a run's columns."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict

from mmsi.records import Box, Participant, Result


class _Part(BaseModel):
    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


class Word(_Part):
    model_config = ConfigDict(str_strip_whitespace=True)

    start: float
    end: float
    text: str


class Utterance(_Part):
    speaker: str | None
    """Null: a stranger, or somebody without a reference voice."""
    start: float
    end: float
    text: str
    score: float
    words: list[Word]


class Person(_Part):
    participant: str | None
    """Null: a stranger, or somebody without a reference image."""
    box: Box
    """xmin, ymin, xmax, ymax, from 0 to 1, on the upright last frame."""
    score: float


class Candidate(_Part):
    participant: str | None
    probability: float


class Answer(_Part):
    answer: str | None
    """The participant who is meant."""
    outcome: Literal["answered", "nobody", "unparsed"]
    means: str | None
    """The kind, if nobody is meant."""
    confidence: float | None
    confidence_source: str | None
    candidates: list[Candidate]
    reasoning: str | None
    raw: str | None


class Reply(Answer):
    task: str
    last_speaker: str | None
    utterances: list[Utterance]
    people: list[Person]
    participants: list[str]
    enrolled: bool
    """No references were sent, so the participants were found in the clip and numbered from left to right."""
    warnings: list[str]
    """Reasons to doubt this server's answers, such as an untuned model."""


class Problem(_Part):
    detail: str
    """What went wrong, and the remedy."""


class Health(_Part):
    status: Literal["ok", "unavailable"]
    replicas: dict[str, int]
    """How many are running, by stage."""


def reply_of(result: Result, participants: Sequence[Participant], *, enrolled: bool, warnings: Sequence[str]) -> Reply:
    return Reply(
        **dict(Answer.model_validate(result.answer)),
        task=result.task,
        last_speaker=result.cues.last_speaker,
        utterances=list(map(Utterance.model_validate, result.cues.utterances)),
        people=list(map(Person.model_validate, result.cues.people)),
        participants=[who.name for who in participants],
        enrolled=enrolled,
        warnings=[*warnings, *(each.message for each in result.cues.warnings)],
    )
