"""A person's decisions on traces. Each is a file of its own, and the teacher's tables are never changed."""

import datetime
from dataclasses import dataclass
from typing import Literal

from mmsi import storage
from mmsi.run.fingerprint import digest
from mmsi.traces import form
from mmsi.traces.documents import Documents
from mmsi.traces.trace import FORMAT_VERSION, Trace

Decision = Literal["accepted", "edited", "discarded"]


@dataclass(frozen=True, slots=True)
class Review:
    sample_id: str
    decision: Decision
    original: str  # A review counts only for the very text that was reviewed.
    reply: str
    time: str
    format_version: int = FORMAT_VERSION


class Reviews:
    def __init__(self, run: str, depth: str) -> None:
        """`depth` is the teacher's, whose form an edit must keep."""
        self._depth = depth
        self._files = Documents(storage.join(run, "reviews"), Review, "Delete it, and review that trace again.")
        self._known = {digest(review.sample_id, review.original): review for review in self._files}

    def of(self, trace: Trace) -> Review | None:
        return self._known.get(key_of(trace))

    def reply(self, trace: Trace) -> str:
        review = self.of(trace)
        return review.reply if review else trace.reply

    def accept(self, trace: Trace, text: str | None = None) -> None:
        """With `text` in the trace's place, or as it stands. Raises Malformed for a text that will not do."""
        edited = form.checked(
            self.reply(trace) if text is None else text, [player.player for player in trace.players], self._depth
        )
        if edited.answer != (gold := form.parse(trace.reply).answer):
            raise form.Malformed(f"the answer must stay {gold}, the gold one. If that is wrong, discard the trace")
        self._store(trace, "accepted" if str(edited) == trace.reply else "edited", str(edited))

    def discard(self, trace: Trace) -> None:
        """An edit stays in the file, for a change of mind."""
        self._store(trace, "discarded", self.reply(trace))

    def clear(self, trace: Trace) -> None:
        self._files.remove(key_of(trace))
        self._known.pop(key_of(trace), None)

    def _store(self, trace: Trace, decision: Decision, reply: str) -> None:
        time = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        review = Review(trace.sample_id, decision, trace.reply, reply, time)
        self._files.write(key_of(trace), review)
        self._known[key_of(trace)] = review


def key_of(trace: Trace) -> str:
    return digest(trace.sample_id, trace.reply)
