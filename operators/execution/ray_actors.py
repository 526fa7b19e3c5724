"""Operators and shared objects in Ray's own actors and tasks, outside Ray Data."""

import operator
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from mmsi.errors import Stopped
from operators.execution.activity import Report
from operators.execution.batch import Batch, OperatorSpec
from operators.execution.isolation import USER_HOME_VARIABLE
from operators.execution.supervisor import Supervisor
from operators.runtime import Service

Reporter = Callable[[Report], None]
_MOST_CALLS_AT_ONCE = 64
_PLACING_SECONDS = 60
_task_operators: dict[str, Supervisor] = {}


class OperatorActor:
    def __init__(self, spec: OperatorSpec, report: Reporter) -> None:
        worker = ray.get_runtime_context().get_actor_id()  # The same after a restart.
        self._supervisor = Supervisor(spec, _node_name(), report=report, worker=worker)

    def run(self, batch: Batch) -> Batch:
        return self._supervisor(batch)


def run_in_task(spec: OperatorSpec, batch: Batch, report: Reporter = lambda _: None) -> Batch:
    """Tasks keep no state, but their worker lasts, and with it the child process."""
    running = _task_operators.get(spec.name)
    if running is None or running.spec != spec:
        if running:
            running.close()
        running = _task_operators[spec.name] = Supervisor(spec, _node_name(), report=report, worker=str(os.getpid()))
    running.report = report
    return running(batch)


def beside_the_driver() -> dict[str, Any]:
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return {"num_cpus": 0, "scheduling_strategy": here}


@contextmanager
def shared(build: Callable[[], Any]) -> Iterator[Service]:
    """On the driver's node, so that the object is lost only with the job, and reaches what the driver reaches."""
    actor = ray.remote(max_concurrency=_MOST_CALLS_AT_ONCE, **beside_the_driver())(_Shared).remote(build)
    try:
        yield partial(_call, actor)
    finally:
        ray.kill(actor)


@contextmanager
def visitor(node_id: str, gpus: float) -> Iterator[Callable[..., Any]]:
    """Calls a function on that node, with its arguments."""
    there = NodeAffinitySchedulingStrategy(node_id, soft=False)
    actor = ray.remote(num_cpus=0, num_gpus=gpus, scheduling_strategy=there)(_Shared).remote(lambda: operator)

    def call(*arguments: object) -> Any:
        try:
            ray.get(actor.call.remote("truth", True), timeout=_PLACING_SECONDS)
            return ray.get(actor.call.remote("call", *arguments))
        except ray.exceptions.GetTimeoutError:
            busy = "Its GPUs may be taken: see `ray status`" if gpus else "See Ray's logs there"
            raise Stopped(f"no worker started there within {_PLACING_SECONDS} s. {busy}.") from None
        except ray.exceptions.RayError as error:
            raise Stopped(
                f"a worker there cannot run this code ({str(error).strip().splitlines()[-1]}). "
                "Give every node the same image or environment, or use `ray job submit --working-dir .`"
            ) from error

    try:
        yield call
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
