"""Scoring without inference: a stored run against the corpus as it is now, or another system's answers."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from jobs.evaluation.publishing import SCORING_SECTIONS, Outcome, publish
from jobs.runner import places
from jobs.runner.console import say
from jobs.runner.options import Request
from jobs.runner.run_record import new_record, now
from jobs.runner.workload import Changes, Workload
from jobs.runner.writer import RunWriter
from mmsi import storage
from mmsi.corpus import Corpus, open_corpus
from mmsi.errors import Refusal
from mmsi.metrics.predictions import Predictions
from mmsi.metrics.temporal import java_meteor
from mmsi.metrics.temporal.names import JAVA
from mmsi.records import Clip, Failure, Result, Sample
from mmsi.run import enrolled, record
from mmsi.run.journal import Entry, Journal
from mmsi.run.lease import Lease
from mmsi.settings import Settings, loading

_PREDICTIONS = "predictions"
_NO_PREDICTION = Failure(_PREDICTIONS, "the predictions have no row for this sample")
_OTHER_INPUTS = "The corpus differs from the one that was run"


class _UntimedWriter(RunWriter):
    """Scoring is no part of a run's time, which the gate compares."""

    def save(self, status: str) -> None:
        self.record |= {"status": status, "updated": now()}
        self.lease.check()
        record.write_json(self.run, record.RECORD, self.record)


def score_stored(run: str, request: Request) -> Outcome:
    run = storage.absolute(run)
    if places.stored_record(run) is None:
        record.require_answers(run)
    with Lease(run).held(say) as lease:
        stored = record.require_answers(run)
        settings = _scoring_settings(stored["settings"], request.overrides)
        source = stored["cues"]["source"]
        named_by_gold = stored["fingerprints"]["reasoning"]["--cues"] in ("gold", _PREDICTIONS)
        request = replace(
            request,
            references=request.references or stored["references"],
            split=stored["split"],
            limit=stored["limit"],
            cues="gold" if named_by_gold else "tools",
        )
        corpus = _open(request)
        workload = Workload(corpus, request, corpus.samples())
        with closing(workload.index):
            # A run on an earlier run's cues has that run's enrolment too.
            earlier = {} if source in ("tools", "gold", "reasoner", _PREDICTIONS) else enrolled.read(source)
            workload.enrolled = earlier | enrolled.read(run)
            if not named_by_gold:  # An enrolment that has been deleted since must not cost the renaming.
                workload.enrolled |= dict.fromkeys(workload.scenes_without_references(), ())
            _look(workload)
            workload.index.add_entries(Journal(run, stored["run_id"]).entries())
            warnings = [line for line in stored["warnings"] if not line.startswith(_OTHER_INPUTS)]
            warnings += _check_fit(run, workload, stored)
            content = stored | {"settings": stored["settings"] | settings, "warnings": warnings}
            with _UntimedWriter(run, lease, content, time.monotonic()) as writer:
                return publish(writer, workload, request, stopped_early=False)


def score_predictions(predictions: str, request: Request) -> Outcome:
    predictions, run = storage.absolute(predictions), places.chosen_output(request.output or "")
    settings = _scoring_settings({}, request.overrides)
    corpus = _open(request)
    clips: dict[str, Clip] = {}

    def noted() -> Iterator[Sample]:
        for sample in corpus.samples():
            clips[sample.clip.sample_id] = sample.clip
            yield sample

    # As with gold cues, a scene without references holds the people whom its labels name.
    workload = Workload(corpus, replace(request, cues="gold"), noted())
    with closing(workload.index) as index:
        _look(workload)
        selected = {sample.clip.sample_id for sample in index.selected()}
        table = Predictions(predictions, clips, corpus.participants)
        for sample_id, answer in table:
            if sample_id in selected:
                clip = index.sample(sample_id).clip
                index.add_entries([Entry(workload.inputs_of(clip), Result(sample_id, clip.task, answer=answer))])
        if index.count_pending() == index.count():
            raise Refusal(f"{predictions} answers none of the selected samples. Check --split and --limit.")
        for clip in index.pending():
            missing = Result(clip.sample_id, clip.task, failure=_NO_PREDICTION)
            index.add_entries([Entry(workload.inputs_of(clip), missing)])

        content = _record(predictions, corpus, request, settings) | {"warnings": table.warnings}
        content["counts"] = {"samples": index.count()}
        places.stored_record(run)  # Turns a store that cannot be reached into a refusal.
        with Lease(run).held(say) as lease:
            _check_free(run, predictions, overwrite=request.overwrite)
            with _UntimedWriter(run, lease, content, time.monotonic()) as writer:
                record.remove_results(run)
                if enrolled.is_untouched(run):
                    enrolled.remove(run)
                for _, entry in index.stored():
                    writer.add(entry)
                return publish(writer, workload, request, stopped_early=False)


