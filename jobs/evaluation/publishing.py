"""A run's last step: tables, metrics and the report from the journal, and then `run.json`."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from jobs.runner.workload import Workload
from jobs.runner.writer import RunWriter
from mmsi import storage
from mmsi.metrics.renaming import Renaming, best_renamings, new_name, renamed
from mmsi.metrics.scores import CueSource, Scored
from mmsi.records import Participant, Result, Sample
from mmsi.run import layout
from mmsi.run.bottleneck import bottleneck_of
from mmsi.run.record import Record, write_json
from mmsi.run.sample_warnings import SampleWarnings
from mmsi.run.warning_kinds import SCORING_WARNINGS
from mmsi.settings import Settings
from mmsi.stages.declarations import Cue

if TYPE_CHECKING:
    from mmsi.metrics.scorer import Scorer
    from mmsi.report.selection import Selection

SCORING_SECTIONS = ("metrics", "report")
"""The settings that change what is published, though no result."""
_RENAMED = "Scenes without references were enrolled automatically, and are scored under the best renaming."


def scoring_settings(stored: Mapping[str, Any]) -> Settings:
    """From a record's settings. One that is newer than the run has its default."""
    return Settings(**{name: stored[name] for name in ("decode", *SCORING_SECTIONS) if name in stored})


def publish_tables(
    writer: RunWriter[Any], workload: Workload, plugin_cues: Sequence[Cue], doubts: SampleWarnings | None = None
) -> list[str]:
    """Those of the cues and answers. A plug-in's table stays as it is unless its cue is given."""
    from mmsi.run import plugin_tables, tables  # Importing pyarrow would slow every refusal.

    writer.flush()
    record, check = writer.record, writer.lease.check
    doubts = doubts or SampleWarnings(of_scenes=workload.notes.warnings)
    files = tables.publish(writer.run, workload.index.finished(), check, tables.SCHEMAS.keys() & record.tables, doubts)
    record.set_warnings("samples", doubts.lines())
    if not plugin_cues:
        return files + [name for name in record.files or () if name.partition("/")[0] in record.plugin_tables]
    results = (result for _, result in workload.index.finished())
    return files + plugin_tables.publish(writer.run, plugin_cues, results, check)


def publish(
    writer: RunWriter[Any],
    workload: Workload,
    plugin_cues: Sequence[Cue] = (),
    *,
    lead: Markup | None = None,
    doubts: SampleWarnings | None = None,
    as_label: Callable[[Scored], tuple[str, str] | None] = lambda _: None,
) -> None:
    """`lead` is HTML that opens the report. `as_label` says whether a sample became a label, and why."""
    from jobs.evaluation.reporting import report
    from mmsi.metrics import table as scores_table
    from mmsi.metrics.scorer import Scorer
    from mmsi.report.cards import Card
    from mmsi.report.selection import Selection

    record: Record = writer.record
    run, settings = writer.run, scoring_settings(record.settings)
    files = publish_tables(writer, workload, plugin_cues, doubts)

    renamings = _renamings(workload)
    scorer = Scorer(CueSource.of(record), settings.metrics.sentence_model, settings.metrics.meteor)
    selection, tally = Selection(settings.report.samples), Tally()
    with closing(scorer):
        files += scores_table.publish(run, _scores(workload, renamings, scorer, selection, tally), writer.lease.check)
    metrics, warnings = scorer.metrics(), scorer.warnings()
    if renamings:
        metrics["renaming"] = {"note": _RENAMED, "scenes": renamings}
        warnings["renamed"] = _RENAMED
    for kind in SCORING_WARNINGS:
        record.set_warnings(kind, [warnings[kind]] if kind in warnings else [])
    writer.lease.check()
    write_json(run, layout.METRICS, metrics)

    tally.fill_in(record, workload)
    writer.save("running")  # Brings the run's time up to date for the report.
    shown = [
        Card(each, _participants(workload, renamings, scene), scene in workload.notes.erased, as_label(each))
        for each in selection.chosen()
        for scene in [each.sample.clip.scene]
    ]
    page = report(record, metrics, shown, settings, lead=lead)
    writer.lease.check()
    storage.write(storage.join(run, layout.REPORT), page)
    record.files = [*files, layout.METRICS, layout.REPORT]


class Tally:
    def __init__(self) -> None:
        self._counts = Counter(dict.fromkeys(("answered", "nobody", "unparsed", "failed", "to_retry"), 0))
        self._first_failure: str | None = None

    def add(self, result: Result) -> None:
        if failure := result.failure:
            self._counts.update(failed=1, to_retry=int(failure.transient))
            self._first_failure = self._first_failure or f"{result.sample_id} ({failure.stage}): {failure.reason}"
        elif result.answer:
            self._counts[result.answer.outcome] += 1

    def fill_in(self, record: Record, workload: Workload) -> None:
        index = workload.index
        others = {"not_run": index.count_pending(), "stored_but_not_selected": index.count_unselected_entries()}
        record.counts = {"samples": index.count(), **self._counts, **others}
        record.first_failure, record.samples_digest = self._first_failure, samples_digest(workload)
        record.bottleneck = bottleneck_of(record.stages, record.decode_tasks)


def _renamings(workload: Workload) -> dict[str, Renaming]:
    enrolled = {scene for scene in workload.enrolled if not workload.corpus.participants(scene)}
    return best_renamings(_finished(workload), enrolled) if enrolled else {}


def _finished(workload: Workload) -> Iterator[tuple[Sample, Result]]:
    """With the names that were erased from the results replaced in the gold labels too."""
    for sample, result in workload.index.finished():
        if sample.clip.scene in workload.notes.erased:
            now = partial(workload.notes.name_now, sample.clip.scene)
            sample = replace(sample, answer=sample.answer and now(sample.answer), gold=sample.gold.renamed(now))
        yield sample, result


def _scores(
    workload: Workload, renamings: Mapping[str, Renaming], scorer: "Scorer", selection: "Selection", tally: Tally
) -> Iterator[Scored]:
    for sample, result in _finished(workload):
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


def samples_digest(workload: Workload) -> str:
    """Of the selected samples with their labels: new labels need new metrics, though no new inference."""
    digest = hashlib.sha256()
    for sample in workload.index.selected():
        labels = sample.clip.scene, sample.split, sample.answer, sample.gold, sorted(sample.extra.items())
        digest.update(repr((sample.clip.sample_id, workload.inputs_of(sample.clip), labels)).encode())
        # Each counts only if it is there, so that the digests in stored runs still hold.
        for more in filter(None, (sample.events, sample.means, sample.gold.looks)):
            digest.update(repr(more).encode())
    return digest.hexdigest()[:16]
