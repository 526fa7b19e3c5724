"""Wires a pipeline into Ray Data: decode tasks, then one actor pool a stage."""

import logging
import math
import pickle
import warnings
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import pyarrow as pa
import ray
import ray.data
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from mmsi.grouping import groups
from mmsi.stages.pools import Plan
from operators.execution.batch import Batch
from operators.execution.pipeline import Cut, Pipeline, Step
from operators.execution.ray_actors import OperatorActor, run_in_task

# A row is one batch, pickled by this job for this job. One binary column keeps Ray from inferring any type.
_SCHEMA = pa.schema([pa.field("batch", pa.large_binary(), nullable=False)])
_MOST_BATCHES_A_TASK = 32
_TASK_RETRIES = 3  # Ray's default retries forever a row that always kills its actor.
_MOST_LOST_BATCHES = 100  # Past this the fault is the cluster's, and the job ends, resumably.


class Pools:
    """What outlasts a dataset: Ray Data ends its own actors with it, so models that stay loaded need others."""

    def __init__(self) -> None:
        self._kept: dict[str, list[Any]] = {}
        self._shared_gpus: Any = None

    def resources(self, step: Step) -> dict[str, Any]:
        wanted: dict[str, Any] = {"num_cpus": step.pool.cpus, "num_gpus": step.pool.gpus}
        if self._shared_gpus and 0 < step.pool.gpus < 1:
            wanted["scheduling_strategy"] = PlacementGroupSchedulingStrategy(self._shared_gpus)
        return wanted

    def kept(self, step: Step, *, start: bool) -> list[Any] | None:
        if start and step.pool.stage not in self._kept:
            actor = ray.remote(max_restarts=-1, max_task_retries=_TASK_RETRIES, **self.resources(step))(OperatorActor)
            self._kept[step.pool.stage] = [actor.remote(step.spec) for _ in range(step.pool.actors)]
        return self._kept.get(step.pool.stage)

    def reserve_shared_gpus(self, plan: Plan, timeout: float) -> None:
        """Before any actor, or on a cluster that is still growing the reasoners could take every GPU that arrives."""
        if plan.shared_gpus and not self._shared_gpus:
            bundles = [{"GPU": 1.0} | ({"CPU": cpus} if cpus else {}) for cpus in plan.shared_gpus]
            # Spread, so that one lost node cannot take them all.
            self._shared_gpus = ray.util.placement_group(bundles, strategy="SPREAD")
            ray.get(self._shared_gpus.ready(), timeout=timeout)

    def end_all_but(self, stages: Collection[str]) -> None:
        for stage in self._kept.keys() - set(stages):
            for actor in self._kept.pop(stage):
                ray.kill(actor)
        if self._shared_gpus and not self._kept:
            ray.util.remove_placement_group(self._shared_gpus)
            self._shared_gpus = None


def stream(
    pipeline: Pipeline, batches: Iterable[Batch], pools: Pools, keep: Collection[str], samples: int, singly: bool
) -> Iterator[Batch]:
    decode, *steps = pipeline.steps(singly=singly)
    per_task = 1 if singly else min(_MOST_BATCHES_A_TASK, math.ceil(samples / (64 * decode.pool.actors)))
    blocks = [_block(_compressed(group)) for group in groups(batches, max(1, per_task))]
    if not blocks:
        return
    dataset = ray.data.from_blocks(blocks)
    del blocks
    _configure(dataset.context, steps)  # The dataset's own copy.
    pools.reserve_shared_gpus(pipeline.plan, dataset.context.execution_no_progress_timeout_s)
    with warnings.catch_warnings():
        # The retry limits and the placement group have no named parameter yet.
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
        # It counts the blocks that go in, and each of ours becomes many.
        warnings.filterwarnings("ignore", "The (minimum|maximum) number of concurrent")
        dataset = dataset.map_batches(
            _decode,
            fn_args=(decode,),
            compute=ray.data.TaskPoolStrategy(size=decode.pool.actors),
            num_cpus=decode.pool.cpus,
            batch_format="pyarrow",
            max_retries=2 * _TASK_RETRIES,
        )
        for step in steps:
            kept = pools.kept(step, start=step.pool.stage in keep)
            dataset = dataset.map_batches(
                type(step.pool.stage, (_PoolActor,), {}),  # The class's name is the pool's name in Ray's dashboard.
                fn_constructor_args=(step, kept and ray.remote(num_cpus=0)(_Assigner).remote(kept)),
                compute=ray.data.ActorPoolStrategy(
                    size=step.pool.actors, max_tasks_in_flight_per_actor=1 if singly else 2
                ),
                batch_size=1,  # A row is already a batch.
                batch_format="pyarrow",
                max_task_retries=_TASK_RETRIES,
                **({"num_cpus": 0} if kept else pools.resources(step)),
            )
        # Whole blocks, one at a time: batching or prefetching here would hold finished work back.
        with closing(iter(dataset.iter_batches(batch_size=None, prefetch_batches=0, batch_format="pyarrow"))) as tables:
            for table in tables:
                yield from map(pickle.loads, _rows(table))


