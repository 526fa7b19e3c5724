"""Wires operators into Ray Data: decode tasks, then one actor pool a stage."""

import logging
import math
import pickle
import warnings
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
import ray
import ray.data
from ray.data.exceptions import ExecutionTimeoutError
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from mmsi.grouping import groups
from mmsi.settings import Settings
from mmsi.stages.cutting import in_batches, questions_of
from mmsi.stages.pools import Plan, Pool
from operators.execution.batch import OPERATORS, Batch, Stage
from operators.execution.supervisor import Supervisor
from operators.runtime import Runtime

# A row is one batch, pickled by this job for this job. One binary column keeps Ray from inferring any type.
_SCHEMA = pa.schema([pa.field("batch", pa.large_binary(), nullable=False)])
_MOST_BATCHES_A_TASK = 32
_TASK_RETRIES = 3  # Ray's default retries forever a row that always kills its actor.
_MOST_LOST_BATCHES = 100  # Past this the fault is the cluster's, and the job ends, resumably.

_Cut = Callable[[Batch], list[Batch]]
_task_operators: dict[str, Supervisor] = {}


class Pipeline:
    ERRORS = (ray.exceptions.RayError, ExecutionTimeoutError)

    def __init__(
        self,
        settings: Settings,
        plan: Plan,
        revisions: Mapping[str, str],
        *,
        decoder: str | None = None,
        finish: _Cut | None = None,
    ) -> None:
        """`decoder` names another operator for that stage. `finish` ends the work of a plan that has no reasoner."""
        self.settings = settings
        self.plan = plan
        self._revisions = revisions
        self._operators = OPERATORS | ({"decode": decoder} if decoder else {})
        self._finish = finish
        self._errors = _LastError()

    @property
    def last_error(self) -> str:
        """Ray's own words for the last batch that it gave up on."""
        return self._errors.text

    def stream(
        self,
        batches: Iterable[Batch],
        *,
        samples: int,
        decode: bool = True,
        careful: bool = False,
        enrolling: bool = False,
    ) -> Generator[Batch, None, None]:
        """Finished batches, in any order. One lost with its actor too often does not come back.

        With `careful`, an actor holds one batch at a time, so that its death loses no other.
        With `enrolling`, batches come back after perception, with their observations.
        """
        self._configure()
        per_task = 1 if careful else min(_MOST_BATCHES_A_TASK, math.ceil(samples / (64 * self.plan.decode.actors)))
        blocks = [_block(_squeeze(group)) for group in groups(batches, max(1, per_task))]
        if not blocks:
            return
        # Enrolment needs no words.
        pools = [pool for pool in self.plan.pools if not (enrolling and pool.stage in ("asr", "reasoning"))]
        # The last stage before reasoning also cuts: a stage of its own would move all the media once more.
        last = [pool for pool in (self.plan.decode, *pools) if pool.stage != "reasoning"][-1]
        cutters = {last.stage: _drop_media if enrolling else self._cutter(careful)}
        dataset = ray.data.from_blocks(blocks).map_batches(
            _decode,
            fn_args=(self.stage(self.plan.decode) if decode else None, cutters.get("decode")),
            compute=ray.data.TaskPoolStrategy(size=self.plan.decode.actors),
            num_cpus=self.plan.decode.cpus,
            batch_format="pyarrow",
            max_retries=2 * _TASK_RETRIES,
        )
        del blocks
        with ExitStack() as cleanup:
            sharing = self._reserve_shared_gpus(cleanup)
            for pool in pools:
                dataset = dataset.map_batches(
                    type(pool.stage, (_Actor,), {}),  # The class's name is the pool's name in Ray's dashboard.
                    fn_constructor_args=(self.stage(pool), cutters.get(pool.stage)),
                    compute=ray.data.ActorPoolStrategy(
                        size=pool.actors, max_tasks_in_flight_per_actor=1 if careful else 2
                    ),
                    num_cpus=pool.cpus,
                    num_gpus=pool.gpus,
                    batch_size=1,  # One batch, which is itself a batch.
                    batch_format="pyarrow",
                    max_task_retries=_TASK_RETRIES,
                    **(sharing if 0 < pool.gpus < 1 else {}),
                )
            # Whole blocks, one at a time: batching or prefetching here would hold finished work back.
            tables = iter(dataset.iter_batches(batch_size=None, prefetch_batches=0, batch_format="pyarrow"))
            for table in cleanup.enter_context(closing(tables)):
                yield from map(pickle.loads, _rows(table))

    def stage(self, pool: Pool) -> Stage:
        runtime = Runtime(pool.batch_size, pool.threads, self._revisions)
        section = getattr(self.settings, pool.stage)
        return Stage(pool.stage, self._operators[pool.stage], self.settings, runtime, section.deadline)

    def enrol(self, batch: Batch) -> "ray.ObjectRef[Batch]":
        """Start cutting one scene's reference files. It reserves no CPU, since the pools may hold them all."""
        stage = Stage("enrolment", OPERATORS["enrolment"], self.settings, Runtime(), self.settings.people.deadline)
        return ray.remote(num_cpus=0)(_in_task).remote(stage, batch)

    @staticmethod
    def wait(started: "ray.ObjectRef[Batch]") -> Batch:
        return ray.get(started)

    def _cutter(self, careful: bool) -> _Cut | None:
        for pool in self.plan.pools:
            if pool.stage == "reasoning":
                return partial(_cut, settings=self.settings, size=1 if careful else _questions_a_batch(pool))
        return self._finish

    def _configure(self) -> None:
        # The retry limits and the placement group have no named parameter yet.
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
        # It counts the blocks that go in, and each of ours becomes many.
        warnings.filterwarnings("ignore", "The (minimum|maximum) number of concurrent")
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        context.target_max_block_size = 1  # Bytes: every batch leaves its task as soon as it is done.
        context.max_errored_blocks = _MOST_LOST_BATCHES
        context.max_consecutive_actor_init_deaths = _TASK_RETRIES
        # Operators have deadlines of their own; this one ends a wait for nodes that never come.
        deadlines = [getattr(self.settings, pool.stage).deadline for pool in self.plan.pools]
        context.execution_no_progress_timeout_s = max([3600, *(6 * deadline for deadline in deadlines)])
        logger = logging.getLogger("ray.data")
        logger.handlers = [handler for handler in logger.handlers if handler.name in ("file", "error_file")]
        logger.addHandler(self._errors)

    def _reserve_shared_gpus(self, cleanup: ExitStack) -> dict[str, Any]:
        if not self.plan.shared_gpus:
            return {}
        bundles = [{"GPU": 1.0} | ({"CPU": cpus} if cpus else {}) for cpus in self.plan.shared_gpus]
        group = ray.util.placement_group(bundles, strategy="SPREAD")  # So that one lost node cannot take them all.
        cleanup.callback(ray.util.remove_placement_group, group)
        # First, or on a cluster that is still growing the reasoners could take every GPU that arrives.
        ray.get(group.ready(), timeout=ray.data.DataContext.get_current().execution_no_progress_timeout_s)
        return {"scheduling_strategy": PlacementGroupSchedulingStrategy(group)}


