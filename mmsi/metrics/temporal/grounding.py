"""How well one span fits the gold one."""

from collections.abc import Sequence

from mmsi.records import Event

THRESHOLDS = (0.3, 0.5, 0.7)


def figures(gold: Sequence[Event], found: Sequence[Event]) -> dict[str, float]:
    """The first span found counts, against whichever gold span it fits best."""
    best = max(_iou(found[0], each) for each in gold) if found else 0.0
    return {f"r1_at_{threshold}": float(best >= threshold) for threshold in THRESHOLDS} | {"mean_iou": best}


def _iou(one: Event, other: Event) -> float:
    """Without an epsilon, and in this order of operations: benchmarks have spans right on the thresholds."""
    overlap = min(one.end, other.end) - max(one.start, other.start)
    return overlap / (max(one.end, other.end) - min(one.start, other.start)) if overlap > 0 else 0.0
