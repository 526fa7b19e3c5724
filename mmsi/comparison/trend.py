"""Accuracy, and the temporal tasks' figures, over the dated runs that share a prefix."""

import json
import os
import posixpath
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from mmsi import storage
from mmsi.comparison.comparison import FORMAT_VERSION, seconds_per_sample
from mmsi.corpus.problems import listing
from mmsi.errors import Refusal
from mmsi.metrics.figures import task_title
from mmsi.metrics.temporal.names import headline_title, headlines
from mmsi.report.plots import line_plot
from mmsi.run import layout, record

Trend = dict[str, Any]
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_READER_THREADS = 16


@dataclass(frozen=True, slots=True)
class DatedRun:
    location: str
    record: record.Record

    @property
    def name(self) -> str:
        return posixpath.basename(self.location)

    @property
    def date(self) -> str:
        """The date in its name, or else its start date. So a nightly run that was repeated later keeps its place."""
        return (_DATE.findall(self.name) or [self.record.started[:10]])[-1]

    @property
    def is_complete(self) -> bool:
        return bool(self.record.status == "complete")


def find_runs(prefix: str) -> list[DatedRun]:
    """The runs in a folder or, failing that, those whose path starts with `prefix`. Oldest first."""
    prefix = storage.absolute(prefix)
    with storage.reaching(prefix):
        if record.read(prefix):
            raise Refusal(f"{prefix} is one run. Give a second to compare it with, or a prefix of several for a trend.")
        runs = _runs_in(prefix, "") or _runs_in(*posixpath.split(prefix))
    if not runs:
        raise Refusal(f"no run is in {prefix}, or starts with it. Give two runs, or the folder that holds dated runs.")
    return sorted(runs, key=lambda run: (run.date, run.record.started, run.name))


def trend_of(runs: list[DatedRun]) -> Trend:
    complete = [run for run in runs if run.is_complete]
    if not complete:
        raise Refusal(f"none of the runs is complete: {listing([run.name for run in runs])}. Finish one first.")
    with ThreadPoolExecutor(_READER_THREADS) as pool:
        points = list(pool.map(point_of, complete))
    warnings = []
    if unfinished := [run.name for run in runs if not run.is_complete]:
        warnings.append(f"Left out, since they are not complete: {listing(unfinished)}.")
    sizes = {(point["scored"], *(each["scored"] for each in point["temporal"].values())) for point in points}
    if len(sizes) > 1 or len({run.record.corpus for run in complete}) > 1:
        warnings.append("The runs differ in their corpus or their number of samples, which may explain a step.")
    if len({each["meteor"] for point in points for each in point["temporal"].values()} - {None}) > 1:
        warnings.append("The runs were scored by different METEORs, whose figures are shown apart and do not compare.")
    return {"format_version": FORMAT_VERSION, "runs": points, "warnings": warnings, "plot": None, "comparison": None}


def temporal_series(trend: Trend) -> dict[str, list[dict[str, Any] | None]]:
    """Each headline figure by its title, which tells METEORs apart, with a point or a gap for every run."""
    titled = [
        {headline_title(task, each["meteor"]): each for task, each in run["temporal"].items()} for run in trend["runs"]
    ]
    return {title: [run.get(title) for run in titled] for title in sorted({title for run in titled for title in run})}


def plot(trend: Trend) -> str:
    runs = trend["runs"]
    dates = [run["date"] for run in runs]
    tasks = sorted({task for run in runs for task in run["accuracy"]} - {"mean"})
    names = ["mean", *tasks] if len(tasks) > 1 else ["mean"]
    temporal = temporal_series(trend)
    series = {task_title(name): [run["accuracy"].get(name) for run in runs] for name in names if tasks or not temporal}
    intervals = {"mean": [run["interval"] for run in runs]}
    for title, points in temporal.items():
        series[title] = [point and point["value"] for point in points]
        intervals[title] = [point and point["interval"] for point in points]
    return line_plot(
        "Headline figures, with 95% intervals" if temporal else "Accuracy, with the mean's 95% interval",
        dates if len(set(dates)) == len(dates) else [run["name"] for run in runs],
        series,
        "Percent" if temporal else "Accuracy, %",
        intervals=intervals,
    )


def _runs_in(folder: str, start: str) -> list[DatedRun]:
    locations = [storage.join(folder, name) for name in storage.names_in(folder) if name.startswith(start)]
    plain = {os.path.realpath(location) for location in locations if not os.path.islink(location)}
    with ThreadPoolExecutor(_READER_THREADS) as pool:
        found = zip(locations, pool.map(record.read, locations), strict=True)
    # A link such as `latest` is one of the others again, and a run compared with itself would pass any gate.
    # Only labelling and teaching runs have a kind, and they have no accuracy.
    return [
        DatedRun(location, content)
        for location, content in found
        if content
        and content.kind == "evaluation"
        and not (os.path.islink(location) and os.path.realpath(location) in plain)
    ]


def point_of(run: DatedRun) -> dict[str, Any]:
    try:
        metrics = json.loads(storage.read(storage.join(run.location, layout.METRICS)))
        accuracy, interval, scored = metrics["accuracy"], metrics["accuracy_interval"]["mean"], metrics["scored"]
        temporal = headlines(metrics)
    except (OSError, ValueError, KeyError) as error:
        remedy = f"Write it again with `mmsi score CORPUS {run.location}`."
        raise Refusal(f"{storage.join(run.location, layout.METRICS)} is missing or damaged. {remedy}") from error
    return {
        "run": storage.redact(run.location),
        "name": run.name,
        "date": run.date,
        "accuracy": accuracy,
        "interval": interval,
        "scored": sum(scored.values()),
        "temporal": temporal,
        "failed": run.record.counts["failed"],
        "seconds_per_sample": seconds_per_sample(run.record).get("total"),
    }
