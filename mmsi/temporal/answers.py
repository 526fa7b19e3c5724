"""Gold events as the answer that a model is trained to give. `parsing.parse` reads it back, to a tenth of a second."""

from collections.abc import Sequence

from mmsi.records import Event
from mmsi.tasks import TASKS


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
    times = ", ".join(time(event.start) for event in events)
    scores = ", ".join(f"{event.score or 0:.1f}" for event in events)
    return f"The moments are at {times} seconds. Their scores are {scores}."


def _sentence(caption: str) -> str:
    caption = " ".join(caption.split())
    return caption if caption.endswith((".", "?", "!")) else f"{caption}."
