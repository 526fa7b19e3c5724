"""Operators and shared objects in Ray's own actors and tasks, outside Ray Data."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from operators.execution.batch import Batch, OperatorSpec
from operators.execution.isolation import USER_HOME_VARIABLE
from operators.execution.supervisor import Supervisor
from operators.runtime import Service

_MOST_CALLS_AT_ONCE = 64
_task_operators: dict[str, Supervisor] = {}


class OperatorActor:
    def __init__(self, spec: OperatorSpec) -> None:
        self._supervisor = Supervisor(spec, _node_name())

    def run(self, batch: Batch) -> Batch:
        return self._supervisor(batch)


def run_in_task(spec: OperatorSpec, batch: Batch) -> Batch:
    """Tasks keep no state, but their worker lasts, and with it the child process."""
    running = _task_operators.get(spec.name)
    if running is None or running.spec != spec:
        if running:
            running.close()
        running = _task_operators[spec.name] = Supervisor(spec, _node_name())
    return running(batch)


@contextmanager
def shared(build: Callable[[], Any]) -> Iterator[Service]:
    """On the driver's node, so that the object is lost only with the job, and reaches what the driver reaches."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    actor = ray.remote(num_cpus=0, max_concurrency=_MOST_CALLS_AT_ONCE, scheduling_strategy=here)(_Shared).remote(build)
    try:
        yield partial(_call, actor)
    finally:
        ray.kill(actor)


class _Shared:
    def __init__(self, build: Callable[[], Any]) -> None:
        if home := os.environ.get(USER_HOME_VARIABLE):  # A store's credentials may be there.
            os.environ["HOME"] = home
        self._object = build()

    def call(self, method: str, *arguments: object) -> Any:
        return getattr(self._object, method)(*arguments)


def _call(actor: Any, method: str, *arguments: object) -> Any:
    try:
        return ray.get(actor.call.remote(method, *arguments))
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None


def _node_name() -> str:
    return str(ray.get_runtime_context().get_node_id())[:8]
