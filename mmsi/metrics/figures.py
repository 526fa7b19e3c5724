"""How figures are written: in percent, to two decimals, and null when there is nothing to measure."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mmsi.tasks import TASKS

ATTRIBUTION_TITLES = {
    "verbal": "Verbal attribution",
    "nonverbal": "Non-verbal attribution",
    "word_error_rate": "Word error rate",
    "word_speaker_accuracy": "Words with the right speaker",
    "last_speaker_accuracy": "Right last speaker",
    "box_recall": "Box recall",
    "look_precision": "Look precision",
    "look_recall": "Look recall",
}


def percent(part: float, whole: float = 1) -> float | None:
    return round(100 * float(part) / float(whole), 2) + 0.0 if whole else None  # Adding zero turns -0.0 into 0.0.


@dataclass(slots=True)
class Share:
    part: int = 0
    whole: int = 0

    def add(self, marks: Iterable[bool]) -> None:
        for mark in marks:
            self.part += mark
            self.whole += 1

    def figure(self) -> dict[str, float | None]:
        return {"percent": percent(self.part, self.whole), "of": self.whole}


def task_title(name: str) -> str:
    return name.upper() if name in TASKS and TASKS[name].has_participants else name


def span(interval: Sequence[float], *, signed: bool = False, decimals: int = 1) -> str:
    return " to ".join(f"{end:{'+' if signed else ''}.{decimals}f}" for end in interval)
