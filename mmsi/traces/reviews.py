"""A teacher's traces with their review decisions. Each decision is a file, so the tables never change."""

import datetime
from dataclasses import dataclass, replace
from typing import Literal

from mmsi import storage
from mmsi.errors import Refusal
from mmsi.run import record
from mmsi.run.fingerprint import digest
from mmsi.traces import form, tables
from mmsi.traces.documents import Documents
from mmsi.traces.trace import FORMAT_VERSION, Trace

Decision = Literal["accepted", "edited", "discarded"]


@dataclass(frozen=True, slots=True)
class Review:
    sample_id: str
    decision: Decision
    original: str  # A review applies only to this exact text.
    reply: str
    time: str
    format_version: int = FORMAT_VERSION


class Reviews:
    def __init__(self, run: str, depth: str) -> None:
        """`depth` is the teacher's, whose form an edit must keep."""
        self._depth = depth
        self._files = Documents(storage.join(run, "reviews"), Review, "Delete it, and review that trace again.")
        self._known: dict[str, Review | None] = {
            digest(review.sample_id, review.original): review for review in self._files
        }

    def of(self, trace: Trace) -> Review | None:
        return self._known.get(key_of(trace))

    def read(self, trace: Trace) -> Review | None:
        """From the store, where another server may have changed it."""
        self._known[key_of(trace)] = self._files.get(key_of(trace))
        return self.of(trace)

    def reply(self, trace: Trace) -> str:
        review = self.of(trace)
        return review.reply if review else trace.reply

    def accept(self, trace: Trace, text: str | None = None) -> None:
        """Accept the trace, or `text` as an edit of it. Raises Malformed if the edit is invalid."""
        edited = self._checked(trace, self.reply(trace) if text is None else text)
        if text is not None and str(edited) != trace.reply:
            form.require_agreement(edited)
        self._store(trace, "accepted" if str(edited) == trace.reply else "edited", str(edited))

    def discard(self, trace: Trace) -> None:
        """Keeps any edit, in case the trace is accepted later."""
        self._store(trace, "discarded", self.reply(trace))

    def restore(self, trace: Trace, review: Review | None) -> None:
        """Put back an earlier state exactly. None is undecided."""
        if review and review.reply != trace.reply:
            self._checked(trace, review.reply)
        review = review and replace(review, sample_id=trace.sample_id, original=trace.reply)
        self._files.put(key_of(trace), review)
        self._known[key_of(trace)] = review

    def _checked(self, trace: Trace, text: str) -> form.Reply:
        edited = form.checked(text, [player.player for player in trace.players], self._depth)
        if edited.answer != (gold := form.parse(trace.reply).answer):
            raise form.Malformed(f"the answer must stay {gold}, the gold one. If that is wrong, discard the trace")
        return edited

    def _store(self, trace: Trace, decision: Decision, reply: str) -> None:
        time = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        review = Review(trace.sample_id, decision, trace.reply, reply, time)
        self._files.write(key_of(trace), review)
        self._known[key_of(trace)] = review


def key_of(trace: Trace) -> str:
    return digest(trace.sample_id, trace.reply)


@dataclass(frozen=True, slots=True)
class TraceSet:
    location: str
    record: record.Record
    traces: list[Trace]  # As the teacher wrote them.
    reviews: Reviews


def open_traces(location: str) -> TraceSet:
    location = storage.absolute(location)
    shown = storage.redact(location)
    with storage.reaching(location):
        stored = record.read(location)
        if not isinstance(stored, record.TracesRecord):
            raise Refusal(
                f"{shown} holds no traces. Give the --output of `mmsi traces`, or to review labels, of `mmsi label`."
            )
        if stored.traces_format_version > FORMAT_VERSION:
            raise Refusal(f"{shown} was written by a later version. Upgrade omni-mmsi.")
        if not storage.exists(storage.join(location, tables.FILES["traces"])):
            raise Refusal(
                f"the job that writes {shown} has not finished. Run its command again; with `--max-requests 0` "
                "it publishes what is stored, and asks the teacher nothing."
            )
        reviews = Reviews(location, stored.settings["reasoning"]["depth"])
        return TraceSet(location, stored, tables.read_traces(location), reviews)


def kept_traces(location: str, *, reviewed_only: bool) -> dict[str, Trace]:
    """By sample id, with edits applied and discarded traces left out."""
    opened = open_traces(location)
    kept = {}
    for trace in opened.traces:
        review = opened.reviews.of(trace)
        if review.decision != "discarded" if review else not reviewed_only:
            kept[trace.sample_id] = replace(trace, reply=opened.reviews.reply(trace))
    return kept
