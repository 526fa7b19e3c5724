"""A labelling run's last step: its own tables, its two corpora, and then all that an evaluation has."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from jobs.evaluation import publishing
from jobs.labelling.answering import QUESTIONS
from jobs.labelling.preparing import Job
from jobs.labelling.session import Session
from jobs.labelling.transcription import Transcripts
from jobs.runner.workload import Workload
from mmsi import storage
from mmsi.corpus.writing import write_references, write_samples
from mmsi.labelling.labels import LABEL, Labeller, verdict
from mmsi.labelling.overview import overview
from mmsi.labelling.recordings import Recording
from mmsi.labelling.tally import Tally
from mmsi.records import Clip, Result, Sample
from mmsi.run.journal import Entry, Inputs

CORPUS = "corpus"
CORPUS_FILES = [f"{folder}/{table}.jsonl" for folder in (QUESTIONS, CORPUS) for table in ("samples", "references")]


def publish(
    session: Session, recordings: Sequence[Recording], transcripts: Transcripts, workload: Workload, *, finished: bool
) -> None:
    job, writer, index = session.job, session.writer, workload.index
    writer.flush()
    tally = Tally(job.settings.labelling.language if job.names_people else None)
    files = _publish_tables(session, recordings, transcripts, tally)

    def labels() -> Iterator[Sample]:
        labelled = Labeller(job.settings, job.models.revisions)
        for sample, result in index.finished():
            judged = verdict(sample.clip, result, job.thresholds)
            tally.add_question(sample.clip.video, result, judged)
            if judged == LABEL:
                yield labelled(sample, result)

    _write_corpus(session, QUESTIONS, index.selected(), workload)
    _write_corpus(session, CORPUS, labels(), workload)
    figures = tally.figures() | {
        "skipped_files": job.listing.skipped.total(),
        "thresholds": dict(job.thresholds),
        "target_precision": job.order.target_precision,
        "calibration": job.order.calibration and storage.absolute(job.order.calibration),
        "files": [*files, *CORPUS_FILES],
    }
    writer.record["labelling"] |= figures
    writer.record["warnings"] += warnings_of(job, recordings, tally)
    _add_failed_recordings(session, recordings, transcripts, workload)
    publishing.publish(writer, workload, job.request, stopped_early=not finished, lead=overview(tally, figures))


def _publish_tables(
    session: Session, recordings: Sequence[Recording], transcripts: Transcripts, tally: Tally
) -> list[str]:
    from mmsi.labelling import tables  # Importing pyarrow would slow every refusal.
    from mmsi.run import parquet

    listed: list[dict[str, Any]] = []

    def turn_rows() -> Iterator[dict[str, Any]]:
        for recording in recordings:
            turns, failure = transcripts.turns(recording), transcripts.failure(recording)
            listed.append(tables.recording_row(recording, turns, failure))
            tally.add_recording(recording, turns, listed[-1]["language"], failed=failure is not None)
            yield from tables.transcript_rows(recording, turns)

    run, check = session.job.output, session.writer.lease.check
    files = parquet.publish(run, "transcripts", tables.TRANSCRIPTS, turn_rows(), check)
    return files + parquet.publish(run, "recordings", tables.RECORDINGS, listed, check)


def _write_corpus(session: Session, name: str, samples: Iterable[Sample], workload: Workload) -> None:
    folder = storage.join(session.job.output, name)
    scenes: dict[str, None] = {}

    def without_secrets() -> Iterator[Sample]:
        for sample in samples:
            scenes[sample.clip.scene] = None
            yield replace(sample, clip=replace(sample.clip, video=storage.redact(sample.clip.video or "")))

    session.writer.lease.check()
    write_samples(folder, without_secrets())
    listed = {
        scene: [
            replace(who, voices=tuple(map(storage.redact, who.voices)), images=tuple(map(storage.redact, who.images)))
            for who in people
        ]
        for scene in scenes
        if (people := workload.participants(scene))
    }
    write_references(folder, listed)


def _add_failed_recordings(
    session: Session, recordings: Sequence[Recording], transcripts: Transcripts, workload: Workload
) -> None:
    """So that `failures/` and the report hold them beside the questions that failed."""
    task = session.job.order.tasks[0]
    failed = [(each, failure) for each in recordings if (failure := transcripts.failure(each))]
    for recording, failure in failed:
        clip = Clip(recording.name, recording.scene, task, recording.video)
        workload.index.add_samples([(Sample(clip, 0), True)])
        workload.index.add_entries([Entry(Inputs("", "", ""), Result(clip.sample_id, task, failure=failure))])
    workload.look_at_references({recording.scene for recording, _ in failed})


def warnings_of(job: Job, recordings: Sequence[Recording], tally: Tally) -> Iterator[str]:
    """Why a recording that did not fail gave no samples."""
    if others := tally.other_languages:
        counted = ", ".join(f"{count:,} in `{language}`" for language, count in others.most_common(8))
        yield (
            f"Recordings in another language got transcripts but no questions ({counted}), since the word lists are "
            f"for `{job.settings.labelling.language}`. Set labelling.language, labelling.second_person and "
            "labelling.third_person; or asr.language, if the language was misheard."
        )
    mute = [each.name for each in recordings if not (each.measure.has_sound or each.measure.failure)]
    if mute and "asr" in job.stages:
        yield f"{len(mute):,} of the recordings had no sound to transcribe, such as {mute[0]}."
    blind = sum(not (each.measure.has_picture or each.measure.failure) for each in recordings)
    if blind and (watched := job.watched_tasks):
        yield f"{blind:,} recordings have no picture, so they give no samples of {', '.join(watched)}."