def _open(request: Request) -> Corpus:
    corpus = open_corpus(request.corpus or places.DEMO, need_video=False, references=request.references, enrols=False)
    for notice in corpus.notices:
        say(f"Note: {notice}")
    return corpus


def _look(workload: Workload) -> None:
    workload.look_at_recordings(needed=False)
    workload.look_at_references(workload.index.scenes())


def _scoring_settings(stored: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    if others := [key for key in overrides if key.partition(".")[0] not in SCORING_SECTIONS]:
        raise Refusal(
            f"--set {', '.join(others)}: scoring runs no stage, so only metrics.* and report.* can be set here. "
            "Use `mmsi eval` for the rest."
        )
    before = Settings(**{name: stored[name] for name in SCORING_SECTIONS if name in stored})
    settings = loading.changed(before, overrides)
    if settings.metrics.meteor == JAVA and (cause := java_meteor.lacking()):
        raise Refusal(
            f"metrics.meteor is java, but {cause}. {java_meteor.INSTALL}, or --set metrics.meteor=substitute."
        )
    return settings.model_dump(mode="json", include=set(SCORING_SECTIONS))


def _check_fit(run: str, workload: Workload, stored: record.Record) -> list[str]:
    """Refuse results that answer other questions. Other media only earns a warning: a copy changes its times too."""
    index, source = workload.index, stored["cues"]["source"]
    # An earlier run's cues and a labelling run's transcripts were part of the question, and no corpus holds them.
    perceived = stored["fingerprints"]["reasoning"]["--cues"] == "tools" and "kind" not in stored
    unfit, doubtful = Changes(), Changes()
    for clip in index.pending():
        unfit.add("no result in the run", clip.sample_id)
    for sample_id in index.answered_but_gone():
        unfit.add("no row in the corpus", sample_id)
    for sample, entry in index.stored():
        clip = sample.clip
        if clip.task != entry.result.task:
            unfit.add("another task", clip.sample_id)
        elif source != _PREDICTIONS:
            current = workload.inputs_of(clip)
            if clip.video and index.version(clip.video) is None:
                current = replace(current, media=entry.inputs.media)  # Scoring needs no recordings.
            if source != "gold" and not perceived:
                current = replace(current, question=entry.inputs.question)
            doubtful.compare(clip.sample_id, entry.inputs, current)
    if problems := unfit.lines():
        remedy = "Give the corpus that it was run on or, if it is unfinished, repeat its `mmsi eval` command."
        raise Refusal("\n  ".join([f"{run} cannot be scored against {workload.corpus.manifest}:", *problems, remedy]))
    return [f"{_OTHER_INPUTS}, or was copied: {line}" for line in doubtful.lines()]


def _check_free(run: str, predictions: str, *, overwrite: bool) -> None:
    stored = record.read(run)
    if stored is None:
        if taken := record.names_in_use(run):
            raise Refusal(f"{run} is no readable run, but holds {', '.join(taken)}. Choose another --output.")
    elif not overwrite and stored.get(_PREDICTIONS) != storage.redact(predictions):
        raise Refusal(f"{run} holds another run. Choose another --output, or pass --overwrite to discard it.")


def _record(predictions: str, corpus: Corpus, request: Request, settings: Mapping[str, Any]) -> record.Record:
    return new_record(request, corpus.manifest) | {
        _PREDICTIONS: predictions,
        "demo": False,
        "profile": None,
        "models": {},
        "cues": {"source": _PREDICTIONS, "perceived_by": {}},
        "settings": dict(settings),
        "fingerprints": {"reasoning": {"--cues": _PREDICTIONS}},  # So that `mmsi eval` never resumes it as its own.
    }
