"""Reading a model's reply to a temporal task. Whatever the text, nothing is raised and the time taken is linear.

Times may be decimals, M:SS, H:MM:SS or written with English units, in ranges, labelled starts and ends, tables or JSON.
Reversed ends are swapped; order and duplicates are kept. An event without an end or a caption is dropped. Timestamps
and scores pair by position, or moment by moment where they alternate, and a missing score is 0.
"""

from dataclasses import replace

from mmsi.records import Event
from mmsi.tasks import TASKS
from mmsi.temporal.parsing import captions, moments, spans, structured

__all__ = ["parse"]


def parse(task: str, text: str, duration: float | None = None) -> tuple[Event, ...]:
    """The events in written order, in the reply's own seconds. An empty tuple means that the reply is unparsed.

    With a `duration`, what lies beyond it is cut. The benchmarks' own scoring never cuts spans.
    """
    kind = TASKS[task].answer
    if kind == "moments":
        found = structured.moments(text) or moments.read(text)
        return tuple(event for event in found if duration is None or event.start <= duration)
    if kind == "span":
        found = [Event(each.start, each.end) for each in structured.events(text)[:1]] or spans.first(text)
    elif kind == "events":
        found = [event for event in structured.events(text) or captions.read(text) if event.text]
    else:
        raise ValueError(f"{task} is no temporal task")
    if duration is None:
        return tuple(found)
    return tuple(replace(event, end=min(event.end, duration)) for event in found if event.start < duration)
