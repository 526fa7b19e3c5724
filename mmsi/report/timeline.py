"""A temporal sample's predicted and gold events, laid out on one axis."""

from collections.abc import Sequence
from dataclasses import dataclass

from mmsi.records import Clip, Event

MAX_EVENTS = 150
_MAX_ROWS = 8
_MIN_WIDTH = 0.5
_MIN_HEIGHT = 0.08  # Of a lane, so that a moment with the least score still shows.


@dataclass(frozen=True, slots=True)
class Block:
    """In percent of the lane's width and height."""

    left: float
    width: float
    top: float
    height: float
    event: Event


@dataclass(frozen=True, slots=True)
class Lane:
    name: str
    blocks: list[Block]
    rows: int
    left_out: int


@dataclass(frozen=True, slots=True)
class Timeline:
    start: float
    end: float
    lanes: list[Lane]


def timeline(clip: Clip, gold: Sequence[Event], predicted: Sequence[Event]) -> Timeline:
    """A prediction far past the clip is cut off at the edge, so that the other events stay legible."""
    known = max([clip.end or clip.start, *(event.end for event in gold)])
    reach = max([known, *(event.end for event in predicted)])
    length = known - clip.start
    end = min(reach, known + (0.25 if clip.end else 9) * length) if length > 0 else max(reach, clip.start + 1)
    lanes = [_lane(name, events, clip.start, end) for name, events in (("Gold", gold), ("Predicted", predicted))]
    return Timeline(clip.start, end, lanes if gold else lanes[1:])


def _lane(name: str, events: Sequence[Event], start: float, end: float) -> Lane:
    """Scored events are columns as high as their scores. Spans that overlap go on rows of their own."""
    shown = events[:MAX_EVENTS]
    scores = [event.score for event in shown if event.score is not None]
    low, high = min([0.0, *scores]), max([0.0, *scores])
    places = [0] * len(shown) if scores else _rows(shown)
    rows = 2 if scores else max(places, default=0) + 1
    blocks = []
    for event, row in zip(shown, places, strict=True):
        left, right = (min(max(100 * (time - start) / (end - start), 0), 100) for time in (event.start, event.end))
        height = 100 * max(_MIN_HEIGHT, ((event.score or 0) - low) / (high - low or 1)) if scores else 100 / rows
        top = 100 - height if scores else row * height
        box = min(left, 100 - _MIN_WIDTH), max(right - left, _MIN_WIDTH), top, height
        blocks.append(Block(round(box[0], 2), round(box[1], 2), round(box[2], 2), round(box[3], 2), event))
    return Lane(name, blocks, rows, len(events) - len(shown))


def _rows(events: Sequence[Event]) -> list[int]:
    rows: list[list[Event]] = [[] for _ in range(_MAX_ROWS)]
    places = []
    for event in events:
        overlaps = [sum(other.start < event.end and event.start < other.end for other in row) for row in rows]
        places.append(overlaps.index(min(overlaps)))
        rows[places[-1]].append(event)
    return places
