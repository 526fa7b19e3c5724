"""What a labelling run yielded, counted in one pass."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from mmsi.labelling.labels import LABEL, REJECTED, VERDICTS
from mmsi.labelling.recordings import Recording, recording_of
from mmsi.metrics.figures import percent
from mmsi.records import Result, Utterance

BINS = 10
_RECORDINGS_SHOWN = 24


@dataclass(slots=True)
class Conversation:
    """One recording: how long each person talks, and whom they address in its STI labels."""

    name: str
    talk: dict[str | None, float]
    participants: Sequence[str] = ()  # In the order that gives each their colour.
    addresses: Counter[tuple[str, str]] = field(default_factory=Counter)


@dataclass(slots=True)
class RecordingYield:
    questions: int = 0
    labels: int = 0
    rated: int = 0  # The labels that have a confidence,
    confidence: float = 0.0  # and the sum of these.


class Tally:
    def __init__(self, language: str | None) -> None:
        """`language` is that of the word lists, if any task uses them."""
        self._language = language
        self.recordings: Counter[str] = Counter()
        self.seconds = 0.0
        self.other_languages: Counter[str] = Counter()  # Recordings, by the language that most of each is in.
        self.verdicts: dict[str, Counter[str]] = defaultdict(Counter)
        self.confidences = {accepted: [0] * BINS for accepted in (True, False)}
        self.yields: dict[str, RecordingYield] = defaultdict(RecordingYield)  # By recording.
        self.reviewed: Counter[str] = Counter()
        self.conversations: dict[str, Conversation] = {}  # By video: those with the most talk.

    def add_recording(
        self,
        recording: Recording,
        turns: Iterable[Utterance],
        language: str | None,
        failed: bool,
        participants: Sequence[str] = (),
    ) -> None:
        self.yields[recording.name] = RecordingYield()
        self.recordings.update(found=1, failed=int(failed))
        self.seconds += recording.measure.duration
        if language and self._language not in (None, language):
            self.other_languages[language] += 1
        talk: dict[str | None, float] = defaultdict(float)
        for turn in turns:
            talk[turn.speaker] += turn.end - turn.start
        if talk:
            self.conversations[recording.video] = Conversation(recording.name, dict(talk), participants)
        if len(self.conversations) > _RECORDINGS_SHOWN:
            _, shortest = min((sum(each.talk.values()), video) for video, each in self.conversations.items())
            del self.conversations[shortest]

    def add_question(self, video: str | None, result: Result, verdict: str) -> None:
        self.verdicts[result.task][verdict] += 1
        answer, speaker = result.answer, result.cues.last_speaker
        own = self.yields[recording_of(result.sample_id)]
        own.questions, own.labels = own.questions + 1, own.labels + (verdict == LABEL)
        if answer and answer.confidence is not None:
            if verdict == LABEL:
                own.rated, own.confidence = own.rated + 1, own.confidence + answer.confidence
            self.confidences[verdict == LABEL][min(BINS - 1, int(answer.confidence * BINS))] += 1
        # A question from a transcript alone has no video, but its id begins with its recording's name.
        named = (each for each in self.conversations.values() if result.sample_id.startswith(f"{each.name}@"))
        conversation = self.conversations.get(video) if video else next(named, None)
        if conversation and verdict == LABEL and result.task == "sti" and speaker and answer and answer.answer:
            conversation.addresses[speaker, answer.answer] += 1

    def figures(self) -> dict[str, Any]:
        questions = sum(counts.total() for counts in self.verdicts.values())
        labels = sum(counts[LABEL] for counts in self.verdicts.values())
        return {
            "recordings": self.recordings["found"],
            "failed_recordings": self.recordings["failed"],
            "recorded_seconds": round(self.seconds, 3),
            "other_languages": dict(self.other_languages),
            "questions": questions,
            "labels": labels,
            "yield": percent(labels, questions),
            "verdicts": {
                task: {name: counts[name] for name in VERDICTS if name != REJECTED or self.reviewed[REJECTED]}
                for task, counts in self.verdicts.items()
            },
            "reviewed": dict(self.reviewed),
        }
