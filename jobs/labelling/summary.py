"""The few lines that end a labelling job."""

from collections import Counter

from jobs.runner.lifecycle import Outcome
from mmsi import storage
from mmsi.labelling.labels import LABEL, VERDICTS
from mmsi.run.failure_budget import FailureBudget
from mmsi.run.layout import CORPUS, REPORT
from mmsi.run.record import LabellingRecord


def summary(outcome: Outcome[LabellingRecord], budget: FailureBudget) -> str:
    run, record = outcome.run, outcome.record
    figures = record.labelling
    verdicts = sum(map(Counter, figures["verdicts"].values()), Counter[str]())
    by_task = ", ".join(f"{sum(counts.values()):,} {task}" for task, counts in figures["verdicts"].items())
    lines = [
        f"Recordings: {figures['recordings']:,} ({figures['recorded_seconds'] / 60:,.1f} min) in "
        f"{record.seconds:,.0f} s; {figures['failed_recordings']:,} failed, "
        f"{figures['skipped_files']:,} other files skipped.",
        f"Questions: {by_task or 'none were found'}.",
    ]
    if figures["questions"]:
        others = [f"{count:,} {VERDICTS[name].lower()}" for name, count in verdicts.items() if name != LABEL]
        rest = f" Of the rest: {'; '.join(others)}." if others else ""
        lines.append(f"Labels: {figures['labels']:,}, a yield of {figures['yield']:.1f}%.{rest}")
    if reviewed := figures.get("reviewed"):
        lines.append(f"Reviewed: {', '.join(f'{count:,} {name}' for name, count in sorted(reviewed.items()))}.")
    if figures["labels"] and set(figures["thresholds"].values()) == {0}:
        lines.append("  None was held back for low confidence; see --min-confidence and --target-precision.")
    if record.first_failure:
        lines.append(f"First failure: {record.first_failure}")
    if record.status == "stopped":
        lines.append(
            "Stopped early: failures are clearly past --max-failures. "
            "Mend the cause, then run the same command with --retry-failed."
        )
    elif outcome.too_many_failures:
        lines.append(f"More failed than --max-failures allows ({budget}); see failures/.")
    lines += [f"Warning: {warning}" for warning in record.warnings]
    lines.append(f"Corpus: {storage.join(run, CORPUS)}" + ("" if figures["labels"] else " (empty)"))
    return storage.redact("\n".join([*lines, f"Report: {storage.join(run, REPORT)}", f"Output: {run}"]))
