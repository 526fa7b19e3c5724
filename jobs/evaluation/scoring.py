"""Scoring without inference: a stored run against the corpus as it is now, or another system's answers."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from jobs.evaluation.publishing import SCORING_SECTIONS, publish, scoring_settings
from jobs.labelling.stored import publish_again
from jobs.runner import lifecycle, places
from jobs.runner.console import say
from jobs.runner.lifecycle import Outcome
from jobs.runner.options import Request
from jobs.runner.run_job import RunJob, require_free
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
from mmsi.run.record import CueOrigin, LabellingRecord, Record, Status
from mmsi.settings import loading

_PREDICTIONS = "predictions"
_NO_PREDICTION = Failure(_PREDICTIONS, "the predictions have no row for this sample")


def score_stored(run: str, request: Request) -> Outcome[Record]:
    """In place: the record stays the run's own, and scoring is no part of its time."""
    run = storage.absolute(run)
    record.require_answers(run)
    with Lease(run).held(say) as lease:
        stored = record.require_answers(run)
        require_free(run, stored, stored)
        stored.settings |= _scoring_settings(stored.settings, request.overrides)
        named_by_gold = stored.fingerprints["reasoning"]["--cues"] in ("gold", _PREDICTIONS)
        request = replace(
            request,
            overrides={"corpus.strict": stored.reads_strictly},
            references=request.references or stored.references,
            split=stored.split,
            limit=stored.limit,
            cues="gold" if named_by_gold else "tools",
        )
        corpus = _open(request)
        looks = stored.settings.get("reasoning", {}).get("looks", False)
        workload = Workload(corpus, request, corpus.samples(), looks=looks)
        with closing(workload.index):
            # A run on an earlier run's cues has that run's enrolment too.
            source = stored.cues.source
            earlier = {} if source in ("tools", "gold", "reasoner", _PREDICTIONS) else enrolled.read(source)
            workload.take_enrolment(run)
            workload.enrolled = earlier | workload.enrolled
            if not named_by_gold:  # An enrolment that has been deleted since must not cost the renaming.
                workload.enrolled |= dict.fromkeys(workload.scenes_without_references(), ())
            _look(workload)
            workload.index.add_entries(Journal(run, stored.run_id).entries())
            stored.set_warnings("other_inputs", _check_fit(run, workload, stored))
            with RunWriter(run, lease, stored, stored.fingerprints, began=None) as writer:
                if isinstance(stored, LabellingRecord) and stored.labelling:
                    publish_again(writer, workload)
                else:
                    publish(writer, workload)
                writer.save("complete")
    return Outcome(run, stored, too_many_failures=False, allowed_failures=stored.counts["samples"])


def score_predictions(predictions: str, request: Request) -> Outcome[Record]:
    return lifecycle.run(_PredictionsJob(storage.absolute(predictions), request))


class _PredictionsJob(RunJob[Record]):
    """A run of another system's answers."""

    IS_TIMED = False

    def __init__(self, predictions: str, request: Request) -> None:
        self.request, self.output, self._predictions = request, places.chosen_output(request.output or ""), predictions
        self.fingerprints = {"reasoning": {"--cues": _PREDICTIONS}}  # So that `mmsi eval` never resumes it as its own.
        self._settings = _scoring_settings({}, request.overrides) | {"corpus": {"strict": True}}
        corpus = _open(request)
        clips: dict[str, Clip] = {}

        def noted() -> Iterator[Sample]:
            for sample in corpus.samples():
                clips[sample.clip.sample_id] = sample.clip
                yield sample

        # As with gold cues, a scene without references holds the people whom its labels name.
        self._workload = workload = Workload(corpus, replace(request, cues="gold"), noted())
        _look(workload)
        index, table = workload.index, Predictions(predictions, clips, corpus.participants)
        selected = {sample.clip.sample_id for sample in index.selected()}
        for sample_id, answer in table:
            if sample_id in selected:
                clip = index.sample(sample_id).clip
                index.add_entries([Entry(workload.inputs_of(clip), Result(sample_id, clip.task, answer=answer))])
        if index.count_pending() == index.count():
            raise Refusal(f"{predictions} answers none of the selected samples. Check --split and --limit.")
        for clip in index.pending():
            missing = Result(clip.sample_id, clip.task, failure=_NO_PREDICTION)
            index.add_entries([Entry(workload.inputs_of(clip), missing)])
        self._warnings = table.warnings

    def inputs(self) -> list[str | None]:
        return [self._predictions, self._workload.corpus.manifest, self._workload.corpus.references_table]

    def continues(self, stored: Record) -> bool:
        """The same file's earlier run is replaced unasked."""
        if stored.predictions != storage.redact(self._predictions):
            self.refuse("holds another run.")
        return False

    def new_record(self) -> Record:
        return Record(
            **self._workload.record_fields(self.request),
            predictions=self._predictions,
            cues=CueOrigin(source=_PREDICTIONS),
            settings=self._settings,
        )

    def open(self, writer: RunWriter[Record], resumed: Record | None) -> None:
        writer.record.set_warnings("setup", self._warnings)
        given = self._workload.reference_files(self._workload.index.all_scenes())
        self.discards_enrolment = enrolled.is_replaceable(self.output, given)

    def run(self, writer: RunWriter[Record]) -> Status:
        for _, entry in self._workload.index.stored():
            writer.add(entry)
        publish(writer, self._workload)
        return "complete"

    def close(self) -> None:
        self._workload.index.close()


def _open(request: Request) -> Corpus:
    location, strict = request.corpus or places.DEMO, request.overrides.get("corpus.strict", True)
    corpus = open_corpus(location, need_video=False, references=request.references, enrols=False, strict=strict)
    for warning in corpus.warnings:
        say(f"Warning: {warning}")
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
    settings = loading.changed(scoring_settings(stored), overrides)
    if settings.metrics.meteor == JAVA and (cause := java_meteor.lacking()):
        raise Refusal(
            f"metrics.meteor is java, but {cause}. {java_meteor.INSTALL}, or --set metrics.meteor=substitute."
        )
    return settings.model_dump(mode="json", include=set(SCORING_SECTIONS))


def _check_fit(run: str, workload: Workload, stored: Record) -> list[str]:
    """Refuse results that answer other questions. Other media only earns a warning: a copy changes its times too."""
    index, source = workload.index, stored.cues.source
    # An earlier run's cues and a labelling run's transcripts were part of the question, and no corpus holds them.
    perceived = stored.fingerprints["reasoning"]["--cues"] == "tools" and stored.kind == "evaluation"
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
            if (source != "gold" and not perceived) or stored.plugin_tables:
                current = replace(current, question=entry.inputs.question)
            doubtful.compare(clip.sample_id, entry.inputs, current)
    if problems := unfit.lines():
        remedy = "Give the corpus that it was run on or, if it is unfinished, repeat its `mmsi eval` command."
        raise Refusal("\n  ".join([f"{run} cannot be scored against {workload.corpus.manifest}:", *problems, remedy]))
    return [f"The corpus differs from the one that was run, or was copied: {line}" for line in doubtful.lines()]
