"""The evaluation's pipeline, with teachers in the reasoning pool."""

from collections.abc import Mapping
from dataclasses import replace

import ray

from mmsi.settings import Settings
from mmsi.stages.pools import Plan, Pool
from operators.execution.batch import Stage
from operators.execution.ray_data import Pipeline
from operators.teacher.line import Address
from operators.teacher.operator import TeacherRuntime


def driver_host() -> str:
    """The address on which Ray itself listens: loopback, on a local cluster."""
    return str(ray.util.get_node_ip_address())


class TeachingPipeline(Pipeline):
    def __init__(self, settings: Settings, plan: Plan, revisions: Mapping[str, str], judge: Address) -> None:
        super().__init__(settings, plan, revisions)
        self._judge = judge

    def stage(self, pool: Pool) -> Stage:
        stage = super().stage(pool)
        if pool.stage != "reasoning":
            return stage
        runtime = TeacherRuntime(pool.batch_size, pool.threads, stage.runtime.revisions, judge=self._judge)
        return replace(stage, operator="operators.teacher.operator:Teach", runtime=runtime)
