"""Gold events as the answer that a model is trained to give. `parsing.parse` reads it back, to a tenth of a second."""

import math
from collections.abc import Sequence

from mmsi.records import Event
from mmsi.tasks import TASKS
from mmsi.temporal.videos import CLIP_SECONDS


def written(task: str, events: Sequence[Event], origin: float = 0.0) -> str:
    """`origin` is where the clip starts in the recording: the answer counts from there."""

    def time(seconds: float) -> str:
        return f"{max(0.0, seconds - origin):.1f}"

    def span(event: Event) -> str:
        return f"{time(event.start)} - {time(event.end)} seconds"

    kind = TASKS[task].answer
    if kind not in ("span", "events", "moments"):
        raise ValueError(f"{task} is no temporal task")
    if not events:
        return "There is none."
    if kind == "span":
        return f"{span(events[0])}."
    if kind == "events":
        return " ".join(f"{span(event)}, {_sentence(event.text or '')}" for event in events)
    moments = [(start, event.score or 0) for event in events for start in _clip_starts(event)]
    times = ", ".join(time(start) for start, _ in moments)
    scores = ", ".join(f"{score:.1f}" for _, score in moments)
    return f"The moments are at {times} seconds. Their scores are {scores}."


def _clip_starts(event: Event) -> list[float]:
    """A scored span is scored as every clip in it, so the answer must name each."""
    count = math.ceil(round((event.end - event.start) / CLIP_SECONDS, 6))
    return [event.start + CLIP_SECONDS * number for number in range(max(1, count))]


def _sentence(caption: str) -> str:
    caption = " ".join(caption.split())
    return caption if caption.endswith((".", "?", "!")) else f"{caption}."
