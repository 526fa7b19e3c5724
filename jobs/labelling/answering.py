"""Asking the reasoner the questions that the transcripts raise."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from jobs.labelling.session import Session, corpus_in_memory
from jobs.labelling.transcription import Transcripts
from jobs.runner.execution import Execution
from jobs.runner.workload import Workload
from mmsi import storage
from mmsi.labelling.questions import SPEECH, Questions, speech_events
from mmsi.labelling.recordings import Recording
from mmsi.records import Answer, Cues, Result, Sample
from mmsi.run.journal import Entry, Journal
from mmsi.stages import needs

QUESTIONS = "questions"


def find_questions(session: Session, recordings: Sequence[Recording], transcripts: Transcripts) -> Workload:
    """With the answers that are stored already."""
    job = session.job
    questions = Questions(job.order.tasks, job.order.queries, job.settings.labelling)

    def samples() -> Iterator[Sample]:
        clips = (
            clip
            for each in recordings
            if transcripts.is_heard(each)
            for clip in questions(each, transcripts.turns(each), peopled=bool(transcripts.participants(each)))
        )
        return (Sample(clip, row) for row, clip in enumerate(clips, 1))

    scenes = {each.scene: transcripts.participants(each) for each in recordings}
    corpus = corpus_in_memory(storage.join(job.output, QUESTIONS, "samples.jsonl"), scenes)
    workload = Workload(corpus, replace(job.request, limit=None), samples())
    workload.index.add_versions((each.video, each.measure.version) for each in recordings)
    workload.look_at_references(workload.index.scenes())
    stored = Journal(job.output, session.writer.record["run_id"]).entries()
    workload.resume(stored, retry_failed=job.request.retry_failed, redo_changed=True)
    return workload


def answer(session: Session, workload: Workload, recordings: Sequence[Recording]) -> bool:
    """False if it stopped early, because too many questions failed."""
    job, index = session.job, workload.index
    for sample_id in [clip.sample_id for clip in index.pending() if clip.task == SPEECH]:
        clip = index.sample(sample_id).clip
        result = Result(sample_id, SPEECH, Cues(), Answer(None, events=speech_events(clip)))
        entry = Entry(workload.inputs_of(clip), result)
        session.writer.add(entry)
        index.add_entries([entry])
    if not index.count_pending():
        return True
    waiting = {clip.video for clip in index.pending()}
    pictured = "people" in job.stages and any(each.measure.has_picture for each in recordings if each.video in waiting)
    workload.reads_media = pictured or needs.reasoner_uses_media(job.settings, index.tasks())
    plan = session.plan(("people", "reasoning") if pictured else ("reasoning",), index.count_pending())
    return Execution(workload, session.writer, plan, job.models, job.request.max_failures, session.cluster).run()
