"""Opening a teacher's run, for review or for training."""

from dataclasses import dataclass, replace

from mmsi import storage
from mmsi.errors import Refusal
from mmsi.run import record
from mmsi.traces import tables
from mmsi.traces.reviews import Reviews
from mmsi.traces.trace import FORMAT_VERSION, Trace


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
            raise Refusal(f"{shown} holds no traces. Give the --output of `mmsi traces`.")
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
