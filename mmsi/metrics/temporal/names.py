"""What each temporal task is judged by, and what its figures are called."""

from collections.abc import Mapping
from typing import Any

from mmsi.tasks import TASKS, temporal_tasks

Figures = Mapping[str, float | None]

_USUAL_HEADLINES = {"span": "r1_at_0.5", "events": "soda_c", "moments": "map"}
HEADLINES = {name: TASKS[name].headline or _USUAL_HEADLINES[TASKS[name].answer] for name in temporal_tasks(TASKS)}
"""The figure that the gate, trends and sweeps follow."""
JAVA, SUBSTITUTE = "java", "substitute"
BY_METEOR = ("soda_c", "soda_c_columns_in_order", "soda_c_corrected", "meteor")
COUNT = "events_predicted"  # The one figure that is no share.
CORRECTED = "_corrected"

_TITLES = {
    "mean_iou": "mIoU",
    "soda_c": "SODA_c",
    "soda_c_columns_in_order": "SODA_c, columns in order",
    "cider": "CIDEr",
    "meteor": "METEOR",
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "r1": "R@1",
    COUNT: "Events predicted",
    "map": "mAP",
    "map_good": "mAP, Good",
    "map_fair": "mAP, Fair",
    "hit1": "HIT@1",
    "hit1_good": "HIT@1, Good",
    "hit1_fair": "HIT@1, Fair",
}


def figure_title(name: str, meteor: str | None = None) -> str:
    """`meteor` is the scorer that was used, so that a substitute's figure is labelled as such."""
    base, _, threshold = name.removesuffix(CORRECTED).partition("_at_")
    title = (
        _TITLES.get(base, base) + f" at IoU {threshold}" * bool(threshold) + ", corrected" * name.endswith(CORRECTED)
    )
    if meteor != SUBSTITUTE or name not in BY_METEOR:
        return title
    return f"{title} (substitute)" if name == "meteor" else f"{title} (substitute METEOR)"


def headlines(metrics: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The headline of each scored task in a metrics.json, which has no `temporal` if an earlier release wrote it."""
    return {
        task: {
            "figure": each["headline"],
            "value": each["figures"][each["headline"]],
            "interval": each["intervals"][each["headline"]],
            **{key: each[key] for key in ("meteor", "scored", "unparsed", "failed")},
        }
        for task, each in metrics.get("temporal", {}).items()
        if each["scored"]
    }


def headline_title(task: str, meteor: str | None = None) -> str:
    return f"{task} {figure_title(HEADLINES[task], meteor)}"
