"""The samples to train on: each with its cues, its people and the reply to learn."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

from jobs.runner import lifecycle
from jobs.runner.console import say
from jobs.runner.earlier_cues import EarlierCues
from jobs.runner.workload import Workload
from jobs.training.cues import CuesJob
from jobs.training.options import TRACE_CUES
from jobs.training.selection import Selection
from mmsi.errors import Refusal, SampleError
from mmsi.records import Participant, Sample
from mmsi.run.fingerprint import digest
from mmsi.stages import needs, registry
from mmsi.tasks import TASKS
from mmsi.traces import form
from mmsi.traces.trace import Trace
from mmsi.training.examples import TrainingSample
from operators.execution.executor import Executor

_NO_REFERENCES = (
    "its scene has no references, and the names of an automatic enrolment need not be those of its answer. "
    "List the scene's participants in references.jsonl, or give a table with --references."
)


@dataclass(frozen=True, slots=True)
class TrainingData:
    samples: list[TrainingSample]
    failures: dict[str, list[str]]  # The stage and the reason, by sample id.
    digest: str  # Changes with any sample's label, cues, references or recording.
    model_labelled: int
    files: dict[str, str]  # A few that every node must see, and what they are.


def gather(selection: Selection, cues_output: str, executor: Executor) -> TrainingData:
    """Cues from the tools are a run of their own in `cues_output`, which resumes like any other."""
    request, settings, corpus = selection.request, selection.settings, selection.checked.corpus
    stages = needs.perception_stages(selection.tasks, settings)
    earlier = None
    if needs.stages_to_run(selection.tasks, settings, request.cues):
        _perceive(selection, cues_output, executor)
        earlier = EarlierCues(cues_output, settings)
        stages = needs.stages_to_run(selection.tasks, settings, request.cues)
    elif request.cues not in ("tools", "gold", TRACE_CUES):
        earlier = EarlierCues(request.cues, settings)
    samples = earlier.attach(selection.samples()) if earlier else selection.samples()
    if request.cues == TRACE_CUES:
        samples = _with_trace_cues(samples, selection)
    whole, plugin_cues = replace(request, split=None, limit=None), registry.plugin_cues(settings)
    workload = Workload(corpus, whole, samples, plugin_cues=plugin_cues, looks=settings.reasoning.looks)
    with closing(workload.index) as index:
        workload.look_at_recordings(needed=needs.reasoner_uses_media(settings, selection.tasks))
        unnamed = set(workload.scenes_without_references())
        workload.enrolled = earlier.enrolled if earlier else {}
        workload.look_at_references(index.scenes())
        failures = {}
        if earlier:
            earlier.check(workload, stages, transcript=settings.temporal.transcript)
            failed = earlier.failures(workload)
            failures = {each.sample_id: [each.failure.stage, each.failure.reason] for each in failed if each.failure}
        usable, prints, model_labelled = [], [], 0
        for sample in (each for each in index.selected() if each.clip.sample_id not in failures):
            clip = sample.clip
            participants = () if clip.scene in unnamed else workload.participants(clip.scene)
            try:
                one = _sample(sample, participants, selection.traces.get(clip.sample_id), settings.reasoning.depth)
            except SampleError as error:
                failures[clip.sample_id] = ["labels", str(error)]
                continue
            usable.append(one)
            labels = one.answer, one.events, one.trace, one.trace_players
            prints.append(digest(clip.sample_id, clip.scene, workload.inputs_of(clip), labels))
            model_labelled += sample.extra.get("label_source") == "model-labelled"
        if not usable:
            sample_id, (_, reason) = next(iter(failures.items()))
            raise Refusal(f"none of the {len(failures):,} samples can be trained on. The first, {sample_id}: {reason}")
        return TrainingData(usable, failures, digest(prints), model_labelled, workload.some_files())


def _perceive(selection: Selection, output: str, executor: Executor) -> None:
    corpus = selection.checked.corpus
    clips = (sample.clip for sample in selection.samples())
    named = (corpus.participants(clip.scene) or not TASKS[clip.task].has_participants for clip in clips)
    if selection.request.cues == "tools" and not any(named):
        raise Refusal(f"no sample of {corpus.manifest} can be trained on: {_NO_REFERENCES}")
    say(f"First the cues, as a run in {output}.")
    try:
        outcome = lifecycle.run(CuesJob(selection, output, executor, overwrite=False))
    except lifecycle.Differs:
        # Cues that still hold are kept even so: --overwrite is mostly for another learning rate.
        if not selection.request.overwrite:
            raise
        outcome = lifecycle.run(CuesJob(selection, output, executor, overwrite=True))
    for warning in outcome.record.warnings_of("samples"):
        say(f"Warning: {warning}")


def _with_trace_cues(samples: Iterable[Sample], selection: Selection) -> Iterator[Sample]:
    for sample in samples:
        yield replace(sample, clip=replace(sample.clip, cues=selection.traces[sample.clip.sample_id].cues))


def _sample(sample: Sample, participants: tuple[Participant, ...], trace: Trace | None, depth: str) -> TrainingSample:
    if not TASKS[sample.clip.task].has_participants:
        return TrainingSample(sample.clip, events=sample.events)
    if trace and not participants:  # The teacher was given the names in the gold labels.
        participants = tuple(Participant(name) for name in sorted(player.participant for player in trace.players))
    names = {who.name for who in participants}
    if not names:
        raise SampleError(_NO_REFERENCES)
    if not sample.means and sample.answer not in names:
        raise SampleError(f"its answer, {sample.answer}, is none of its scene's participants. List them in references.")
    if trace is None:
        return TrainingSample(sample.clip, participants, sample.answer)
    try:
        reply, stated = form.at_depth(trace.reply, depth), form.parse(trace.reply).answer
    except ValueError as error:
        raise SampleError(f"its trace cannot be used at reasoning.depth={depth}: {error}.") from error
    called = {player.player: player.participant for player in trace.players}
    if trace.task != sample.clip.task or called.get(stated) != sample.answer or not names >= set(called.values()):
        raise SampleError("its task, answer or participants have changed since its trace was made. Make it anew.")
    return TrainingSample(sample.clip, participants, sample.answer, trace=reply, trace_players=trace.players)
