"""The jobs that send a corpus's samples through the stages: an evaluation, a teacher's run, a training's cues."""

from collections.abc import Sequence
from typing import Any

from jobs.runner import models, places
from jobs.runner.console import say
from jobs.runner.earlier_cues import EarlierCues
from jobs.runner.enrolment import EnrolmentPass, scenes_to_enrol
from jobs.runner.opening import CheckedRequest
from jobs.runner.options import Request
from jobs.runner.passes import SamplePass
from jobs.runner.run_job import R, RunJob, model_fields
from jobs.runner.workload import Workload
from jobs.runner.writer import RunWriter
from mmsi.errors import Refusal
from mmsi.records import Sample
from mmsi.run import enrolled, fingerprint
from mmsi.run.journal import Journal
from mmsi.run.record import CueOrigin, Fingerprints
from mmsi.settings import Settings
from mmsi.stages import needs, registry
from mmsi.stages.builtin import REASONING
from mmsi.stages.pools import Plan
from mmsi.stages.reasoner_inputs import attributes_itself
from mmsi.tasks import TASKS
from mmsi.temporal.frame_sampling import suited_to
from operators.execution.batch import DECODE
from operators.execution.executor import Executor
from operators.execution.pipeline import Pipeline


class CorpusJob(RunJob[R]):
    HAS_REASONER = True

    def __init__(self, request: Request, checked: CheckedRequest, executor: Executor) -> None:
        self.request, self.executor, self.profile, self.corpus = request, executor, checked.profile, checked.corpus
        self.earlier = None if request.cues in ("tools", "gold") else EarlierCues(request.cues, checked.settings)
        samples = self.earlier.attach(self.corpus.samples()) if self.earlier else self.corpus.samples()
        plugin_cues, looks = registry.plugin_cues(checked.settings), checked.settings.reasoning.looks
        self.workload = Workload(self.corpus, request, samples, self.wants, plugin_cues, looks)
        self.check_selection()
        self.tasks = tasks = self.workload.index.tasks()
        settings = suited_to(tasks, checked.settings)
        models.check_plugins(settings, tasks)
        # By all of the corpus, so that --split and --limit do not decide which stages a run has.
        unreferenced = any(not self.corpus.participants(scene) for scene in self.workload.index.all_scenes())
        perception = needs.stages_to_run(tasks, settings, request.cues, enrols=unreferenced)
        self.stages = (*perception, *[REASONING.name] * self.HAS_REASONER)
        self.workload.look_at_recordings(needed=bool(perception) or needs.reasoner_uses_media(settings, tasks))
        self.models = models.pin(self.stages, settings, tasks)
        self.settings: Settings = self.models.settings
        self.fingerprints = self.own_fingerprints()
        self.output = checked.output or self.default_output()
        if self.earlier and self.earlier.run == self.output:
            raise Refusal("--cues names the output itself. Write the new run to another --output.")
        self._load_enrolment(perception)
        if self.earlier:
            wanted = needs.perception_stages(tasks, settings)
            self.earlier.check(self.workload, wanted, transcript=settings.temporal.transcript)
        for warning in self.models.warnings:
            say(f"Warning: {warning}")
        self.plan: Plan | None = None

    def wants(self, sample: Sample) -> bool:
        return True

    def check_selection(self) -> None:
        return

    def own_fingerprints(self) -> Fingerprints:
        prints = fingerprint.fingerprints(self.stages, self.settings, self.models.revisions, self.tasks)
        prints.get(REASONING.name, {})["--cues"] = "an earlier run's" if self.earlier else self.request.cues
        return prints

    def default_output(self) -> str:
        asked = self.request.references, self.request.split, self.request.limit
        identity = fingerprint.digest(places.lasting_name(self.corpus), self.fingerprints, *asked)
        return places.default_output(self.corpus.name, identity)

    def _load_enrolment(self, perception: Sequence[str]) -> None:
        workload, stored = self.workload, places.stored_record(self.output)
        perceived = {stage: self.fingerprints[stage] for stage in perception}
        if stored and (self.request.overwrite or fingerprint.differences(stored.fingerprints, perceived)):
            given = workload.reference_files(workload.index.all_scenes())
            self.discards_enrolment = enrolled.is_replaceable(self.output, given)
        if stored and not self.discards_enrolment:
            workload.take_enrolment(self.output)
        workload.enrolled = (self.earlier.enrolled if self.earlier else {}) | workload.enrolled
        self.enrols = bool((self.earlier and self.earlier.enrolled) or scenes_to_enrol(workload, self.settings))
        workload.look_at_references(workload.index.scenes())

    def inputs(self) -> list[str | None]:
        return [self.corpus.manifest, self.corpus.references_table]

    def record_fields(self) -> dict[str, Any]:
        fields = model_fields(self.profile, self.models, self.stages) | self.workload.record_fields(self.request)
        if self.corpus.warnings:
            fields["warnings_by_kind"]["corpus"] = list(self.corpus.warnings)
        if self.earlier:
            fields["cues"] = CueOrigin(source=self.earlier.run, perceived_by=self.earlier.perceived_by)
        elif attributes_itself(self.settings.reasoning):
            fields["cues"] = CueOrigin(source="reasoner")
        else:
            fields["cues"].source = self.request.cues
        return fields

    def open(self, writer: RunWriter[R], resumed: R | None) -> None:
        index = self.workload.index
        if resumed:
            self.resume(resumed)
            say(f"Resuming: {index.count() - index.count_pending():,} of {index.count():,} samples are stored already.")
        if index.count_pending():
            self.make_plan(writer)

    def resume(self, stored: R) -> None:
        entries = Journal(self.output, stored.run_id).entries()
        self.refuse_if_changed(self.workload.resume(entries, retry_failed=self.request.retry_failed))

    def make_plan(self, writer: RunWriter[R]) -> None:
        self.plan = self.executor.plan(self.stages, self.settings, self.workload.index.count_pending(), self.tasks)
        media = self.workload.some_files() if self.workload.reads_media else {}
        places.require_shared(self.executor, {writer.lease.location: "the output"} | self.models.files | media)

    def pipeline(self, plan: Plan) -> Pipeline:
        decoder = DECODE if self.workload.reads_media else None
        return Pipeline(self.settings, plan, self.models.revisions_by_name, decoder)

    def work(self, writer: RunWriter[R]) -> bool:
        """False if it stopped early, because too many samples failed."""
        if self.earlier and self.earlier.enrolled:  # So that this run can be scored, and lend its cues, in its turn.
            enrolled.write(self.output, self.workload.enrolled)
        if self.plan is None:
            return True
        pipeline = self.pipeline(self.plan)
        samples = SamplePass(self.workload, writer, self.executor, pipeline, self.request.max_failures)
        samples.record(self.earlier.failures(self.workload) if self.earlier else [])
        if any(registry.get(stage).enrols for stage in self.stages):
            failures = EnrolmentPass(self.workload, writer, self.executor, pipeline).enrol()
            samples.fail(lambda clip: failures.get(clip.scene) if TASKS[clip.task].has_participants else None)
        return samples.run()

    def close(self) -> None:
        self.workload.index.close()
