"""Does a target precision that was calibrated on one run hold on another? Both need gold labels."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from mmsi import storage
from mmsi.labelling.precision import calibrate
from mmsi.metrics import table
from mmsi.metrics.figures import percent
from mmsi.metrics.intervals import accuracy_interval
from mmsi.run import record


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calibration", metavar="RUN", help="where the threshold comes from")
    parser.add_argument("check", metavar="RUN", help="the same reasoner on other samples")
    parser.add_argument("--target", type=float, default=0.7)
    parser.add_argument("--task", default="sti")
    arguments = parser.parse_args()
    run = storage.absolute(arguments.check)
    stored = record.require_answers(run)
    thresholds, _ = calibrate(arguments.calibration, arguments.target, [arguments.task], stored.fingerprints)
    threshold = thresholds[arguments.task]

    columns = ("task", "scene", "answer", "confidence", "correct")
    rows = [row[1:] for row in table.read(run, stored, columns) if row[0] == arguments.task and row[-1] is not None]
    kept = [answer is not None and (sure or 0) >= threshold.confidence for _, answer, sure, _ in rows]
    labels = [(scene, correct) for (scene, *_, correct), is_kept in zip(rows, kept, strict=True) if is_kept]
    figures = {
        "threshold": round(threshold.confidence, 4),
        "calibration": {"precision": percent(threshold.precision), "yield": percent(threshold.kept, threshold.of)},
        "with_margin": threshold.with_margin,
        "precision": _share(labels),
        "yield": _share([(scene, is_kept) for (scene, *_), is_kept in zip(rows, kept, strict=True)]),
        "without_threshold": _share([(scene, correct) for scene, *_, correct in rows]),
    }
    print(json.dumps(figures))
    return 0


def _share(marks: list[tuple[str, bool]]) -> dict[str, Any]:
    """With its 95% interval over scenes."""
    if not marks:
        return {"percent": None, "of": 0}
    scenes = np.unique([scene for scene, _ in marks], return_inverse=True)[1]
    values = np.array([mark for _, mark in marks], float)
    interval = accuracy_interval(values, np.full(len(marks), 1 / len(marks)), scenes)
    return {"percent": percent(values.mean()), "of": len(marks), "interval": interval and list(map(percent, interval))}


if __name__ == "__main__":
    sys.exit(main())
