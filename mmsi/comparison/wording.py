"""A comparison or a trend as headings, tables and sentences."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mmsi.comparison.comparison import Comparison
from mmsi.comparison.layout import Block, Heading, Table
from mmsi.comparison.trend import Trend, temporal_series
from mmsi.corpus.problems import counted
from mmsi.metrics.figures import span, task_title
from mmsi.metrics.labels import TITLES
from mmsi.metrics.scores import CAUSES
from mmsi.metrics.temporal.names import headline_title

_FLIPS_LISTED = 15
_BAR_WIDTH = 25


def comparison_blocks(comparison: Comparison) -> Iterator[Block]:
    old, new = comparison["old"], comparison["new"]
    yield Heading(_verdict(comparison))
    yield from (f"{name}: {run['run']} ({run['failed']:,} failed)" for name, run in (("Old", old), ("New", new)))
    yield from (f"Warning: {warning}" for warning in comparison["warnings"])
    temporal = {headline_title(task, each["meteor"]): each for task, each in comparison["temporal"].items()}
    if accuracy := {task_title(name): each for name, each in comparison["accuracy"].items()}:
        yield from (Heading("Accuracy, %"), _differences(accuracy, "scenes", 1))
    for task, figures in comparison["labels"].items():
        yield from (Heading(f"{task_title(task)} answers as labels, %"), _label_changes(figures))
    if temporal:
        yield from (Heading("Temporal tasks, %"), _differences(temporal, "videos", 2))
    for title, each in temporal.items():
        if drops := each["largest_drops"]:
            columns = ("sample_id", "scene", "old", "new", "outcome")
            yield Heading(f"Largest drops in {title}")
            yield Table(columns, [[str(drop[column]) for column in columns] for drop in drops])
    yield from _flips("Right before, wrong now", comparison["worse"])
    yield from _flips("Wrong before, right now", comparison["better"])
    if settings := comparison["settings"]:
        yield Heading("Settings that differ")
        changes = [(key, _value(each["old"]), _value(each["new"])) for key, each in settings.items()]
        yield Table(("setting", "old", "new"), changes)
    else:
        yield Heading("No setting differs.")
    if speed := comparison["seconds_per_sample"]:
        yield Heading("Speed, in seconds a sample")
        forms = {"old": "{:.3g}", "new": "{:.3g}", "change_percent": "{:+.0f}%"}
        rows = [(name, *(_number(each[key], form) for key, form in forms.items())) for name, each in speed.items()]
        yield Table(("", "old", "new", "change"), rows)


def trend_blocks(trend: Trend) -> Iterator[Block]:
    runs, series = trend["runs"], temporal_series(trend)
    count = counted(len(runs), "run")
    if not series or any(run["scored"] for run in runs):
        yield from (Heading(f"Accuracy of {count}, %"), _accuracy_trend(runs))
    for title, points in series.items():
        yield Heading(f"{title} of {count}, %")
        rows = [
            (
                run["name"],
                _number(point["value"], "{:.2f}"),
                span(point["interval"], decimals=2) if point["interval"] else "-",
                *(f"{point[name]:,}" for name in ("scored", "unparsed", "failed")),
                _number(run["seconds_per_sample"], "{:.3g}"),
            )
            for run, point in zip(runs, points, strict=True)
            if point
        ]
        yield Table(("run", "figure", "95% interval", "scored", "unparsed", "failed", "s a sample"), rows)
    yield from (f"Warning: {warning}" for warning in trend["warnings"])
    if trend["plot"]:
        yield f"Plot: {trend['plot']}"
    if trend["comparison"]:
        yield from comparison_blocks(trend["comparison"])
    elif trend["regression"]:
        yield Heading(_verdict(trend))


def _accuracy_trend(runs: Sequence[Mapping[str, Any]]) -> Table:
    tasks = list(dict.fromkeys(task for run in runs for task in run["accuracy"] if task != "mean"))
    return Table(
        ("run", *map(task_title, tasks), "mean", "95% interval", "scored", "failed", "s a sample", ""),
        [
            (
                run["name"],
                *(_number(run["accuracy"].get(task), "{:.1f}") for task in (*tasks, "mean")),
                span(run["interval"]) if run["interval"] else "-",
                *(f"{run['scored']:,}", f"{run['failed']:,}", _number(run["seconds_per_sample"], "{:.3g}")),
                "=" * round(_BAR_WIDTH * (run["accuracy"]["mean"] or 0) / 100),
            )
            for run in runs
        ],
    )


def _differences(figures: Mapping[str, Mapping[str, Any]], unit: str, decimals: int) -> Table:
    return Table(
        ("", "old", "new", "change", "95% interval", "worse", "better", "samples", unit),
        [
            (
                title,
                *(f"{each['old']:.{decimals}f}", f"{each['new']:.{decimals}f}", f"{each['difference']:+.{decimals}f}"),
                span(each["interval"], signed=True, decimals=decimals),
                *(f"{each[count]:,}" for count in ("worse", "better", "samples", "scenes")),
            )
            for title, each in figures.items()
        ],
    )


def _label_changes(figures: Mapping[str, Mapping[str, Any]]) -> Table:
    forms = {"old": "{:.1f}", "new": "{:.1f}", "difference": "{:+.1f}"}
    rows = [
        (
            TITLES[name],
            *(_number(each[key], form) for key, form in forms.items()),
            span(each["interval"], signed=True) if each["interval"] else "-",
        )
        for name, each in figures.items()
    ]
    return Table(("", "old", "new", "change", "95% interval"), rows)


def _verdict(comparison: Comparison) -> str:
    if comparison["regression"]:
        return f"Regression: {'; '.join(comparison['reasons'])}."
    changes = [_change("mean accuracy", comparison["accuracy"]["mean"], 1)] if comparison["accuracy"] else []
    changes += [_change(headline_title(task, each["meteor"]), each, 2) for task, each in comparison["temporal"].items()]
    return f"No regression: {'; '.join(changes)}."


def _change(title: str, figure: Mapping[str, Any], decimals: int) -> str:
    if not figure["difference"]:
        return f"{title} is unchanged"
    noise = "beyond" if figure["interval"][0] > 0 else "within"
    direction = "rose" if figure["difference"] > 0 else "fell"
    return f"{title} {direction} by {abs(figure['difference']):.{decimals}f} points, {noise} noise"


def _flips(title: str, flips: Sequence[Mapping[str, Any]]) -> Iterator[Block]:
    if not flips:
        return
    causes = Counter(CAUSES.get(flip["cause"], flip["cause"]).lower() for flip in flips)
    yield Heading(f"{title}: {len(flips):,} ({', '.join(f'{count:,} {name}' for name, count in causes.most_common())})")
    columns = ("sample_id", "scene", "task", "gold_answer", "old", "new", "cause")
    yield Table(columns, [[flip[column] or "-" for column in columns] for flip in flips[:_FLIPS_LISTED]])
    if len(flips) > _FLIPS_LISTED:
        yield f"And {len(flips) - _FLIPS_LISTED:,} more; --format json lists them all."


def _value(value: object) -> str:
    return "-" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else form.format(value)
