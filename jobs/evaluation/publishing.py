"""A run's last step: tables, metrics and the report from the journal, and then `run.json`."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from jobs.runner.options import Request
from jobs.runner.workload import Workload
from jobs.runner.writer import RunWriter
from mmsi import storage
from mmsi.metrics.provenance import MODEL_LABELLED
from mmsi.metrics.renaming import Renaming, best_renamings, new_name, renamed
from mmsi.metrics.scores import CueSource, Scored
from mmsi.metrics.temporal import tally as temporal
from mmsi.records import Participant, Result
from mmsi.run import record
from mmsi.run.bottleneck import bottleneck_of
from mmsi.settings import Settings, loading

if TYPE_CHECKING:
    from mmsi.metrics.scorer import Scorer
    from mmsi.report.selection import Selection

SCORING_SECTIONS = ("metrics", "report")
"""The settings that change what is published, though no result."""
_RENAMED = "Scenes without references were enrolled automatically, and are scored under the best renaming."
_NO_SENTENCE_MODEL = "Verbal attribution was not measured"


@dataclass(frozen=True, slots=True)
class Outcome:
    run: str
    record: record.Record
    metrics: dict[str, Any]
    allowed_failures: int

    @property
    def too_many_failures(self) -> bool:
        return self.record["status"] == "stopped" or self.record["counts"]["failed"] > self.allowed_failures


def publish(
    writer: RunWriter, workload: Workload, request: Request, *, stopped_early: bool, lead: Markup | None = None
) -> Outcome:
    """`lead` is HTML that opens the report."""
    # Importing pyarrow and the rest would slow every refusal.
    from jobs.evaluation.reporting import report
    from mmsi.metrics import table as scores_table
    from mmsi.metrics.scorer import Scorer
    from mmsi.report.cards import Card
    from mmsi.report.selection import Selection
    from mmsi.run import tables

    writer.flush()
    run, index, stored = writer.run, workload.index, writer.record["settings"]
    settings = Settings(**{name: stored[name] for name in ("decode", *SCORING_SECTIONS) if name in stored})
    files = tables.publish(run, index.finished(), writer.lease.check)

    renamings = _renamings(workload)
    scorer = Scorer(CueSource.of(writer.record), settings.metrics.sentence_model, settings.metrics.meteor)
    selection, tally = Selection(settings.report.samples), _Tally()
    with closing(scorer):
        files += scores_table.publish(run, _scores(workload, renamings, scorer, selection, tally), writer.lease.check)
    metrics = scorer.metrics()
    anew = _RENAMED, _NO_SENTENCE_MODEL, MODEL_LABELLED, *temporal.WARNINGS
    warnings = [line for line in writer.record["warnings"] if not line.startswith(anew)] + scorer.warnings()
    if renamings:
        metrics["renaming"] = {"note": _RENAMED, "scenes": renamings}
        warnings.append(_RENAMED)
    if scorer.model_error:
        warnings.append(f"{_NO_SENTENCE_MODEL}: {scorer.model_error}")
    writer.lease.check()
    record.write_json(run, record.METRICS, metrics)

    writer.record |= tally.figures(workload) | {"warnings": warnings, "samples_digest": _digest(workload)}
    writer.record["bottleneck"] = bottleneck_of(writer.record["stages"], writer.record.get("decode_tasks"))
    writer.save("running")  # Brings the run's time up to date for the report.
    shown = [Card(each, _participants(workload, renamings, each.sample.clip.scene)) for each in selection.chosen()]
    page = report(writer.record, metrics, shown, settings, lead=lead)
    writer.lease.check()
    storage.write(storage.join(run, record.REPORT), page)
    writer.record["files"] = [*files, record.METRICS, record.REPORT]
    writer.save("stopped" if stopped_early else "complete")
    return Outcome(run, writer.record, metrics, request.max_failures.allowed(index.count()))


def finished_outcome(run: str, stored: record.Record, workload: Workload, request: Request) -> Outcome | None:
    """The stored outcome, if running again could change nothing."""
    counts = stored["counts"]
    if stored["status"] != "complete" or counts["to_retry"] or (request.retry_failed and counts["failed"]):
        return None
    asked = loading.load(request.profile or "portable", request.overrides)
    # Through the model, so that a setting which is newer than the run counts as its default.
    used = Settings(**{name: stored["settings"][name] for name in SCORING_SECTIONS if name in stored["settings"]})
    if any(getattr(used, name) != getattr(asked, name) for name in SCORING_SECTIONS):
        return None
    if any(line.startswith((_NO_SENTENCE_MODEL, temporal.NO_METEOR)) for line in stored["warnings"]):
        return None
    if stored["samples_digest"] != _digest(workload):
        return None
    if not all(storage.exists(storage.join(run, name)) for name in stored["files"]):
        return None
    metrics = json.loads(storage.read(storage.join(run, record.METRICS)))
    return Outcome(run, stored, metrics, request.max_failures.allowed(counts["samples"]))


class _Tally:
    def __init__(self) -> None:
        self._counts = Counter(dict.fromkeys(("answered", "nobody", "unparsed", "failed", "to_retry"), 0))
        self._first_failure: str | None = None

    def add(self, result: Result) -> None:
        if failure := result.failure:
            self._counts.update(failed=1, to_retry=int(failure.transient))
            self._first_failure = self._first_failure or f"{result.sample_id} ({failure.stage}): {failure.reason}"
        elif result.answer:
            self._counts[result.answer.outcome] += 1

    def figures(self, workload: Workload) -> dict[str, Any]:
        index = workload.index
        others = {"not_run": index.count_pending(), "stored_but_not_selected": index.count_unselected_entries()}
        return {"counts": {"samples": index.count(), **self._counts, **others}, "first_failure": self._first_failure}


def _renamings(workload: Workload) -> dict[str, Renaming]:
    enrolled = {scene for scene in workload.enrolled if not workload.corpus.participants(scene)}
    return best_renamings(workload.index.finished(), enrolled) if enrolled else {}


def _scores(
    workload: Workload, renamings: Mapping[str, Renaming], scorer: "Scorer", selection: "Selection", tally: _Tally
) -> Iterator[Scored]:
    for sample, result in workload.index.finished():
        scene = sample.clip.scene
        named = renamed(result, renamings[scene]) if scene in renamings else result
        scored = scorer.add(sample, named, len(workload.participants(scene)))
        selection.offer(scored)
        tally.add(result)
        yield scored


def _participants(workload: Workload, renamings: Mapping[str, Renaming], scene: str) -> tuple[Participant, ...]:
    found = workload.participants(scene)
    if scene not in renamings:
        return found
    return tuple(replace(who, name=new_name(who.name, renamings[scene])) for who in found)


def _digest(workload: Workload) -> str:
    """Of the selected samples with their labels: new labels need new metrics, though no new inference."""
    digest = hashlib.sha256()
    for sample in workload.index.selected():
        labels = sample.clip.scene, sample.split, sample.answer, sample.gold, sorted(sample.extra.items())
        digest.update(repr((sample.clip.sample_id, workload.inputs_of(sample.clip), labels)).encode())
        if sample.events:
            digest.update(repr(sample.events).encode())
    return digest.hexdigest()[:16]
