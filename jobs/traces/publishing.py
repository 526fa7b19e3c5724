"""The last step of a teacher's run: its tables, its figures and the lines that end the job."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from jobs.runner.lifecycle import Outcome
from jobs.runner.workload import Workload
from jobs.runner.writer import RunWriter
from mmsi import storage
from mmsi.corpus.problems import counted
from mmsi.run import plugin_tables
from mmsi.run.record import TracesRecord
from mmsi.settings import Settings
from mmsi.stages import registry
from mmsi.traces import tables
from mmsi.traces.judge import Judge, verdict

_ENDINGS = {"kept": "kept", "out_of_tries": "out of tries", "failed": "failed", "unfinished": "unfinished"}


def publish(writer: RunWriter[TracesRecord], workload: Workload, judge: Judge, settings: Settings) -> None:
    writer.flush()
    index, record = workload.index, writer.record
    endings: dict[str, Counter[str]] = {task: Counter() for task in index.tasks()}
    rows: dict[str, list[dict[str, Any]]] = {
        "attempts": list(_attempt_rows(workload, judge)),
        "failures": [],
        "traces": [],
    }
    for clip in (sample.clip for sample in index.selected()):
        entry = index.entry(clip.sample_id)
        if kept := judge.kept(clip.sample_id):
            attempt, judged = kept
            trace = replace(attempt.trace, reply=judged.reply or "")
            rows["traces"].append(tables.row_of(trace) | {"attempt": attempt.number, "answer": judged.answer})
            ending = "kept"
        elif entry and entry.result.failure:
            rows["failures"].append(asdict(entry.result.failure) | {"sample_id": clip.sample_id})
            ending = "failed"
        else:
            ending = "out_of_tries" if judge.is_finished(clip.sample_id) else "unfinished"
        endings[clip.task][ending] += 1
    for table, content in rows.items():
        writer.lease.check()
        tables.write(writer.run, table, content)

    record.files = list(tables.FILES.values())
    if cues := registry.plugin_cues(settings):
        results = (result for _, result in index.finished())
        record.files += plugin_tables.publish(writer.run, cues, results, writer.lease.check)

    total: Counter[str] = sum(endings.values(), Counter())
    ended = {name: total[name] for name in _ENDINGS}
    record.counts = {"samples": index.count(), **ended, "attempts": len(rows["attempts"])}
    record.yields = {"all": _yield(total)} | {task: _yield(counts) for task, counts in endings.items()}
    record.first_failure = next(("{sample_id} ({stage}): {reason}".format(**row) for row in rows["failures"]), None)
    _note_spending(record, rows["attempts"], judge)


def _attempt_rows(workload: Workload, judge: Judge) -> Iterator[dict[str, Any]]:
    """Of every sample, selected or not: all were paid for."""
    for sample_id in sorted(judge.attempts.by_sample):
        gold = workload.index.sample(sample_id)
        for attempt in judge.attempts.of(sample_id):
            judged = verdict(attempt.trace, gold.answer, judge.options.depth, nobody=bool(gold.means))
            row = asdict(attempt)
            trace = {name: value for name, value in row.pop("trace").items() if name != "cues"}
            yield asdict(judged) | trace | row | {"attempt": attempt.number}


def _yield(endings: Counter[str]) -> float | None:
    """Percent kept, among the samples on which the teacher had all its chances."""
    judged = endings["kept"] + endings["out_of_tries"]
    return round(100 * endings["kept"] / judged, 2) if judged else None


def _note_spending(record: TracesRecord, attempts: list[dict[str, Any]], judge: Judge) -> None:
    outcomes = Counter(row["outcome"] for row in attempts)
    reasons = Counter(row["reason"] for row in attempts if row["reason"])
    record.requests, record.max_requests = judge.attempts.requests, judge.options.max_requests
    record.attempts = {outcome: outcomes[outcome] for outcome in ("kept", "wrong", "malformed")}
    record.commonest_fault = max(reasons, key=reasons.__getitem__, default=None)
    record.tokens = {
        "prompt": sum(row["prompt_tokens"] or 0 for row in attempts),
        "reply": sum(row["reply_tokens"] or 0 for row in attempts),
        "attempts_not_counted": sum(None in (row["prompt_tokens"], row["reply_tokens"]) for row in attempts),
    }


def summary(outcome: Outcome[TracesRecord]) -> str:
    stored = outcome.record
    counts, tokens = stored.counts, stored.tokens
    ended = ", ".join(f"{counts[name]:,} {words}" for name, words in _ENDINGS.items() if counts[name] or name == "kept")
    yields = ", ".join(f"{name} {value:.1f}%" for name, value in stored.yields.items() if value is not None)
    outcomes = ", ".join(f"{count:,} {name}" for name, count in stored.attempts.items())
    budget = "" if stored.max_requests is None else f" of the {stored.max_requests:,} allowed"
    uncounted = tokens["attempts_not_counted"]
    lines = [
        f"{counted(counts['samples'], 'sample')}: {ended}.",
        f"Yield: {yields or 'none yet'}.",
        f"Attempts: {outcomes}. Requests: {stored.requests:,}{budget}.",
        f"Tokens: {tokens['prompt']:,} in prompts and {tokens['reply']:,} in replies"
        + (f", without {uncounted:,} attempts for which the teacher gave no count." if uncounted else "."),
    ]
    if fault := stored.commonest_fault:
        remedy = " If replies are cut off, raise reasoning.max_new_tokens." * ("closed" in fault or "end in" in fault)
        lines.append(f"Commonest fault of form: {fault}.{remedy}")
    if counts["failed"]:
        lines.append(f"First failure: {stored.first_failure}")
    if stored.status == "budget spent":
        lines.append("The budget is spent. The same command with a higher --max-requests continues from here.")
    if outcome.too_many_failures:
        lines.append(
            f"More samples failed than --max-failures allows ({outcome.allowed_failures:,}); see failures/. "
            "Mend the cause, then run the same command with --retry-failed."
        )
    lines += [f"Warning: {warning}" for warning in stored.warnings]
    return storage.redact("\n".join([*lines, f"Output: {outcome.run}"]))
