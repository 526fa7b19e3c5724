"""From what a model wrote to a temporal task's answer."""

from dataclasses import replace

from mmsi.chunking.chunk import end_of
from mmsi.reasoning.conversation import Response
from mmsi.reasoning.replies import conclusion_of, trace_of
from mmsi.records import Answer, Clip, Event
from mmsi.settings.temporal import TemporalSettings
from mmsi.temporal.parsing import parse


def answer_of(clip: Clip, response: Response, settings: TemporalSettings) -> Answer:
    raw = response.drafts[0].text
    events = events_in(raw, clip, end_of(clip) - clip.start if settings.cut_to_duration else None)
    return Answer(
        answer=None,
        outcome="answered" if events else "unparsed",
        reasoning=trace_of(raw),
        raw=raw,
        frames_dropped=response.frames_dropped,
        events=events,
    )


def events_in(reply: str, clip: Clip, duration: float | None = None) -> tuple[Event, ...]:
    """Converts the reply's clip times to recording times."""
    return tuple(
        replace(event, start=round(clip.start + event.start, 6), end=round(clip.start + event.end, 6))
        for event in parse(clip.task, conclusion_of(reply), duration)
    )
