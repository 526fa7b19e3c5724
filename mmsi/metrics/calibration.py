"""Whether answers given with a confidence of 80% are right 80% of the time."""

from typing import Any

from mmsi.metrics.figures import percent
from mmsi.metrics.scores import Scored

BINS = 10


class Calibration:
    def __init__(self) -> None:
        self._samples, self._right, self._confidence = [0] * BINS, [0] * BINS, [0.0] * BINS  # Sums, by bin.
        self._squared_error = 0.0

    def add(self, scored: Scored) -> None:
        confidence = scored.confidence
        if confidence is None or scored.correct is None:
            return
        place = min(BINS - 1, int(confidence * BINS))
        self._samples[place] += 1
        self._right[place] += scored.correct
        self._confidence[place] += confidence
        self._squared_error += (confidence - scored.correct) ** 2

    def figures(self) -> dict[str, Any]:
        samples, bins = sum(self._samples), list(zip(self._samples, self._right, self._confidence, strict=True))
        return {
            "of": samples,
            "expected_error": percent(sum(abs(right - confidence) for _, right, confidence in bins), samples),
            "brier_score": round(self._squared_error / samples, 4) if samples else None,
            "bins": [
                {
                    "range": [100 * place // BINS, 100 * (place + 1) // BINS],
                    "of": count,
                    "confidence": percent(confidence, count),
                    "accuracy": percent(right, count),
                }
                for place, (count, right, confidence) in enumerate(bins)
            ],
        }
