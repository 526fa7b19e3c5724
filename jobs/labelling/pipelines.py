"""The pipeline of each pass of a labelling job. A stage that serves two passes stays loaded between them."""

from collections.abc import Collection
from dataclasses import replace

from jobs.labelling.preparing import Setup
from jobs.runner import places
from mmsi.errors import Refusal
from mmsi.stages import needs, registry
from mmsi.stages.builtin import ASR, FOLLOWING, REASONING, SPEAKER
from mmsi.stages.pools import Plan
from operators.execution.executor import Executor
from operators.execution.pipeline import Pipeline

_QUESTIONS_A_PART = 4  # A guess, to size pools before the questions are known.


class Pipelines:
    def __init__(self, setup: Setup, executor: Executor) -> None:
        self._setup, self.executor = setup, executor
        self._whole: Plan | None = None
        self.enrolling = [stage for stage in setup.stages if registry.get(stage).enrols]
        self.transcribing = [stage for stage in setup.stages if stage in (ASR.name, SPEAKER.name, FOLLOWING.name)]
        perceiving = needs.perception_stages(setup.request.tasks, setup.settings, given=needs.TRANSCRIPT)
        self.answering = [stage for stage in setup.stages if stage in (*perceiving, REASONING.name)]

    def check_cluster(self, lease: str) -> None:
        """Refuse now what only the last pass would meet."""
        setup = self._setup
        for stages in (self.enrolling, self.transcribing, self.answering):
            self._plan(stages, 1)
        videos = [setup.listing.videos[name] for name, version in setup.versions.items() if version]
        needed = {lease: "the output"} | setup.models.files
        needed |= dict.fromkeys(videos[: places.FILES_PROBED], "a recording")
        needed |= dict.fromkeys(setup.reference_files[: places.FILES_PROBED], "a reference")
        places.require_shared(self.executor, needed)

    def keep_loaded(self, stages: Collection[str], parts: int) -> None:
        """From here on the passes share one plan. A cluster too small for all stages at once loads them anew."""
        try:
            self._whole = self._whole or self._plan(self._setup.stages, parts * _QUESTIONS_A_PART)
        except Refusal:
            return
        self.executor.keep(stages)

    def of(self, stages: Collection[str], work: int) -> Pipeline:
        plan = self._from_whole(self._whole, stages) if self._whole else self._plan(stages, work)
        return Pipeline(self._setup.settings, plan, self._setup.models.revisions_by_name)

    def _plan(self, stages: Collection[str], work: int) -> Plan:
        return self.executor.plan(list(stages), self._setup.settings, work, self._setup.request.tasks)

    def _from_whole(self, whole: Plan, stages: Collection[str]) -> Plan:
        """While the reasoner is not running, the ASR pool has its GPUs."""
        asr, plan = self._setup.settings.asr, whole.only(stages)
        idle = [pool for pool in whole.pools if pool.stage == REASONING.name and pool.gpus == 1]
        if not idle or REASONING.name in stages or asr.actors or asr.gpus is not None or ASR.name in self.answering:
            return plan
        pools = (
            replace(pool, actors=idle[0].actors, cpus=idle[0].cpus, gpus=1) if pool.stage == ASR.name else pool
            for pool in plan.pools
        )
        return replace(plan, pools=tuple(pools))
