"""The local executor: the same operators, called in order in this process."""

import gc
import operator
import os
import sys
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from mmsi.errors import Stopped
from mmsi.records import Failure
from mmsi.settings import Settings, loading
from mmsi.stages.pools import Node, Plan, plan_pools
from mmsi.training.workers import Workers, plan_workers
from operators import gpus
from operators.execution.activity import Activity, in_words
from operators.execution.batch import Batch, OperatorSpec, joined
from operators.execution.executor import Executor, Visit, may_have_gpu
from operators.execution.in_process import InProcess, broke_cuda
from operators.execution.pipeline import Pipeline, Step
from operators.execution.supervisor import Supervisor
from operators.runtime import Service
from operators.training.spec import TrainingResult, TrainingSpec

_NO_CLUSTER = dict.fromkeys(("cluster.cpus", "cluster.gpus", "training.workers"))


class LocalExecutor(Executor):
    name = "local"

    def __init__(self) -> None:
        self._loaded: dict[str, Supervisor] = {}
        self._kept: Collection[str] = ()
        self._activity = Activity()

    def nodes(self) -> list[Node]:
        cpus = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        return [Node(cpus, int(self.has_gpu()))]

    def has_gpu(self) -> bool:
        if not may_have_gpu():  # Importing torch takes seconds.
            return False
        import torch

        return bool(torch.cuda.is_available())

    def plan(self, stages: Sequence[str], settings: Settings, samples: int, tasks: Sequence[str] = ()) -> Plan:
        """Batches and threads are those of a cluster of this one machine, so that the arithmetic is the same."""
        sizes = {f"{stage}.{size}": None for stage in stages for size in ("actors", "cpus")}
        sizes |= {f"{stage}.gpus": None for stage in stages if getattr(settings, stage).gpus}  # 0 still means the CPU.
        plan = plan_pools(self.nodes(), stages, loading.changed(settings, sizes | _NO_CLUSTER), 1, tasks)
        return replace(plan, decode=replace(plan.decode, actors=1))

    def stream(
        self, pipeline: Pipeline, batches: Iterable[Batch], *, samples: int, singly: bool = False
    ) -> Generator[Batch, None, None]:
        steps = pipeline.steps(singly=singly)
        self._unload_all_but({*self._kept, *(step.pool.stage for step in steps)})
        self._activity.begin([step.spec.name for step in steps if step.spec], 0, self._loaded)
        for step in steps:  # All first, so that a model which cannot load costs no work.
            if step.spec:
                self._supervisor(step.spec)
        for step in steps:
            batches = self._through(step, batches)
        yield from batches

    def status(self) -> str:
        return in_words(self._activity.stages())

    def visits(self) -> Generator[Visit, None, None]:
        yield Visit("this machine", self.nodes()[0], operator.call)

    def keep(self, stages: Collection[str]) -> None:
        self._kept = stages
        self._unload_all_but(stages)

    def submit(self, spec: OperatorSpec, batch: Batch) -> Callable[[], Batch]:
        return partial(self._supervisor(spec), batch)

    def share(self, build: Callable[[], Any]) -> AbstractContextManager[Service]:
        shared = build()
        return nullcontext(lambda method, *arguments: getattr(shared, method)(*arguments))

    def plan_workers(self, settings: Settings) -> Workers:
        return plan_workers(self.nodes(), loading.changed(settings, _NO_CLUSTER))

    def train(self, spec: TrainingSpec, workers: Workers) -> TrainingResult:
        from operators.training.loop import train
        from operators.training.worker_group import WorkerGroup

        self.keep(())  # The models that perceived its cues.
        with _threads(workers.threads), gpus.given("reasoning", None if workers.on_gpu else 0):
            return train(spec, WorkerGroup())

    def _through(self, step: Step, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in _filled(batches, step.fill) if step.fill > 1 else batches:
            if step.spec:
                batch = self._supervisor(step.spec)(batch)
            yield from step.cut(batch) if step.cut else [batch]

    def _supervisor(self, spec: OperatorSpec) -> Supervisor:
        if spec.name not in self._loaded or self._loaded[spec.name].spec != spec:
            self._loaded.pop(spec.name, None)
            self._loaded[spec.name] = Supervisor(spec, self.name, _Hosted, self._activity.note)
        return self._loaded[spec.name]

    def _unload_all_but(self, stages: Collection[str]) -> None:
        if self._loaded.keys() - set(stages):
            self._loaded = {name: each for name, each in self._loaded.items() if name in stages}
            gc.collect()
            if torch := sys.modules.get("torch"):
                torch.cuda.empty_cache()  # CTranslate2, and the caller, cannot use what torch holds in reserve.


def _filled(batches: Iterable[Batch], size: int) -> Iterator[Batch]:
    held: list[Batch] = []
    for batch in batches:
        held.append(batch)
        if batch.refusal or sum(len(each.work) or 1 for each in held) >= size:
            yield joined(held)
            held = []
    if held:
        yield joined(held)


class _Hosted(InProcess):
    """An operator that shares its process with the command."""

    def __call__(self, batch: Sequence[Any]) -> list[Any] | Failure:
        with _threads(self.spec.runtime.threads):
            reply = super().__call__(batch)
        if isinstance(reply, Failure) and broke_cuda(reply):
            raise Stopped(
                f"the {self.spec.name} stage met a fault that leaves this process without its GPU: {reply.reason}\n"
                "Finished work is stored. With --executor ray, the same command would fail that sample alone."
            )
        return reply


@contextmanager
def _threads(count: int) -> Iterator[None]:
    """As a child process has them. The caller gets their own back."""
    torch: Any = sys.modules.get("torch")
    before = torch and torch.get_num_threads()
    try:
        if torch:
            torch.set_num_threads(count)
        with threadpool_limits(1, "blas"):
            yield
    finally:
        if torch:
            torch.set_num_threads(before)
