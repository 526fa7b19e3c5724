"""A labelling run's last step: its own tables, its two corpora, and then all that an evaluation has."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from jobs.evaluation import publishing
from jobs.labelling.judging import Judge
from jobs.labelling.preparing import Setup
from jobs.labelling.revising import note_applied
from jobs.labelling.stored import add_failed_recordings
from jobs.labelling.transcription import Transcripts
from jobs.runner.workload import Workload
from jobs.runner.writer import RunWriter
from mmsi import storage
from mmsi.corpus.writing import write_references, write_samples
from mmsi.labelling.labels import LABEL, Labeller
from mmsi.labelling.overview import overview
from mmsi.labelling.recordings import Recording
from mmsi.labelling.reviews import Reviews
from mmsi.labelling.tally import Tally
from mmsi.records import Participant, Sample, StageWarning
from mmsi.run.layout import CORPUS, CORPUS_FILES, QUESTIONS
from mmsi.run.record import LabellingRecord
from mmsi.run.sample_warnings import SampleWarnings
from mmsi.stages import registry


def publish(
    setup: Setup,
    writer: RunWriter[LabellingRecord],
    recordings: Sequence[Recording],
    transcripts: Transcripts,
    workload: Workload,
    reviews: Reviews,
) -> None:
    index = workload.index
    writer.flush()
    tally = Tally(setup.settings.labelling.language if setup.names_people else None)
    files = _publish_tables(writer, recordings, transcripts, tally)
    judge = Judge(workload, setup.thresholds, reviews)
    labeller = Labeller(setup.settings, setup.models.revisions, setup.request.hindsight)
    labels = (
        reviews.labelled(labeller, sample, result, judged)
        for sample, result, judged in judge.counted(tally)
        if judged.verdict == LABEL
    )
    _write_corpus(writer, QUESTIONS, index.selected(), workload.participants)
    _write_corpus(writer, CORPUS, labels, lambda scene: reviews.participants(scene, workload.participants(scene)))
    note_applied(writer.run, reviews)
    figures = tally.figures() | {
        "skipped_files": setup.listing.skipped.total(),
        "thresholds": dict(setup.thresholds),
        "hindsight": setup.request.hindsight,
        "target_precision": setup.request.target_precision,
        "calibration": setup.request.calibration and storage.absolute(setup.request.calibration),
        "files": [*files, *CORPUS_FILES],
    }
    writer.record.labelling |= figures
    writer.record.set_warnings("recordings", [*warnings_of(setup, recordings, tally), *_lapsed(reviews, tally)])
    failed = {each: failure for each in recordings if (failure := transcripts.failure(each))}
    add_failed_recordings(setup.request.tasks[0], failed, workload)
    doubts = SampleWarnings({each: _doubts(each, transcripts) for each in recordings})
    cues = registry.plugin_cues(setup.settings)
    publishing.publish(writer, workload, cues, lead=overview(tally, figures), doubts=doubts, as_label=judge.as_label)


def _lapsed(reviews: Reviews, tally: Tally) -> Iterator[str]:
    if count := len(reviews.labels) - tally.reviewed.total():
        yield (
            f"{count:,} of the {len(reviews.labels):,} reviewed labels no longer apply: their question is gone, or its "
            "words, speaker or answer changed. They stay in reviews/, and `mmsi review` offers those questions again."
        )


def _doubts(recording: Recording, transcripts: Transcripts) -> list[StageWarning]:
    parts = filter(None, (transcripts.workload.index.entry(part.sample_id) for part in recording.parts()))
    enrolment = transcripts.workload.notes.warnings.get(recording.scene, ())
    return [
        *recording.measure.warnings,
        *enrolment,
        *(warning for part in parts for warning in part.result.cues.warnings),
    ]


def _publish_tables(
    writer: RunWriter[LabellingRecord], recordings: Sequence[Recording], transcripts: Transcripts, tally: Tally
) -> list[str]:
    from mmsi.labelling import tables  # Importing pyarrow would slow every refusal.
    from mmsi.run import parquet

    listed: list[dict[str, Any]] = []

    def turn_rows() -> Iterator[dict[str, Any]]:
        for recording in recordings:
            turns, failure = transcripts.turns(recording), transcripts.failure(recording)
            listed.append(tables.recording_row(recording, turns, failure))
            names = [who.name for who in transcripts.participants(recording)]
            tally.add_recording(recording, turns, listed[-1]["language"], failure is not None, names)
            yield from tables.transcript_rows(recording, turns)

    run, check = writer.run, writer.lease.check
    files = parquet.publish(run, "transcripts", tables.TRANSCRIPTS, turn_rows(), check)
    return files + parquet.publish(run, "recordings", tables.RECORDINGS, listed, check)


def _write_corpus(
    writer: RunWriter[LabellingRecord],
    name: str,
    samples: Iterable[Sample],
    participants: Callable[[str], Sequence[Participant]],
) -> None:
    folder = storage.join(writer.run, name)
    scenes: dict[str, None] = {}

    def without_secrets() -> Iterator[Sample]:
        for sample in samples:
            scenes[sample.clip.scene] = None
            yield replace(sample, clip=replace(sample.clip, video=storage.redact(sample.clip.video or "") or None))

    writer.lease.check()
    write_samples(folder, without_secrets())
    listed = {
        scene: [
            replace(who, voices=tuple(map(storage.redact, who.voices)), images=tuple(map(storage.redact, who.images)))
            for who in people
        ]
        for scene in scenes
        if (people := participants(scene))
    }
    write_references(folder, listed)


def warnings_of(setup: Setup, recordings: Sequence[Recording], tally: Tally) -> Iterator[str]:
    """Why a recording that did not fail gave no samples."""
    if others := tally.other_languages:
        counted = ", ".join(f"{count:,} in `{language}`" for language, count in others.most_common(8))
        yield (
            f"Recordings in another language got transcripts but no questions ({counted}), since the word lists are "
            f"for `{setup.settings.labelling.language}`. Set labelling.language, labelling.second_person and "
            "labelling.third_person; or asr.language, if the language was misheard."
        )
    mute = [each.name for each in recordings if not (each.measure.has_sound or each.measure.failure)]
    if mute and "asr" in setup.stages:
        yield f"{len(mute):,} of the recordings had no sound to transcribe, such as {mute[0]}."
    blind = sum(not (each.measure.has_picture or each.measure.failure) for each in recordings)
    if blind and (temporal := setup.temporal_tasks):
        yield f"{blind:,} recordings have no picture, so they give no samples of {', '.join(temporal)}."
