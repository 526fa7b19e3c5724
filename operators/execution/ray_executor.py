"""The Ray executor. Its parts are imported when first used: that takes seconds, and fixes Ray's network settings."""

from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from mmsi.errors import Stopped
from mmsi.settings import Settings
from mmsi.stages.pools import Node, Plan, plan_pools
from mmsi.training.workers import Workers, plan_workers
from operators.execution.batch import Batch, OperatorSpec
from operators.execution.executor import Executor, may_have_gpu
from operators.execution.pipeline import Pipeline
from operators.execution.ray_cluster import Cluster
from operators.runtime import Service
from operators.training.spec import TrainingResult, TrainingSpec

if TYPE_CHECKING:
    from operators.execution.ray_data import Pools


class RayExecutor(Executor):
    name = "ray"

    def __init__(self) -> None:
        self.cluster = Cluster()
        self._pools: Pools | None = None
        self._kept: Collection[str] = ()

    def __exit__(self, *exception: object) -> None:
        try:
            super().__exit__()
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
            self.last_error = ""
            try:
                with ray_data.logged_errors(lambda text: setattr(self, "last_error", text)):
                    yield from ray_data.stream(pipeline, batches, self._pools, self._kept, samples, singly)
            finally:
                self._pools.end_all_but(self._kept)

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
