"""The few lines that end a job."""

from collections.abc import Mapping
from typing import Any

from jobs.runner.lifecycle import Outcome
from mmsi import storage
from mmsi.corpus.problems import counted
from mmsi.metrics.figures import ATTRIBUTION_TITLES, span, task_title
from mmsi.metrics.labels import in_words
from mmsi.metrics.scores import CAUSES
from mmsi.metrics.temporal.names import CORRECTED, figure_title
from mmsi.run.layout import REPORT
from mmsi.run.record import Record

_ALONE = {"model_accuracy": "Model alone", "prior_accuracy": "Prior alone"}
_TEMPORAL = ("r1_at_0.3", "r1_at_0.5", "r1_at_0.7", "mean_iou", "map", "hit1", "soda_c", "cider", "meteor", "f1")
_OUTCOMES = {"answered": "answered", "nobody": "answered nobody", "unparsed": "unparsed", "failed": "failed"}


def summary(outcome: Outcome[Record]) -> str:
    record, metrics = outcome.record, outcome.metrics
    counts = record.counts
    ended = ", ".join(f"{counts[name]:,} {words}" for name, words in _OUTCOMES.items() if counts[name])
    corpus = "The synthetic demo: " if record.demo else ""
    took = f" in {record.seconds:,.0f} s" if record.seconds else ""
    lines = [f"{corpus}{counted(counts['samples'], 'sample')}{took}: {ended}."]
    lines += _accuracy(metrics) + _labels(metrics) + _temporal(metrics) + _attribution(metrics["attribution"])
    if counts["failed"]:
        lines.append(f"First failure: {record.first_failure}")
    if record.status == "stopped":
        lines.append(
            f"Stopped early with {counts['not_run']:,} samples not run: failures are clearly past --max-failures. "
            "Mend the cause, then run the same command with --retry-failed."
        )
    elif outcome.too_many_failures:
        lines.append(f"More samples failed than --max-failures allows ({outcome.allowed_failures:,}); see failures/.")
    if counts["stored_but_not_selected"]:
        left_out = counts["stored_but_not_selected"]
        lines.append(f"{left_out:,} more results are stored, but --split or --limit leaves them out of the tables.")
    lines += [f"Warning: {warning}" for warning in record.warnings]
    return storage.redact("\n".join([*lines, f"Report: {storage.join(outcome.run, REPORT)}", f"Output: {outcome.run}"]))


def _accuracy(metrics: Mapping[str, Any]) -> list[str]:
    if not metrics["scored"] and metrics.get("temporal"):
        return []
    if not any(metrics["scored"].values()):
        return ["Accuracy: none, since no sample has a gold answer."]
    lines = [f"Accuracy: {_figures(metrics['accuracy'])} ({sum(metrics['scored'].values()):,} scored)."]
    if interval := metrics["accuracy_interval"]["mean"]:
        lines.append(f"  95% interval of the mean, over {metrics['scored_scenes']:,} scenes: {span(interval)}.")
    if _ALONE.keys() <= metrics.keys() or "model_asked" in metrics:
        lines += [f"  {title}: {_figures(metrics[name])}." for name, title in _ALONE.items() if name in metrics]
    if "model_asked" in metrics:
        lines.append(f"  The model was asked about {metrics['model_asked']:.1f}% of the samples (reasoning.cascade).")
    baselines = {name.replace("_", " "): figures["mean"] for name, figures in metrics["baselines"].items()}
    if known := [f"{name} {value:.1f}%" for name, value in baselines.items() if value is not None]:
        lines.append(f"  Baselines: {', '.join(known)}.")
    wrong = {CAUSES[cause].lower(): sum(counts.values()) for cause, counts in metrics["causes"].items()}
    if any(wrong.values()):
        lines.append(f"  Mistakes: {'; '.join(f'{count:,} {cause}' for cause, count in wrong.items() if count)}.")
    return lines


def _labels(metrics: Mapping[str, Any]) -> list[str]:
    return [
        f"{task_title(task)} as labels, % ({figures['labels']:,} given, {figures['answerable']:,} possible): "
        f"{in_words(figures)}."
        for task, figures in metrics.get("labels", {}).items()
    ]


def _temporal(metrics: Mapping[str, Any]) -> list[str]:
    lines = []
    for task, of_task in metrics.get("temporal", {}).items():
        figures, headline = of_task["figures"], of_task["headline"]
        counts = ", ".join(f"{of_task[name]:,} {name}" for name in ("scored", "unparsed", "failed"))
        shown = [
            f"{figure_title(name, of_task['meteor'])} {figures[name]:.2f}"
            + (f" (corrected {figures[name + CORRECTED]:.2f})" if name + CORRECTED in figures else "")
            for name in _TEMPORAL
            if figures.get(name) is not None
        ]
        lines.append(f"{task} ({counts}): {', '.join(shown) or 'no figures, since no sample has gold events'}.")
        if interval := of_task["intervals"].get(headline):
            title, videos = figure_title(headline, of_task["meteor"]), of_task["scored_videos"]
            lines.append(f"  95% interval of {title}, over {videos:,} videos: {span(interval, decimals=2)}.")
    return lines


def _attribution(figures: Mapping[str, Any]) -> list[str]:
    parts = []
    for name, title in ATTRIBUTION_TITLES.items():
        own = figures.get(name, {})  # A run of an earlier release lacks the later figures.
        value, matched = own.get("percent"), own.get("matched_percent")
        if value is not None:
            parts.append(f"{title.lower()} {value:.1f}%" + (f" (of {matched:.1f}% matched)" if matched else ""))
    return [f"Cues: {', '.join(parts)}."] if parts else []


def _figures(percent: Mapping[str, float | None]) -> str:
    return ", ".join(f"{task_title(name)} {value:.1f}%" for name, value in percent.items() if value is not None)
