"""A sweep's results as JSON, Markdown, CSV and a plot, with their caveats."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from mmsi import storage
from mmsi.errors import Refusal
from mmsi.exports.spreadsheet import to_csv
from mmsi.metrics import labels
from mmsi.metrics.figures import span, task_title
from mmsi.metrics.temporal.names import BY_METEOR, HEADLINES, SUBSTITUTE, headline_title, headlines
from mmsi.report.plots import line_plot
from mmsi.run import layout, record
from mmsi.settings import Settings
from mmsi.tasks import TASKS

FORMAT_VERSION = 1
RECORD, MARKDOWN, CSV, PLOT = FILES = "sweep.json", "table.md", "table.csv", "plot.svg"
ABLATION = "inference-time ablation"
_PAPER = "The paper tuned an adapter for each of its input and reasoning settings."

_ATTRIBUTION = {
    "verbal": "Verbal",
    "verbal_matched": "Verbal matched",
    "word_speaker_accuracy": "Word speaker",
    "last_speaker_accuracy": "Last speaker",
    "word_error_rate": "Word errors",
    "nonverbal": "Non-verbal",
    "nonverbal_matched": "Non-verbal matched",
    "box_recall": "Box recall",
}
_ENDS = ("_low", "_high")


def _temporal_column(task: str, meteor: str | None) -> str:
    """A substitute METEOR's figure has a column of its own."""
    return f"{task}_{HEADLINES[task]}" + "_substitute_meteor" * (meteor == SUBSTITUTE and HEADLINES[task] in BY_METEOR)


_TEMPORAL = {_temporal_column(task, by): headline_title(task, by) for task in HEADLINES for by in (None, SUBSTITUTE)}
_LABELS = {
    f"{task}_label_{name}": f"{task_title(task)} label {title if name == 'f1' else title.lower()}"
    for task in TASKS
    for name, title in labels.TITLES.items()
}
_F1 = [name for name in _LABELS if name.endswith("_f1")]
_PLOTTED = ("mean", *_F1, *_TEMPORAL, "verbal", "word_speaker_accuracy", "nonverbal", "box_recall")
_TITLES = {"mean": "Mean accuracy", **_LABELS, **_TEMPORAL, **_ATTRIBUTION}


@dataclass(frozen=True, slots=True)
class Row:
    name: str
    run: str  # Relative to the sweep's folder.
    changes: Mapping[str, Any]
    status: str = "not run"
    cues: str | None = None
    samples: int | None = None
    failed: int | None = None
    figures: Mapping[str, float | None] = field(default_factory=dict)  # In percent.


def figures_of(metrics: Mapping[str, Any]) -> dict[str, float | None]:
    """From a run's metrics.json."""
    found = dict(metrics["accuracy"])
    found |= _ends("mean", metrics["accuracy_interval"]["mean"])
    for task, figures in metrics.get("labels", {}).items():
        for name in labels.TITLES:
            column = f"{task}_label_{name}"
            found |= {column: figures[name]} | _ends(column, figures["intervals"][name])
    for task, headline in headlines(metrics).items():
        column = _temporal_column(task, headline["meteor"])
        found |= {column: headline["value"]} | _ends(column, headline["interval"])
    for name in _ATTRIBUTION:
        figure = metrics["attribution"][name.removesuffix("_matched")]
        found[name] = figure["matched_percent" if name.endswith("_matched") else "percent"]
    return found


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    label: str
    corpus: str
    profile: str
    seed: int
    notes: Sequence[str]
    cells: Sequence[Row]

    def write(self, folder: str) -> None:
        status = "complete" if all(row.status == "complete" for row in self.cells) else "incomplete"
        # Written first: it marks the folder as a sweep's.
        record.write_json(folder, RECORD, {"format_version": FORMAT_VERSION, "status": status, **asdict(self)})
        for name, text in ((MARKDOWN, self.markdown()), (CSV, self.csv()), (PLOT, self.plot())):
            storage.write(storage.join(folder, name), storage.redact(text).encode())

    def markdown(self) -> str:
        columns = [name for name in self._measured() if not name.endswith(_ENDS)]
        lines = [["Cell", *(_TITLES.get(name, name.upper()) for name in columns), "Samples", "Failed"]]
        for row in self.cells:
            name = row.name if row.status == "complete" else f"{row.name} ({row.status})"
            counts = ("-" if count is None else f"{count:,}" for count in (row.samples, row.failed))
            lines.append([_escaped(name), *(_shown(row, column) for column in columns), *counts])
        heading = f"# {_escaped(self.title)}: {self.label}"
        bracketed = any(_interval(row, column) for row in self.cells for column in columns)
        notes = [f"Figures are in percent{', with a 95% interval in brackets' * bracketed}.", *self.notes]
        return "\n".join([heading, "", *_aligned(lines), "", *(f"- {note}" for note in notes), ""])

    def csv(self) -> str:
        columns = self._measured()
        rows = (
            [row.name, *map(row.figures.get, columns), row.samples, row.failed, row.status, row.run, self.label]
            for row in self.cells
        )
        return to_csv([["cell", *columns, "samples", "failed", "status", "run", "label"], *rows])

    def plot(self) -> str:
        plotted = [name for name in self._measured() if name in _PLOTTED]
        series = {_TITLES[name]: [row.figures.get(name) for row in self.cells] for name in plotted}
        intervals = {_TITLES[name]: [_interval(row, name) for row in self.cells] for name in plotted}
        names = [row.name for row in self.cells]
        return line_plot(self.title, names, series, "Percent", x_label=f"({self.label})", intervals=intervals)

    def _measured(self) -> list[str]:
        names = dict.fromkeys(name for row in self.cells for name in row.figures)
        return [name for name in names if any(row.figures.get(name) is not None for row in self.cells)]


