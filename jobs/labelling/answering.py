"""Asking the reasoner the questions that the transcripts raise."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from jobs.labelling.pipelines import Pipelines
from jobs.labelling.preparing import Setup
from jobs.labelling.transcription import Transcripts, corpus_in_memory
from jobs.runner.passes import SamplePass
from jobs.runner.workload import Workload
from jobs.runner.writer import RunWriter
from mmsi.labelling.questions import SPEECH, Questions, speech_events
from mmsi.labelling.recordings import Recording
from mmsi.records import Answer, Cues, Result, Sample
from mmsi.run.journal import Entry, Journal
from mmsi.run.record import LabellingRecord
from mmsi.stages import FRAMES, needs, registry
from mmsi.stages.builtin import REASONING


def find_questions(
    setup: Setup, writer: RunWriter[LabellingRecord], recordings: Sequence[Recording], transcripts: Transcripts
) -> Workload:
    """With the answers that are stored already."""
    request = setup.request
    questions = Questions(request.tasks, request.queries, setup.settings.labelling, hindsight=request.hindsight)

    def samples() -> Iterator[Sample]:
        clips = (
            clip
            for each in recordings
            if transcripts.is_transcribed(each)
            for clip in questions(each, transcripts.turns(each), has_participants=bool(transcripts.participants(each)))
        )
        return (Sample(clip, row) for row, clip in enumerate(clips, 1))

    scenes = {each.scene: transcripts.participants(each) for each in recordings}
    corpus = corpus_in_memory(writer.record.corpus, scenes)
    workload = Workload(corpus, replace(setup.request, limit=None), samples())
    workload.notes = transcripts.workload.notes
    workload.index.add_versions((each.video, each.measure.version) for each in recordings)
    workload.moved = {each.video: first for each in recordings if (first := each.measure.first_location)}
    workload.look_at_references(workload.index.scenes())
    stored = Journal(setup.output, writer.record.run_id).entries()
    workload.resume(stored, retry_failed=setup.request.retry_failed, redo_changed=True)
    return workload


def answer(
    setup: Setup,
    writer: RunWriter[LabellingRecord],
    pipelines: Pipelines,
    workload: Workload,
    recordings: Sequence[Recording],
) -> bool:
    """False if it stopped early, because too many questions failed."""
    index = workload.index
    for sample_id in [clip.sample_id for clip in index.pending() if clip.task == SPEECH]:
        clip = index.sample(sample_id).clip
        result = Result(sample_id, SPEECH, Cues(), Answer(None, events=speech_events(clip)))
        entry = Entry(workload.inputs_of(clip), result)
        writer.add(entry)
        index.add_entries([entry])
    if not index.count_pending():
        return True
    waiting = {clip.video for clip in index.pending()}
    pictured = any(each.measure.has_picture for each in recordings if each.video in waiting)
    stages = [stage for stage in pipelines.answering if pictured or FRAMES not in registry.get(stage).needs]
    pipeline = pipelines.of(stages, index.count_pending())
    if stages == [REASONING.name] and not (any(waiting) and needs.reasoner_uses_media(setup.settings, index.tasks())):
        pipeline = replace(pipeline, decoder=None)
    return SamplePass(workload, writer, pipelines.executor, pipeline, setup.request.max_failures).run()
