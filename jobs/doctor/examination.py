"""The checks in their order: the cheap ones first, and no model while an error would stop the job anyway."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import islice

from jobs.doctor import judging
from jobs.doctor.findings import Finding
from jobs.runner import models, places
from jobs.runner.options import Request
from mmsi.chunking import planning
from mmsi.corpus import open_corpus
from mmsi.errors import Refusal, Stopped
from mmsi.settings import Settings
from mmsi.stages import needs
from mmsi.stages.builtin import REASONING
from mmsi.stages.pools import Node, Plan, Pool
from mmsi.temporal.frame_sampling import suited_to
from operators.doctor import access, machine
from operators.doctor.trial import Trial, try_stage
from operators.execution.batch import Batch
from operators.execution.executor import Executor, Visit
from operators.execution.pipeline import Pipeline


class Examination:
    def __init__(self, request: Request, profile: str, settings: Settings, executor: Executor) -> None:
        self._request, self._profile, self._settings, self._executor = request, profile, settings, executor
        demo = open_corpus(places.DEMO)
        self._clip, self._participants = next(iter(demo.samples())).clip, demo.participants
        self._files: list[str] = []  # Every node must be able to read them.
        self._output: str | None = None
        self._revisions: dict[str, str] = {}
        self._plan: Plan | None = None
        self._sound = True  # No error so far that holds for every node.

    def findings(self) -> Iterator[Finding]:
        with ExitStack() as self._cleanup:
            checks = {"corpus": self._corpus, "output": self._write, "models": self._models, "pools": self._pools}
            for name, check in checks.items():
                try:
                    found = list(check())
                except (Refusal, Stopped) as error:
                    found = [Finding(name, "error", str(error))]
                self._sound &= all(each.status != "error" for each in found)
                yield from found
            try:
                if not self._executor.nodes():
                    raise Refusal("no node with a CPU or GPU is up, so none can be checked. Start one of each kind.")
                with closing(self._executor.visits()) as visits:
                    for visit in visits:
                        yield from (replace(each, node=visit.name) for each in self._visit(visit))
            except (Refusal, Stopped) as error:
                yield Finding("nodes", "error", str(error))

    @property
    def _stages(self) -> tuple[str, ...]:
        return (*needs.perception_stages([self._clip.task], self._settings), REASONING.name)

    def _corpus(self) -> Iterator[Finding]:
        if not self._request.corpus:
            return
        corpus = open_corpus(self._request.corpus)
        clips = [sample.clip for sample in islice(corpus.samples(), places.FILES_PROBED)]
        # The demo's clip is asked what the corpus asks, since a model may answer only that.
        self._clip = replace(self._clip, task=clips[0].task, query=clips[0].query)
        self._settings = suited_to([self._clip.task], self._settings)
        files = [file for who in corpus.participants(clips[0].scene) for file in (*who.voices, *who.images)]
        files = list(dict.fromkeys(filter(None, [*(clip.video for clip in clips), *files])))
        if cause := access.cannot_read(files):
            raise Refusal(cause)
        self._files += files
        yield Finding("corpus", "ok", f"its tables are sound, and its first {len(files)} files can be read")

    def _write(self) -> Iterator[Finding]:
        if self._request.output:
            output = places.chosen_output(self._request.output)
            self._files.append(self._cleanup.enter_context(access.marker_in(output)))
            self._output = output
            yield Finding("output", "ok", f"{output} can be written")

    def _models(self) -> Iterator[Finding]:
        pinned = models.pin(self._stages, self._settings, [self._clip.task])
        self._settings, self._revisions = pinned.settings, pinned.revisions_by_name
        places.require_shared(self._executor, pinned.files)
        yield Finding("models", "ok", ", ".join(pinned.names.values()) or "none is needed")
        yield from (Finding("models", "warning", warning) for warning in pinned.warnings)

    def _pools(self) -> Iterator[Finding]:
        nodes, settings = self._executor.nodes(), self._settings
        if (why := judging.why_a_gpu(self._profile, settings, self._stages)) and not any(n.gpus for n in nodes):
            yield Finding(
                "gpu",
                "error",
                f"{why} wants a GPU, and no node has one that can be used. Run on a node with a GPU, or start one "
                "if the cluster autoscales. For the CPU, use --profile portable, or --set cluster.gpus=0.",
            )
            return
        self._plan = self._executor.plan(self._stages, settings, sys.maxsize, [self._clip.task])
        yield Finding("pools", "ok", str(self._plan))

    def _visit(self, visit: Visit) -> Iterator[Finding]:
        try:
            found = [judging.of_versions(machine.versions(), visit.call(machine.versions))]
            gpu = visit.call(machine.gpu, bool(visit.node.gpus))
            found += [judging.of_gpu(gpu, visit.node, self._settings), *self._storage(visit)]
            yield from found
            if self._plan and self._sound and all(each.status != "error" for each in found):
                yield from self._trials(visit, self._plan, gpu)
            else:
                yield Finding("stages", "warning", "not tried. Mend the errors above, and run this again.")
        except Stopped as error:
            yield Finding("worker", "error", str(error))

    def _storage(self, visit: Visit) -> Iterator[Finding]:
        cause = visit.call(access.cannot_read, self._files)
        if cause := cause or (self._output and visit.call(access.cannot_write, self._output)):
            remedy = "Every node needs the same mounts, or the store's credentials."
            yield Finding("storage", "error", f"{cause} {remedy}")
        elif self._files:
            yield Finding("storage", "ok", "it reaches what the driver does")

    def _trials(self, visit: Visit, plan: Plan, gpu: machine.Gpu | None) -> Iterator[Finding]:
        """Each stage in turn, up to the first that would not be placed on such a node."""
        batch = Batch(tuple(planning.chunks([self._clip], self._participants)))
        trials: dict[Pool, Trial] = {}
        for step in Pipeline(self._settings, plan, self._revisions).steps(singly=True):
            if step.pool.gpus and not visit.node.gpus:
                break
            assert step.spec
            trial = visit.call(try_stage, step.spec, batch)
            found = list(judging.of_trial(step.pool.stage, trial))
            yield from found
            if found[0].status == "error":
                return
            trials[step.pool] = trial
            batch = step.cut(trial.batch)[0] if step.cut else trial.batch
        nodes, cluster = self._executor.nodes(), self._settings.cluster
        whole = Node(cluster.cpus or sum(n.cpus for n in nodes), cluster.gpus or sum(n.gpus for n in nodes))
        yield from judging.of_memory(trials, visit.node, whole, visit.call(machine.memory_gib), gpu)