def _configure(context: Any, steps: Sequence[Step]) -> None:
    context.enable_progress_bars = context.print_on_execution_start = False
    context.target_max_block_size = 1  # Bytes: every batch leaves its task as soon as it is done.
    context.max_errored_blocks = _MOST_LOST_BATCHES
    context.max_consecutive_actor_init_deaths = _TASK_RETRIES
    # Operators have deadlines of their own; this one ends a wait for nodes that never come.
    context.execution_no_progress_timeout_s = max([3600, *(6 * step.spec.deadline for step in steps if step.spec)])


@contextmanager
def logged_errors(note: Callable[[str], None]) -> Iterator[None]:
    """Keep Ray Data's log off the console, and pass on the last line of each error in it."""

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.exc_info and (lines := str(record.exc_info[1]).strip().splitlines()):
                note(lines[-1][:500])

    logger = logging.getLogger("ray.data")
    before = logger.handlers
    # Only Ray's own files: a handler that keeps an error's traceback keeps its actor alive, and so its CPU taken.
    logger.handlers = [*(each for each in before if each.name in ("file", "error_file")), Handler(logging.ERROR)]
    try:
        yield
    finally:
        logger.handlers = before


class _Assigner:
    """Pairs each of a dataset's actors with one that stays loaded. After a restart it gets the same one."""

    def __init__(self, kept: list[Any]) -> None:
        self._kept = kept
        self._numbers: dict[str, int] = {}

    def assign(self, actor_id: str) -> Any:
        return self._kept[self._numbers.setdefault(actor_id, len(self._numbers)) % len(self._kept)]


class _PoolActor:
    def __init__(self, step: Step, assigner: Any) -> None:
        assert step.spec
        self._cut = step.cut
        if assigner:
            kept = ray.get(assigner.assign.remote(ray.get_runtime_context().get_actor_id()))
            self._run: Callable[[Batch], Batch] = lambda batch: ray.get(kept.run.remote(batch))
        else:
            self._run = OperatorActor(step.spec).run

    def __call__(self, table: pa.Table) -> Iterator[pa.Table]:
        for row in _rows(table):
            yield from _blocks(self._run(pickle.loads(row)), self._cut)


def _decode(table: pa.Table, step: Step) -> Iterator[pa.Table]:
    for row in _rows(table):
        for batch in pickle.loads(zlib.decompress(row)):
            yield from _blocks(run_in_task(step.spec, batch) if step.spec else batch, step.cut)


def _blocks(batch: Batch, cut: Cut | None) -> Iterator[pa.Table]:
    for piece in cut(batch) if cut else [batch]:
        yield _block(pickle.dumps(piece, pickle.HIGHEST_PROTOCOL))


def _block(row: bytes) -> pa.Table:
    return pa.table([[row]], schema=_SCHEMA)


def _rows(table: pa.Table) -> list[bytes]:
    return table["batch"].to_pylist() if table.num_rows else []


def _compressed(batches: Sequence[Batch]) -> bytes:
    return zlib.compress(pickle.dumps(batches, pickle.HIGHEST_PROTOCOL), 1)
