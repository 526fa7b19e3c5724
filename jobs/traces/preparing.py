"""What a teacher is asked, and with which settings. All is checked before a request is paid for."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from jobs.evaluation.evaluation import Job
from jobs.runner import models, places
from jobs.runner.console import say
from jobs.runner.earlier_cues import EarlierCues
from jobs.runner.opening import open_request
from jobs.runner.options import Request
from jobs.runner.workload import Workload
from mmsi.corpus import Corpus
from mmsi.errors import Refusal
from mmsi.records import Sample
from mmsi.run import fingerprint
from mmsi.settings import Settings, loading
from mmsi.stages import needs
from mmsi.tasks import TASKS
from mmsi.traces.trace import KIND
from operators.execution.ray_cluster import Cluster

_TEST_SPLIT = re.compile(r"(?<![A-Za-z])(?i:test)|(?<=[a-z])Test")
_IN_TEST_SPLIT = "in a test split (a student that learns from it cannot be scored on it; --allow-test-split takes it)"
_REPLY_TOKENS = {"model": 1024, "openai": 4096}  # An endpoint's model may think by itself, out of the same allowance.


@dataclass(frozen=True, slots=True)
class TeachingRequest(Request):
    max_requests: int | None = None
    allow_test_split: bool = False


class TeacherWorkload(Workload):
    """The selection, less the samples that can teach nothing or must not. `--limit` counts those that remain."""

    def __init__(self, corpus: Corpus, request: TeachingRequest, samples: Iterable[Sample]) -> None:
        self._takes_tests = request.allow_test_split
        self._manifest = corpus.manifest
        super().__init__(corpus, request, samples)

    def _select(self, samples: Iterable[Sample], request: Request) -> Iterator[tuple[Sample, bool]]:
        left_out: Counter[str] = Counter()
        taken = 0
        for sample, asked in super()._select(samples, replace(request, limit=None)):
            if asked and (objection := self._objection(sample)):
                left_out[objection] += 1
                asked = False
            selected = asked and taken != request.limit
            taken += selected
            yield sample, selected
        reasons = "; ".join(f"{count:,} {why}" for why, count in left_out.items())
        if reasons and not taken:
            raise Refusal(f"{self._manifest} has no sample for a teacher. Left out: {reasons}.")
        if reasons:
            say(f"Samples left out: {reasons}.")

    def _objection(self, sample: Sample) -> str | None:
        if not self._takes_tests and _TEST_SPLIT.search(sample.split or ""):
            return _IN_TEST_SPLIT
        if not TASKS[sample.clip.task].has_participants:
            return "of a temporal task, which has no traces"
        return "without a gold answer to judge a trace by" if sample.answer is None else None


def prepare(request: TeachingRequest, cluster: Cluster) -> Job:
    opening = open_request(request, cluster)
    corpus, settings = opening.corpus, teacher_settings(opening.settings)
    earlier = None if request.cues in ("tools", "gold") else EarlierCues(request.cues)
    workload = TeacherWorkload(corpus, request, earlier.attach(corpus.samples()) if earlier else corpus.samples())
    if unknown := workload.scenes_without_references():
        raise Refusal(
            f"{corpus.manifest} has no references for scene {unknown[0]!r}, so the teacher's answers could not be "
            "compared with the gold names. Add references, or enrol with `mmsi eval`, give the participants in its "
            "references.jsonl their gold names, and pass that as --references."
        )
    tasks = workload.index.tasks()
    perception = needs.perception_stages(tasks, settings)
    stages = (*(perception if request.cues == "tools" else ()), "reasoning")
    workload.look_at_recordings(needed=len(stages) > 1 or needs.reasoner_uses_media(settings, tasks))
    workload.look_at_references(workload.index.scenes())
    if earlier:
        earlier.check(workload, perception)
    pinned = models.pin(stages, settings, tasks)
    for warning in pinned.warnings:
        say(f"Warning: {warning}")
    prints = fingerprint.fingerprints(stages, pinned.settings, pinned.revisions, tasks)
    prints["reasoning"]["--cues"] = "an earlier run's" if earlier else request.cues

    source = places.lasting_name(corpus)
    identity = fingerprint.digest(source, prints, request.references, request.split)
    output = opening.output or places.default_output(f"{corpus.name}-{KIND}", identity)
    if not opening.output:
        say(f"Note: the default output changes with the date. To resume on another day, pass --output {output}")
    if earlier and earlier.run == output:
        raise Refusal("--cues names the output itself. Write the new traces to another --output.")
    return Job(request, opening, workload, earlier, stages, pinned, prints, output, enrols_afresh=False)


def teacher_settings(settings: Settings) -> Settings:
    reasoning, given = settings.reasoning, settings.reasoning.model_fields_set
    if reasoning.backend == "turn-taking":
        raise Refusal("the turn-taking reasoner writes no traces. Choose `--reasoner openai` or `--reasoner model`.")
    if reasoning.prompt not in ("standard", "teacher"):
        raise Refusal(f"a teacher has the `teacher` prompt, so reasoning.prompt cannot be {reasoning.prompt}.")
    changes: dict[str, object] = {
        "prompt": "teacher",
        "depth": "2-step" if reasoning.depth == "none" else reasoning.depth,
        "answer_by": "generation",
        "prior_weight": 0,
    }
    if "max_new_tokens" not in given:
        changes["max_new_tokens"] = _REPLY_TOKENS[reasoning.answerer]
    # A batch is tried that many times over.
    changes["deadline"] = reasoning.deadline * settings.traces.tries
    return loading.changed(settings, {f"reasoning.{name}": value for name, value in changes.items()})
