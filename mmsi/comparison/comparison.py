"""Two runs side by side, in the form that `--format json` prints."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from mmsi import storage
from mmsi.comparison.gate import Verdict, decide, decide_temporal
from mmsi.comparison.pairing import Pair, pair
from mmsi.comparison.runs import Row, ScoredRun
from mmsi.metrics.figures import percent
from mmsi.metrics.label_changes import label_changes
from mmsi.metrics.temporal.names import HEADLINES, headline_title
from mmsi.run.record import Record
from mmsi.settings import Settings
from mmsi.settings.loading import flatten
from mmsi.settings.releases import defaults_of_run

Comparison = dict[str, Any]
FORMAT_VERSION = 1
_DROPS_LISTED = 10


def compare(old: ScoredRun, new: ScoredRun, *, intersect: bool = False, max_drop: float | None = None) -> Comparison:
    pairs, warnings = pair(old, new, intersect=intersect)
    scored = [(was, now) for was, now in pairs if now.correct is not None]
    verdict = _accuracy_verdict(scored, max_drop)
    temporal, timed = _temporal(pairs, max_drop, alone=not scored)
    labels, fallen = label_changes(scored, max_drop)
    reasons = verdict.reasons + fallen + timed.reasons
    runs = {"old": old, "new": new}
    warnings += [f"The {name} run: {warning}" for name, run in runs.items() for warning in run.record.warnings]
    return {
        "format_version": FORMAT_VERSION,
        "regression": bool(reasons),
        "reasons": reasons,
        "warnings": verdict.warnings + timed.warnings + warnings,
        "max_drop": max_drop,
        **{
            name: {
                "run": storage.redact(run.location),
                "started": run.record.started,
                "failed": sum(both[side].outcome == "failed" for both in pairs),
            }
            for side, (name, run) in enumerate(runs.items())
        },
        "accuracy": {name: asdict(difference) for name, difference in verdict.accuracy.items()},
        "labels": labels,
        "temporal": temporal,
        "worse": [_flip(both) for both in scored if both[0].correct and not both[1].correct],
        "better": [_flip(both) for both in scored if both[1].correct and not both[0].correct],
        "settings": _changed_settings(old.record, new.record),
        "seconds_per_sample": _speed(old.record, new.record),
    }


def seconds_per_sample(record: Record) -> dict[str, float]:
    """By the clock, then in each stage. A run of another system's answers has no times."""
    samples = record.counts["samples"] + record.counts["stored_but_not_selected"]
    seconds = {"total": record.seconds} | {name: stage.get("seconds") for name, stage in record.stages.items()}
    return {name: float(f"{spent / samples:.4g}") for name, spent in seconds.items() if spent}


def _accuracy_verdict(scored: Sequence[Pair], max_drop: float | None) -> Verdict:
    if not scored:
        return Verdict({}, [], [])
    return decide(
        [bool(was.correct) for was, _ in scored],
        [bool(now.correct) for _, now in scored],
        [now.task for _, now in scored],
        [now.scene for _, now in scored],
        max_drop,
    )


def _temporal(pairs: Sequence[Pair], max_drop: float | None, *, alone: bool) -> tuple[dict[str, Any], Verdict]:
    scores: dict[str, list[tuple[float, float, Row]]] = {}
    for was, now in pairs:
        if was.score is not None and now.score is not None:
            scores.setdefault(now.task, []).append((was.score, now.score, now))
    meteors = {task: rows[0][2].meteor for task, rows in sorted(scores.items())}
    titles = {task: headline_title(task, meteor) for task, meteor in meteors.items()}
    columns = {task: list(zip(*scores[task], strict=True)) for task in titles}
    verdict = decide_temporal(
        {titles[task]: (old, new, [row.scene for row in rows]) for task, (old, new, rows) in columns.items()},
        max_drop,
        alone=alone,
    )
    found = {}
    for task, title in titles.items():
        fallen = sorted((each for each in scores[task] if each[1] < each[0]), key=lambda each: each[1] - each[0])
        drops = [
            {
                "sample_id": row.sample_id,
                "scene": row.scene,
                "old": percent(was),
                "new": percent(now),
                "outcome": row.outcome,
            }
            for was, now, row in fallen[:_DROPS_LISTED]
        ]
        labels = {"figure": HEADLINES[task], "meteor": meteors[task]}
        found[task] = labels | asdict(verdict.accuracy[title]) | {"largest_drops": drops}
    return found, verdict


def _flip(both: Pair) -> dict[str, str | None]:
    was, now = both
    labels = {"sample_id": now.sample_id, "scene": now.scene, "task": now.task, "gold_answer": now.gold_answer}
    return labels | {"old": was.answer, "new": now.answer, "cause": now.cause or was.cause}


def _speed(old: Record, new: Record) -> dict[str, dict[str, float | None]]:
    was, now = seconds_per_sample(old), seconds_per_sample(new)
    return {
        name: {
            "old": was.get(name),
            "new": now.get(name),
            "change_percent": percent(now[name] - was[name], was[name]) if name in was and name in now else None,
        }
        for name in was | now
    }


def _changed_settings(old: Record, new: Record) -> dict[str, dict[str, Any]]:
    was, now = _set_up(old), _set_up(new)
    if old.predictions or new.predictions:  # Another system's settings are unknown, not different.
        was, now = ({key: each.get(key) for key in ("corpus", "predictions")} for each in (was, now))
    changed = (key for key in sorted(was | now) if was.get(key) != now.get(key))
    return {key: {"old": was.get(key), "new": now.get(key)} for key in changed}


def _set_up(record: Record) -> dict[str, Any]:
    """The settings, and what can change under the same settings: revisions, prompts, code and hardware."""
    # A setting that is newer than the run has its default.
    stored = flatten(record.settings)
    found = flatten(Settings().model_dump(mode="json")) | defaults_of_run(stored) | stored
    found |= {key: getattr(record, key) for key in ("version", "profile", "corpus", "references", "predictions")}
    found["--cues"] = record.cues.source
    found |= {f"{key} revision": model["revision"] for key, model in record.models.items()}
    for values in record.fingerprints.values():
        found |= {
            key: value for key, value in values.items() if key == "prompts" or key.endswith(("code version", " prompt"))
        }
    for name, stage in record.stages.items():
        found |= {
            f"{name} {key} used": stage[key]
            for key in ("device", "dtype", "quick_arithmetic", "actors")
            if key in stage
        }
    return found
