"""The questions that a sample can ask.

A task is a line in TASKS and a file of its wording: `mmsi/reasoning/templates/NAME.jinja` if it asks who, and
`mmsi/temporal/wordings/NAME.yaml` if it asks when. Parsers and metrics go by its kind of answer.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, slots=True)
class Task:
    """A kind of question, and all that the pipeline needs to know of it."""

    name: str
    cues: frozenset[str] = frozenset({"utterances", "people"})  # Those that it may be given.
    rules: Mapping[str, float] = field(default_factory=dict)  # The default prior: log-odds by turn-taking feature.
    answer: Literal["participant", "span", "events", "moments"] = "participant"
    uses_sound: bool = True  # Whether it may be given the clip's sound.
    needs_query: bool = False
    headline: str | None = None  # The figure that a temporal task is judged by, if not its kind's usual one.

    @property
    def has_participants(self) -> bool:
        """Whether it asks who, and so needs a scene's people. The other tasks ask when."""
        return self.answer == "participant"

    @property
    def rates_clips(self) -> bool:
        """Whether its moments stand for two-second clips that are rated for a query, as in QVHighlights."""
        return self.answer == "moments" and self.needs_query


STI = Task(
    "sti",
    rules={
        "is_speaker": -4.0,  # People do not address themselves.
        "spoke_before": 0.75,  # They answer whoever spoke before them,
        "held_floor": 0.75,  # above all if that was more than a "yeah",
        "share_of_words": 1.0,  # and turn to those who are in the exchange.
        "called": 3.0,  # A name called out settles it.
        "called_earlier": 1.0,
        "mentioned": -1.0,  # Somebody who is talked about is not talked to.
    },
)

PCR = Task(
    "pcr",
    rules={
        "is_speaker": -4.0,
        "called": -2.0,  # Whoever is addressed is "you", not "he" or "she".
        "mentioned": 2.5,  # A pronoun takes up a name.
        "mentioned_earlier": 1.5,
        "share_of_words": 1.0,  # Failing that, it is about somebody who has just spoken.
    },
)

_SPEECH = frozenset({"words"})  # Timed words, without their speakers.

TASKS = {
    task.name: task
    for task in (
        STI,
        PCR,
        Task("grounding", _SPEECH, answer="span", needs_query=True),
        Task("dense_captioning", _SPEECH, answer="events"),
        Task("step_localization", _SPEECH, answer="events", headline="f1"),
        Task("summarization", _SPEECH, answer="moments"),
        Task("highlights", _SPEECH, answer="moments", needs_query=True),
        # It asks for speech from the picture, so sound or a transcript would give the answer away.
        Task("speech_transcription", frozenset(), answer="events", uses_sound=False),
    )
}


def temporal_tasks(names: Iterable[str]) -> list[str]:
    return [name for name in names if not TASKS[name].has_participants]
