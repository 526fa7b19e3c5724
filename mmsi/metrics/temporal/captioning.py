"""How well a video's captioned events fit the gold ones, in time and in words."""

from collections.abc import Callable, Sequence
from statistics import fmean

from mmsi.metrics.temporal import meteor
from mmsi.metrics.temporal.cider import cider
from mmsi.metrics.temporal.names import COUNT
from mmsi.metrics.temporal.tokens import Tokens, tokens
from mmsi.records import Event

THRESHOLDS = (0.3, 0.5, 0.7, 0.9)
_EPSILON = 1e-8  # The official scorer's, by which an IoU right on a threshold fails it.
_NO_MATCH = ("qzxjkvbwpfgh",)  # The reference of a prediction that overlaps no gold event.


class Video:
    """One video's gold and predicted events, each in written order."""

    def __init__(self, gold: Sequence[Event], found: Sequence[Event]) -> None:
        self._gold, self._found = ([tokens(event.text or "") for event in events] for events in (gold, found))
        self._iou = [[_iou(truth, event) for event in found] for truth in gold]

    def figures(self) -> dict[str, float]:
        """The figures that need no METEOR."""
        best_of_gold = [max(row, default=0.0) for row in self._iou]
        best_of_found = [max(column) for column in zip(*self._iou, strict=True)]
        precisions = {f"precision_at_{least}": _share_over(least, best_of_found) for least in THRESHOLDS}
        recalls = {f"recall_at_{least}": _share_over(least, best_of_gold) for least in THRESHOLDS}
        precision, recall = fmean(precisions.values()), fmean(recalls.values())
        return {
            "cider": fmean(cider(self._pairs(least)) for least in THRESHOLDS),
            "f1": 2 * precision * recall / (precision + recall) if precision + recall else 0.0,
            "precision": precision,
            "recall": recall,
            **precisions,
            **recalls,
            COUNT: len(self._found),
        }

    def meteor_figures(self, scorer: meteor.Meteor) -> dict[str, float]:
        """The scorer is not called for a video in which nothing overlaps."""
        gold, found = self._gold, self._found

        def score(hypothesis: Tokens, reference: Tokens) -> float:
            return meteor.score([scorer.align(hypothesis, reference)])

        def pooled(pairs: Sequence[tuple[Tokens, Tokens | None]]) -> float:
            if not any(reference for _, reference in pairs):
                return 0.0
            return meteor.score(scorer.align(ours, _NO_MATCH if theirs is None else theirs) for ours, theirs in pairs)

        # The official scorer sorts the predictions' numbers as text for METEOR, though not for IoU.
        as_text = sorted(range(len(found)), key=str)
        return {
            "soda_c": self._soda(lambda i, j: score(gold[i], found[as_text[j]])),
            "soda_c_columns_in_order": self._soda(lambda i, j: score(gold[i], found[j])),
            "soda_c_corrected": self._soda(lambda i, j: score(found[j], gold[i])),
            "meteor": fmean(pooled(self._pairs(least)) for least in THRESHOLDS),
        }

    def _pairs(self, least: float) -> list[tuple[Tokens, Tokens | None]]:
        """Each prediction with every gold caption that it overlaps enough or, failing that, with None."""
        pairs: list[tuple[Tokens, Tokens | None]] = []
        for j, caption in enumerate(self._found):
            near = [truth for truth, row in zip(self._gold, self._iou, strict=True) if row[j] >= least]
            pairs += [(caption, truth) for truth in near] or [(caption, None)]
        return pairs

    def _soda(self, similarity: Callable[[int, int], float]) -> float:
        """The SODA F-score, from the best one-to-one matching that keeps both orders."""
        best = [0.0] * (len(self._found) + 1)
        for i, row in enumerate(self._iou):
            above, best = best, [0.0]
            for j, iou in enumerate(row):
                best.append(max(best[j], above[j + 1], above[j] + (iou and iou * similarity(i, j))))
        return 2 * best[-1] / (len(self._gold) + len(self._found))


def _iou(one: Event, other: Event) -> float:
    overlap = max(0.0, min(one.end, other.end) - max(one.start, other.start))
    enclosing = max(one.end, other.end) - min(one.start, other.start)
    return overlap / (min(enclosing, other.end - other.start + one.end - one.start) + _EPSILON)


def _share_over(least: float, ious: Sequence[float]) -> float:
    return fmean(iou > least for iou in ious) if ious else 0.0
