"""The Ray executor. Its parts are imported when first used: that takes seconds, and fixes Ray's network settings."""

import time
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from mmsi.errors import Stopped
from mmsi.settings import Settings
from mmsi.stages.pools import Node, Plan, plan_pools, rebalanced
from mmsi.training.workers import Workers, plan_workers
from operators.execution.batch import Batch, OperatorSpec
from operators.execution.executor import Executor, Visit, may_have_gpu
from operators.execution.pipeline import Pipeline
from operators.execution.ray_cluster import Cluster
from operators.runtime import Service
from operators.training.spec import TrainingResult, TrainingSpec

if TYPE_CHECKING:
    from operators.execution.ray_data import Pools

_LOOK_SECONDS = 2.0
_FEWEST_BATCHES = 3  # Of each stage, before its pace is believed.


class RayExecutor(Executor):
    name = "ray"

    def __init__(self) -> None:
        self.cluster = Cluster()
        self._pools: Pools | None = None
        self._kept: Collection[str] = ()
        self._began = self._next_look = 0.0

    def __exit__(self, *exception: object) -> None:
        try:
            super().__exit__()
            if self._pools:
                self._pools.watch.close()
                self._pools = None
        finally:
            self.cluster.close()

    def nodes(self) -> list[Node]:
        return self.cluster.nodes()

    def has_gpu(self) -> bool:
        return (self.cluster.is_running() or may_have_gpu()) and any(node.gpus for node in self.nodes())

    def unseen(self, locations: Sequence[str]) -> dict[str, str]:
        return self.cluster.unseen(locations)

    def plan(self, stages: Sequence[str], settings: Settings, samples: int, tasks: Sequence[str] = ()) -> Plan:
        return plan_pools(self.nodes(), stages, settings, samples, tasks)

    def stream(
        self, pipeline: Pipeline, batches: Iterable[Batch], *, samples: int, singly: bool = False
    ) -> Generator[Batch, None, None]:
        with self._explaining():
            from operators.execution import ray_data

            self._pools = self._pools or ray_data.Pools()
            self.last_error, self._began = "", time.monotonic()
            try:
                with ray_data.logged_errors(lambda text: setattr(self, "last_error", text)):
                    yield from ray_data.stream(pipeline, batches, self._pools, self._kept, samples, singly)
            finally:
                self._pools.end_all_but(self._kept)

    def status(self) -> str:
        return self._pools.watch.status if self._pools else ""

    def better_plan(self, pipeline: Pipeline, samples: int) -> Plan | None:
        plan, watch, now = pipeline.plan, self._pools and self._pools.watch, time.monotonic()
        if not (watch and watch.whole_since and any(pool.gpus >= 1 for pool in plan.pools)) or now < self._next_look:
            return None
        self._next_look, pools = now + _LOOK_SECONDS, {pool.stage: pool for pool in plan.pools}
        if any(each.warm_batches < _FEWEST_BATCHES for each in watch.stages if each.name in pools):
            return None
        seconds = {each.name: each.warm_seconds / each.warm_samples for each in watch.stages if each.warm_samples}
        # What is under way is lost with the actors, so a restart also costs the time to the first result.
        restart = (watch.whole_since - self._began) + sum(each.batch_seconds for each in watch.stages)
        return rebalanced(plan, self.nodes(), pipeline.settings, samples, seconds, restart)

    def visits(self) -> Generator[Visit, None, None]:
        with self._explaining():
            from operators.execution.ray_actors import visitor

            for name, node_id, node in self.cluster.kinds():
                with visitor(node_id, min(1, node.gpus)) as call:
                    yield Visit(name, node, call)

    def keep(self, stages: Collection[str]) -> None:
        self._kept = stages
        if self._pools:
            self._pools.end_all_but(stages)

    def submit(self, spec: OperatorSpec, batch: Batch) -> Callable[[], Batch]:
        self.cluster.connect()
        import ray

        from operators.execution.ray_actors import run_in_task

        started = ray.remote(num_cpus=0)(run_in_task).remote(spec, batch)  # The pools may hold every CPU.

        def wait() -> Batch:
            with self._explaining():
                return ray.get(started)

        return wait

    @contextmanager
    def share(self, build: Callable[[], Any]) -> Iterator[Service]:
        with self._explaining():
            from operators.execution.ray_actors import shared

            with shared(build) as service:
                yield service

    def plan_workers(self, settings: Settings) -> Workers:
        return plan_workers(self.nodes(), settings)

    def train(self, spec: TrainingSpec, workers: Workers) -> TrainingResult:
        self.cluster.connect()
        from operators.execution.ray_train import launch

        return launch(spec, workers)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """Turn Ray's errors into one that says where to look, and that nothing is lost."""
        self.cluster.connect()
        from ray.data.exceptions import ExecutionTimeoutError
        from ray.exceptions import RayError

        from operators.execution.ray_internals import log_folder

        try:
            yield
        except (RayError, ExecutionTimeoutError) as error:
            cause = self.last_error or str(error).strip().splitlines()[-1]
            raise Stopped(
                f"Ray stopped the pipeline: {cause}\nIts logs are in {log_folder()}. "
                "Finished work is stored; the same command continues from there."
            ) from error
