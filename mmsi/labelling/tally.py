"""What a labelling run yielded, counted in one pass and in bounded memory."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from mmsi.labelling.labels import LABEL, VERDICTS
from mmsi.labelling.recordings import Recording
from mmsi.metrics.figures import percent
from mmsi.records import Result, Utterance

BINS = 10
_RECORDINGS_SHOWN = 24


@dataclass(slots=True)
class Conversation:
    """One recording: how long each person talks, and whom they address in its STI labels."""

    name: str
    talk: dict[str | None, float]
    addresses: Counter[tuple[str, str]] = field(default_factory=Counter)


class Tally:
    def __init__(self, language: str | None) -> None:
        """`language` is that of the word lists, if any task uses them."""
        self._language = language
        self.recordings: Counter[str] = Counter()
        self.seconds = 0.0
        self.other_languages: Counter[str] = Counter()  # Recordings, by the language that most of each is in.
        self.verdicts: dict[str, Counter[str]] = defaultdict(Counter)
        self.confidences = {accepted: [0] * BINS for accepted in (True, False)}
        self.conversations: dict[str, Conversation] = {}  # By video: those with the most talk.

    def add_recording(
        self, recording: Recording, turns: Iterable[Utterance], language: str | None, failed: bool
    ) -> None:
        self.recordings.update(found=1, failed=int(failed))
        self.seconds += recording.measure.duration
        if language and self._language not in (None, language):
            self.other_languages[language] += 1
        talk: dict[str | None, float] = defaultdict(float)
        for turn in turns:
            talk[turn.speaker] += turn.end - turn.start
        if talk:
            self.conversations[recording.video] = Conversation(recording.name, dict(talk))
        if len(self.conversations) > _RECORDINGS_SHOWN:
            _, shortest = min((sum(each.talk.values()), video) for video, each in self.conversations.items())
            del self.conversations[shortest]

    def add_question(self, video: str | None, result: Result, verdict: str) -> None:
        self.verdicts[result.task][verdict] += 1
        answer, speaker = result.answer, result.cues.last_speaker
        if answer and answer.confidence is not None:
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
            "verdicts": {task: {name: counts[name] for name in VERDICTS} for task, counts in self.verdicts.items()},
        }
