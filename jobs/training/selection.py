"""Which samples of a corpus are trained on, and under which settings, before any cue is perceived."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice

from jobs.runner.console import say
from jobs.runner.opening import CheckedRequest, Resumable, check_request
from jobs.training.options import TRACE_CUES, TrainingRequest
from mmsi import storage
from mmsi.errors import Refusal
from mmsi.records import Sample
from mmsi.run import layout, record
from mmsi.settings import Settings, loading
from mmsi.tasks import TASKS
from mmsi.temporal.frame_sampling import suited_to
from mmsi.traces.trace import Trace
from operators.execution.executor import Executor

_TRAINING_SPLITS = ("train", "training")
_PAPERS_DEPTH = "2-step"


@dataclass(frozen=True, slots=True)
class Selection:
    request: TrainingRequest
    checked: CheckedRequest
    settings: Settings
    split: str | None  # None: the samples that have none.
    traces: Mapping[str, Trace]
    chosen: frozenset[str]  # By sample id.
    tasks: tuple[str, ...]

    def samples(self) -> Iterator[Sample]:
        return (sample for sample in self.checked.corpus.samples() if sample.clip.sample_id in self.chosen)


def select(request: TrainingRequest, executor: Executor, resumable: Resumable = lambda _: None) -> Selection:
    request = replace(request, corpus=_corpus_in(request.corpus or ""))
    # Like gold cues, those of the traces need no recording.
    checked = check_request(
        replace(request, cues="gold") if request.cues == TRACE_CUES else request, executor, resumable
    )
    if request.cues == TRACE_CUES and checked.settings.stages:
        raise Refusal("traces do not hold a plug-in's cues. Give the --cues that the traces were made with.")
    corpus, traces = checked.corpus, _traces(request, checked.settings)
    split = _split(Counter(sample.split for sample in corpus.samples()), request.split, corpus.manifest)
    tasks, total, untaught = {}, 0, 0
    for sample in islice((sample for sample in corpus.samples() if sample.split == split), request.limit):
        total += 1
        labelled = sample.is_labelled if TASKS[sample.clip.task].has_participants else bool(sample.events)
        if sample.means and not checked.settings.reasoning.nobody:
            untaught += 1
        elif labelled and (not request.traces or sample.clip.sample_id in traces):
            tasks[sample.clip.sample_id] = sample.clip.task
    if untaught:
        say(f"Note: nobody is meant in {untaught:,} samples. To teach that answer, pass `--set reasoning.nobody=true`.")
    needed = f"a trace in {request.traces} and an `answer`" if request.traces else "an `answer` or `events`"
    if not tasks:
        raise Refusal(f"none of the {total:,} samples chosen from {corpus.manifest} has {needed}, to train on.")
    if len(tasks) < total:
        say(f"Note: {len(tasks):,} of {total:,} samples have {needed}. The others are left out.")
    names = tuple(task for task in TASKS if task in set(tasks.values()))
    settings = suited_to(names, _for_a_student(checked.settings, request, names))
    return Selection(request, checked, settings, split, traces, frozenset(tasks), names)


def _corpus_in(location: str) -> str:
    """A labelling run stands for the corpus that it made."""
    folder = storage.absolute(location)
    with storage.reaching(folder):
        stored = record.read(folder)
    return storage.join(folder, layout.CORPUS) if stored and stored.kind == "labelling" else location


def _traces(request: TrainingRequest, settings: Settings) -> dict[str, Trace]:
    if not request.traces:
        return {}
    from mmsi.traces.reviews import kept_traces

    traces = kept_traces(request.traces, reviewed_only=request.reviewed_only)
    if not traces and request.reviewed_only:
        raise Refusal(f"no trace in {request.traces} is accepted. Run `mmsi review` on it, or drop --reviewed-only.")
    taught_with = record.require(storage.absolute(request.traces)).settings.get("stages", ())
    if left_out := set(taught_with) - set(settings.stages):
        say(f"Warning: the teacher saw cues that the student will not. Add --stage {min(left_out)}, and its --cues.")
    return traces


def _split(sizes: Counter[str | None], asked: str | None, manifest: str) -> str | None:
    known = ", ".join(sorted(filter(None, sizes))) or "none, since it has no `split` column"
    if asked is not None:
        if asked not in sizes:
            raise Refusal(f"{manifest} has no sample in the split {asked!r}. Its splits: {known}.")
        if any(word in asked.lower() for word in ("test", "val", "dev")):
            say(f"Warning: training on the split {asked!r}. Figures measured on it will then mean nothing.")
        return asked
    for split in sizes:
        if split and split.lower() in _TRAINING_SPLITS:
            return split
    if None not in sizes:
        raise Refusal(
            f"{manifest} has no split called train, and no other is trained on unasked. Its splits: {known}. "
            "Name one with --split."
        )
    if len(sizes) > 1:
        say(f"Note: training on the samples without a split, and not on {known}.")
    return None


def _for_a_student(settings: Settings, request: TrainingRequest, tasks: tuple[str, ...]) -> Settings:
    """The prompt must ask for the reply that is taught. And validation measures the model, without the prior."""
    reasoning = settings.reasoning
    if reasoning.backend != "model":
        raise Refusal(f"only a model in process can be trained, and not the {reasoning.backend} reasoner.")
    if reasoning.prompt != "standard":
        raise Refusal(
            f"reasoning.prompt is {reasoning.prompt}, but a student is trained on the standard prompt. To train "
            "without some inputs, turn them off, as in `--set reasoning.verbal_cues=false`."
        )
    depth: str = reasoning.depth
    if request.traces and "depth" not in reasoning.model_fields_set:
        depth = _PAPERS_DEPTH
    elif not request.traces and depth != "none" and any(TASKS[task].has_participants for task in tasks):
        if "reasoning.depth" in request.overrides:
            raise Refusal(f"reasoning.depth={depth} needs traces to learn from. Give --traces, or set it to none.")
        depth = "none"
    if depth != reasoning.depth:
        say(f"Note: training {'on' if request.traces else 'without'} traces, so reasoning.depth is {depth}.")
    alone = {"reasoning.prior_weight": 0, "reasoning.prior": None, "reasoning.cascade": None}
    return loading.changed(settings, {"reasoning.depth": depth, **alone})
