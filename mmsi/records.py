"""What a corpus says and what a run finds. Times are seconds in the recording."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

Box = tuple[float, float, float, float]
"""xmin, ymin, xmax, ymax, from 0 to 1, on the upright picture."""
Rows = tuple[dict[str, Any], ...]
Means = Literal["group", "absent", "generic", "marker", "speaker", "nobody"]
"""What a pronoun means, if no single other participant. `nobody` leaves the kind open."""
MEANS: tuple[Means, ...] = get_args(Means)


@dataclass(frozen=True, slots=True)
class Word:
    start: float
    end: float
    text: str  # With its leading space, if it has one: words of any script join with no separator.
    speaker: str | None = None
    score: float = 0.0


@dataclass(frozen=True, slots=True)
class Utterance:
    """One person's turn."""

    speaker: str | None  # None: a stranger, or nobody has a reference voice.
    start: float
    end: float
    text: str
    score: float = 1.0
    words: tuple[Word, ...] = ()
    language: str | None = field(default=None, repr=False)  # Only labelling notes it; runs store a digest of the repr.


@dataclass(frozen=True, slots=True)
class Person:
    """Somebody in a sample's last frame."""

    participant: str | None  # None: a stranger, or nobody has a reference image.
    box: Box
    score: float = 1.0


@dataclass(frozen=True, slots=True)
class Face:
    """One face at one moment."""

    participant: str | None  # None: a stranger.
    time: float
    box: Box
    speaking: float  # The probability that this face is the one heard.


@dataclass(frozen=True, slots=True)
class Look:
    """One participant looks at another."""

    participant: str
    target: str
    start: float
    end: float
    score: float = 1.0


@dataclass(frozen=True, slots=True)
class StageWarning:
    """A stage's doubt about a sample or recording that it did not fail."""

    stage: str
    message: str


@dataclass(frozen=True, slots=True)
class Cues:
    utterances: tuple[Utterance, ...] = ()
    people: tuple[Person, ...] = ()
    # The rest are not in the repr, since runs store a digest of it.
    extra: Mapping[str, Rows] = field(default_factory=dict, repr=False, hash=False)  # The cues of plug-ins, by name.
    looks: tuple[Look, ...] = field(default=(), repr=False)
    faces: tuple[Face, ...] = field(default=(), repr=False)
    warnings: tuple[StageWarning, ...] = field(default=(), repr=False)

    @property
    def last_speaker(self) -> str | None:
        return max(self.utterances, key=lambda turn: turn.end).speaker if self.utterances else None

    def renamed(self, new_name: Callable[[str], str]) -> "Cues":
        def name(old: str | None) -> str | None:
            return None if old is None else new_name(old)

        def said(turn: Utterance) -> Utterance:
            """The words too, since turns are cut anew from them."""
            words = tuple(replace(word, speaker=name(word.speaker)) for word in turn.words)
            return replace(turn, speaker=name(turn.speaker), words=words)

        return replace(
            self,
            utterances=tuple(map(said, self.utterances)),
            people=tuple(replace(each, participant=name(each.participant)) for each in self.people),
            faces=tuple(replace(each, participant=name(each.participant)) for each in self.faces),
            looks=tuple(
                replace(each, participant=new_name(each.participant), target=new_name(each.target))
                for each in self.looks
            ),
            extra={
                cue: tuple(row | {key: name(row[key]) for key in row.keys() & {"participant"}} for row in rows)
                for cue, rows in self.extra.items()
            },
        )


@dataclass(frozen=True, slots=True)
class Event:
    """Something that happens in a recording. A scored moment has `start == end`."""

    start: float
    end: float
    text: str | None = None
    score: float | None = None
    ratings: tuple[float, ...] = ()  # Of a gold highlight: one from each of its raters.


@dataclass(frozen=True, slots=True)
class Participant:
    """An enrolled person, with the URIs of their reference files."""

    name: str
    voices: tuple[str, ...] = ()
    images: tuple[str, ...] = ()
    enrolled: bool = field(default=False, repr=False, compare=False)  # Found by a run, in a scene without references.


@dataclass(frozen=True, slots=True)
class Clip:
    """The part of a sample that operators may see."""

    sample_id: str
    scene: str
    task: str
    video: str | None  # An absolute path or URI.
    start: float = 0.0
    end: float | None = None  # None: to the end of the recording. Decoding fills it in.
    pronoun: str | None = None
    cues: Cues | None = None  # Set when `--cues` supplies them in place of perception.
    query: str | None = None  # What a temporal task looks for.
    transcript: tuple[Utterance, ...] | None = None  # Set when the recording was transcribed beforehand, whole.
    later: tuple[Utterance, ...] = ()  # The turns after `end`. Only a labeller's hindsight sets them.


@dataclass(frozen=True, slots=True)
class Sample:
    """A manifest row: a clip and its labels."""

    clip: Clip
    row: int
    split: str | None = None
    answer: str | None = None
    gold: Cues = Cues()
    extra: Mapping[str, str] = field(default_factory=dict)
    events: tuple[Event, ...] = ()  # The gold answer of a temporal task.
    means: Means | None = None  # In place of `answer`.

    @property
    def is_labelled(self) -> bool:
        """Whether it says who is meant, or that nobody is."""
        return self.answer is not None or self.means is not None


@dataclass(frozen=True, slots=True)
class Candidate:
    participant: str | None  # None: the `nobody` candidate.
    probability: float


@dataclass(frozen=True, slots=True)
class Player:
    """The name under which the model saw a participant."""

    player: str
    participant: str


@dataclass(frozen=True, slots=True)
class Answer:
    answer: str | None
    outcome: Literal["answered", "nobody", "unparsed"] = "answered"
    confidence: float | None = None
    confidence_source: str | None = None
    candidates: tuple[Candidate, ...] = ()
    model_answer: str | None = None
    prior_answer: str | None = None
    reasoning: str | None = None
    raw: str | None = None
    players: tuple[Player, ...] = ()
    frames_dropped: int = 0
    events: tuple[Event, ...] = ()  # What a temporal task found.
    means: Means | None = None  # With the outcome `nobody`.


@dataclass(frozen=True, slots=True)
class Failure:
    stage: str
    reason: str
    transient: bool = False  # The environment failed, not the sample, so a resumed run retries it.


@dataclass(frozen=True, slots=True)
class Result:
    """How one sample ended: with an answer or with a failure."""

    sample_id: str
    task: str
    cues: Cues = Cues()
    answer: Answer | None = None
    failure: Failure | None = None
