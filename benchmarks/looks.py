"""The precision of the looks that the faces stage finds in real footage, against model-labelled looks.

looks.jsonl names each clip by its GitHub repository, commit and path. None ships with this project: put each at
FOOTAGE/OWNER/NAME/PATH. A model labelled still frames by sight, without seeing this stage's output.
"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmsi.attribution.boxes import centre
from mmsi.faces.looks import targets_at
from mmsi.faces.tracks import Track, joined
from mmsi.metrics.figures import percent
from mmsi.settings import Settings
from operators.faces.operator import FollowFaces
from operators.runtime import Runtime

LABELS = Path(__file__).with_suffix(".jsonl")
_UNSURE = "?"


def judged(tracks: Sequence[Track], moment: Mapping[str, Any]) -> Counter[str]:
    """A face that is no labelled head is a stranger's, and strangers' looks are not given."""

    def head_of(track: Track) -> int | None:
        box = track.box_at(moment["time"])
        assert box is not None
        away = np.abs(np.array(moment["heads"]) - centre(box)) / (box[2] - box[0], box[3] - box[1])
        return int(away.max(axis=1).argmin()) if away.max(axis=1).min() < 1 else None

    counts = Counter(labelled=sum(isinstance(target, int) for target in moment["looks"]))
    for track, (other, _) in targets_at(tracks, moment["time"]).items():
        head, target = head_of(track), head_of(other)
        if head is not None and target is not None and moment["looks"][head] != _UNSURE:
            counts.update(given=1, right=int(moment["looks"][head] == target))
    return counts


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path)
    footage, settings = parser.parse_args(argv).footage, Settings()
    stage, totals = FollowFaces(settings, Runtime()), {"train": Counter[str](), "test": Counter[str]()}
    for clip in map(json.loads, LABELS.read_text(encoding="utf-8").splitlines()):
        spans = [(max(0, moment["time"] - 1), moment["time"] + 1) for moment in clip["moments"]]
        cells = stage.tracks(str(footage / clip["repository"] / clip["path"]), spans)
        tracks = joined(cells.values(), settings.faces.same_person)
        for moment in clip["moments"]:
            totals[clip["split"]].update(judged(tracks, moment))
    for split, counts in totals.items():
        precision, recall = (percent(counts["right"], counts[name]) for name in ("given", "labelled"))
        print(json.dumps({"split": split, **counts, "precision": precision, "recall": recall}))
    return 0


if __name__ == "__main__":
    sys.exit(main())