def require_free(folder: str) -> None:
    """Refuse a folder in which a sweep would replace anything but an earlier sweep's table."""
    try:
        stored = json.loads(storage.read(storage.join(folder, RECORD)))
    except (FileNotFoundError, ValueError):
        stored = None
    if isinstance(stored, dict) and {"format_version", "cells"} <= stored.keys():
        if stored["format_version"] > FORMAT_VERSION:
            raise Refusal(f"{folder} holds a sweep from a later release. Upgrade omni-mmsi.")
    elif taken := [name for name in (*FILES, layout.RECORD) if storage.exists(storage.join(folder, name))]:
        raise Refusal(f"{folder} is no sweep, but holds {', '.join(taken)}. Choose another --output.")


def adapter_label(cells: Sequence[Settings], tasks: Sequence[str]) -> tuple[str, str]:
    """A short label, and its reason."""
    adapters = [
        [None if cell.reasoning.backend == "turn-taking" else cell.reasoning.adapter_for(task) for cell in cells]
        for task in tasks
    ]
    if not any(map(any, adapters)):
        return ABLATION, f"No cell has an adapter. {_PAPER}"
    if all(len(set(of_task)) == 1 for of_task in adapters):
        return ABLATION, f"All cells have the same adapters. {_PAPER}"
    if any(len(set(of_task)) < len(cells) for of_task in adapters):
        return f"partly an {ABLATION}", f"Some cells share an adapter, or lack one. {_PAPER}"
    return "adapters differ by cell", "No two cells share an adapter."


def reasoner_caveats(cells: Sequence[Settings], tasks: Sequence[str]) -> list[str]:
    reasoners = [cell.reasoning for cell in cells]
    if all(reasoner == reasoners[0] for reasoner in reasoners) or not any(
        TASKS[task].has_participants for task in tasks
    ):
        return []
    if all(reasoner.backend == "turn-taking" for reasoner in reasoners):
        return [
            "The turn-taking reasoner reads only the transcript and the looks, so a model's settings change no answer."
        ]
    if all(reasoner.backend != "turn-taking" and reasoner.weighs_prior for reasoner in reasoners):
        return ["Answers mix the model with the turn-taking prior. `--set reasoning.prior_weight=0` leaves it out."]
    return []


def _ends(column: str, interval: Sequence[float] | None) -> dict[str, float | None]:
    return {column + end: interval[place] if interval else None for place, end in enumerate(_ENDS)}


def _interval(row: Row, column: str) -> tuple[float, float] | None:
    low, high = (row.figures.get(column + end) for end in _ENDS)
    return None if low is None or high is None else (low, high)


def _shown(row: Row, column: str) -> str:
    if (value := row.figures.get(column)) is None:
        return "-"
    decimals, interval = 2 if column in _TEMPORAL else 1, _interval(row, column)
    return f"{value:.{decimals}f}" + (f" ({span(interval, decimals=decimals)})" if interval else "")


def _escaped(text: str) -> str:
    # An underscore inside a word is no markup.
    return re.sub(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _aligned(lines: Sequence[Sequence[str]]) -> Iterator[str]:
    """Padded, so that it reads in a terminal too."""
    first, *others = (max(4, *map(len, column)) for column in zip(*lines, strict=True))
    rule = ["-" * first, *("-" * (width - 1) + ":" for width in others)]
    for name, *figures in (lines[0], rule, *lines[1:]):
        yield f"| {' | '.join([name.ljust(first), *map(str.rjust, figures, others)])} |"
