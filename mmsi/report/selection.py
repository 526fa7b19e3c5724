"""Which samples the report shows: mistakes first, of every cause and task, from all over the corpus."""

import heapq
import zlib
from collections import defaultdict

from mmsi.metrics.scores import Scored

RIGHT, UNSCORED = "right", "unscored"
MISSED, PARTLY = "missed", "partly"  # A temporal sample whose headline figure is zero, or short of full.
_FULL = 1 - 1e-6


def verdict(scored: Scored) -> str:
    """An error cause, or one of the constants above. A failure is reported even without a gold answer."""
    if scored.outcome == "failed":
        return "failed"
    if scored.score is not None and not scored.cause:
        return RIGHT if scored.score >= _FULL else PARTLY if scored.score else MISSED
    return scored.cause or (RIGHT if scored.correct else UNSCORED)


class Selection:
    """Chooses by a hash of the id, so that runs on one corpus show mostly the same samples."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._groups: dict[tuple[str, str], list[tuple[int, int, Scored]]] = defaultdict(list)
        self._seen = 0

    def offer(self, scored: Scored) -> None:
        self._seen += 1
        group = self._groups[verdict(scored), scored.result.task]
        entry = zlib.crc32(scored.result.sample_id.encode()), self._seen, scored
        (heapq.heappush if len(group) < self._most else heapq.heappushpop)(group, entry)

    def chosen(self) -> list[Scored]:
        """Mistakes first, round-robin over the groups, so that rare causes are shown too."""
        ranked = [
            (name in (RIGHT, UNSCORED), turn, position, scored)
            for (name, _), group in self._groups.items()
            for turn, (_, position, scored) in enumerate(sorted(group, reverse=True))
        ]
        return [scored for *_, scored in sorted(ranked)[: self._most]]