class _Actor:
    def __init__(self, stage: Stage, cut: _Cut | None) -> None:
        self._supervisor = Supervisor(stage, _node_name())
        self._cut = cut

    def __call__(self, table: pa.Table) -> Iterator[pa.Table]:
        for row in _rows(table):
            yield from _blocks(self._supervisor(pickle.loads(row)), self._cut)


def _decode(table: pa.Table, stage: Stage | None, cut: _Cut | None) -> Iterator[pa.Table]:
    for row in _rows(table):
        for batch in pickle.loads(zlib.decompress(row)):
            yield from _blocks(_in_task(stage, batch) if stage else batch, cut)


def _in_task(stage: Stage, batch: Batch) -> Batch:
    """Tasks keep no state, but their worker lasts, and with it the child process."""
    running = _task_operators.get(stage.name)
    if running is None or running.stage != stage:
        if running:
            running.close()
        running = _task_operators[stage.name] = Supervisor(stage, _node_name())
    return running(batch)


def _cut(batch: Batch, settings: Settings, size: int) -> list[Batch]:
    questions = [question for chunk in batch.work for question in questions_of(chunk, settings)]
    first, *rest = list(in_batches(questions, size)) or [()]
    return [replace(batch, work=first), *map(Batch, rest)]


def _drop_media(batch: Batch) -> list[Batch]:
    return [replace(batch, work=tuple(replace(each, sound=None, frames={}, transcriptions=()) for each in batch.work))]


def _questions_a_batch(reasoning: Pool) -> int:
    # With two batches in hand, a GPU's operator can group by length and prepare one while it runs the other.
    return reasoning.batch_size * (2 if reasoning.gpus else 1)


def _blocks(batch: Batch, cut: _Cut | None) -> Iterator[pa.Table]:
    for piece in cut(batch) if cut else [batch]:
        yield _block(pickle.dumps(piece, pickle.HIGHEST_PROTOCOL))


def _block(row: bytes) -> pa.Table:
    return pa.table([[row]], schema=_SCHEMA)


def _rows(table: pa.Table) -> list[bytes]:
    return table["batch"].to_pylist() if table.num_rows else []


def _squeeze(batches: Sequence[Batch]) -> bytes:
    return zlib.compress(pickle.dumps(batches, pickle.HIGHEST_PROTOCOL), 1)


def _node_name() -> str:
    return str(ray.get_runtime_context().get_node_id())[:8]


class _LastError(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.text = ""

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and (lines := str(record.exc_info[1]).strip().splitlines()):
            self.text = lines[-1][:500]
