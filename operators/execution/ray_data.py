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
from operators.execution.batch import Batch, joined
from operators.execution.pipeline import Pipeline, Step
from operators.execution.ray_actors import OperatorActor, Reporter, run_in_task
from operators.execution.ray_internals import checking
from operators.execution.ray_watch import Watch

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
        self.watch = Watch()

    @property
    def loaded(self) -> list[str]:
        return list(self._kept)

    def resources(self, step: Step) -> dict[str, Any]:
        wanted: dict[str, Any] = {"num_cpus": step.pool.cpus, "num_gpus": step.pool.gpus}
        if self._shared_gpus and 0 < step.pool.gpus < 1:
            wanted["scheduling_strategy"] = PlacementGroupSchedulingStrategy(self._shared_gpus)
        return wanted

    def kept(self, step: Step, *, start: bool) -> list[Any] | None:
        if start and step.pool.stage not in self._kept:
            actor = ray.remote(max_restarts=-1, max_task_retries=_TASK_RETRIES, **self.resources(step))(OperatorActor)
            self._kept[step.pool.stage] = [actor.remote(step.spec, self.watch.report) for _ in range(step.pool.actors)]
        return self._kept.get(step.pool.stage)

    def reserve_shared_gpus(self, plan: Plan) -> None:
        """Before any actor, or on a cluster that is still growing the reasoners could take every GPU that arrives."""
        if plan.shared_gpus and not self._shared_gpus:
            bundles = [{"GPU": 1.0} | ({"CPU": cpus} if cpus else {}) for cpus in plan.shared_gpus]
            # Spread, so that one lost node cannot take them all.
            self._shared_gpus = ray.util.placement_group(bundles, strategy="SPREAD")
            ready = self._shared_gpus.ready()
            while not ray.wait([ready], timeout=1)[0]:
                self.watch.check()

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
    blocks, total = [], 0
    for group in groups(batches, max(1, per_task)):
        blocks.append(_block(_compressed(group)))
        total += sum(batch.samples for batch in group)
    if not blocks:
        return
    dataset = ray.data.from_blocks(blocks)
    del blocks
    watch, limit = pools.watch, pipeline.settings.cluster.max_wait
    _configure(dataset.context, steps, limit)  # The dataset's own copy.
    names = [step.pool.stage for step in (decode, *steps) if step.spec]
    watching = watch.over(pipeline.plan, names, total, pools.loaded, limit)
    with watching, checking(dataset.context, watch.check), warnings.catch_warnings():
        pools.reserve_shared_gpus(pipeline.plan)
        # The retry limits and the placement group have no named parameter yet.
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
        # It counts the blocks that go in, and each of ours becomes many.
        warnings.filterwarnings("ignore", "The (minimum|maximum) number of concurrent")
        dataset = dataset.map_batches(
            _decode,
            fn_args=(decode, watch.report),
            compute=ray.data.TaskPoolStrategy(size=decode.pool.actors),
            num_cpus=decode.pool.cpus,
            batch_format="pyarrow",
            max_retries=2 * _TASK_RETRIES,
        )
        for step in steps:
            kept = pools.kept(step, start=step.pool.stage in keep)
            dataset = dataset.map_batches(
                type(step.pool.stage, (_PoolActor,), {}),  # The class's name is the pool's name in Ray's dashboard.
                fn_constructor_args=(step, watch.report, kept and ray.remote(num_cpus=0)(_Assigner).remote(kept)),
                compute=ray.data.ActorPoolStrategy(
                    size=step.pool.actors, max_tasks_in_flight_per_actor=1 if singly else 2
                ),
                # A row is already a batch, unless the step fills its own. A small job is not left to a few actors.
                batch_size=min(step.fill, math.ceil(total / step.pool.actors)),
                batch_format="pyarrow",
                max_task_retries=_TASK_RETRIES,
                **({"num_cpus": 0} if kept else pools.resources(step)),
            )
        # Whole blocks, one at a time: batching or prefetching here would hold finished work back.
        with closing(iter(dataset.iter_batches(batch_size=None, prefetch_batches=0, batch_format="pyarrow"))) as tables:
            for table in tables:
                for batch in map(pickle.loads, _rows(table)):
                    watch.count(batch.results)
                    yield batch


def _configure(context: Any, steps: Sequence[Step], max_wait: float) -> None:
    context.enable_progress_bars = context.print_on_execution_start = False
    context.target_max_block_size = 1  # Bytes: every batch leaves its task as soon as it is done.
    context.max_errored_blocks = _MOST_LOST_BATCHES
    context.max_consecutive_actor_init_deaths = _TASK_RETRIES
    # A last resort: operators have their deadlines, and the watch ends a wait for resources.
    deadlines = (6 * step.spec.deadline for step in steps if step.spec)
    context.execution_no_progress_timeout_s = max(3600, 2 * max_wait, *deadlines)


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
    def __init__(self, step: Step, report: Reporter, assigner: Any) -> None:
        assert step.spec
        self._step = step
        if assigner:
            kept = ray.get(assigner.assign.remote(ray.get_runtime_context().get_actor_id()))
            self._run: Callable[[Batch], Batch] = lambda batch: ray.get(kept.run.remote(batch))
        else:
            self._run = OperatorActor(step.spec, report).run

    def __call__(self, table: pa.Table) -> Iterator[pa.Table]:
        batches = list(map(pickle.loads, _rows(table)))
        for batch in [joined(batches)] if len(batches) > 1 else batches:
            yield from _blocks(self._run(batch), self._step)


def _decode(table: pa.Table, step: Step, report: Reporter) -> Iterator[pa.Table]:
    for row in _rows(table):
        for batch in pickle.loads(zlib.decompress(row)):
            yield from _blocks(run_in_task(step.spec, batch, report) if step.spec else batch, step)


def _blocks(batch: Batch, step: Step) -> Iterator[pa.Table]:
    for piece in step.cut(batch) if step.cut else [batch]:
        # Ray fills a batch by rows, so questions that travel together get a row each, of which the first holds all.
        padding = len(piece.work) - 1 if step.next_fills else 0
        yield _block(pickle.dumps(piece, pickle.HIGHEST_PROTOCOL), *[b""] * padding)


def _block(*rows: bytes) -> pa.Table:
    return pa.table([list(rows)], schema=_SCHEMA)


def _rows(table: pa.Table) -> list[bytes]:
    return list(filter(None, table["batch"].to_pylist())) if table.num_rows else []


def _compressed(batches: Sequence[Batch]) -> bytes:
    return zlib.compress(pickle.dumps(batches, pickle.HIGHEST_PROTOCOL), 1)
