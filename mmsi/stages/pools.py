"""Sizing the actor pools for a cluster, and refusing a plan that could never be scheduled."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from mmsi.errors import Refusal
from mmsi.settings import Settings
from mmsi.settings.base import StageSettings
from mmsi.stages import registry
from mmsi.stages.declarations import Resources

_PERCEPTION_SHARE = 1 / 5  # Of a clip's time in the paper: the first guess, until the stages have been timed.
_WORTH_CHANGING = 0.9  # Stage times vary by about a tenth.
_CPUS_A_SET = 8  # Without GPUs, one actor of each pool for so many CPUs...
_GIB_A_SET = 8  # ...and so much memory.
_DECODE_SHARE = 1 / 8  # Of the CPUs, kept from the pools.
_SLACK = 1e-6


@dataclass(frozen=True, slots=True)
class Node:
    cpus: float
    gpus: float = 0
    memory_gib: float = math.inf


@dataclass(frozen=True, slots=True)
class Pool:
    stage: str
    actors: int
    cpus: float
    gpus: float
    batch_size: int
    threads: int

    @property
    def each(self) -> str:
        return f"{self.cpus:g} CPU" + (f" + {self.gpus:g} GPU" if self.gpus else "")

    def __str__(self) -> str:
        return f"{self.stage} {self.actors} x {self.each}"


@dataclass(frozen=True, slots=True)
class Plan:
    decode: Pool  # Tasks, not actors: `actors` is how many run at once.
    pools: tuple[Pool, ...]
    shared_gpus: tuple[float, ...]  # The CPUs to reserve beside each GPU that small actors share.
    tasks: tuple[str, ...] = ()

    def pace(self, seconds: Mapping[str, float]) -> float:
        """Seconds from one finished sample to the next, given each stage's seconds of work a sample."""
        return max(seconds.get(pool.stage, 0) / pool.actors for pool in (self.decode, *self.pools))

    def only(self, stages: Collection[str]) -> "Plan":
        return replace(self, pools=tuple(pool for pool in self.pools if pool.stage in stages))

    def __str__(self) -> str:
        return ", ".join(map(str, self.pools))


def plan_pools(
    nodes: Sequence[Node],
    stages: Sequence[str],
    settings: Settings,
    samples: int,
    tasks: Sequence[str] = (),
    seconds: Mapping[str, float] | None = None,
) -> Plan:
    """`samples` caps the default sizes: an actor that would get no work should load no model.

    `seconds` is each stage's measured work a sample.
    """
    cpus = settings.cluster.cpus or sum(node.cpus for node in nodes)
    gpus = int(sum(node.gpus for node in nodes)) if settings.cluster.gpus is None else settings.cluster.gpus
    growing = settings.cluster.cpus is not None or settings.cluster.gpus is not None
    chosen: dict[str, StageSettings] = {stage: getattr(settings, stage) for stage in stages}
    defaults = {stage: registry.get(stage).resources_for(settings, tasks) for stage in stages}
    on_gpus = {stage: own for stage, own in defaults.items() if own.gpu_batch_size and chosen[stage].gpus != 0}
    shares = _gpu_shares(on_gpus, gpus, round(gpus * _PERCEPTION_SHARE))
    if seconds:
        splits = (_gpu_shares(on_gpus, gpus, shared) for shared in range(1, gpus))
        shares = min([shares, *splits], key=lambda split: _slowest(split, chosen, gpus, seconds))
    sets = max(1, int(min(cpus / _CPUS_A_SET, sum(node.memory_gib for node in nodes) / _GIB_A_SET)))
    largest_node = max((node.cpus for node in nodes), default=0) or cpus

    pools = []
    for stage, own in chosen.items():
        actors, share = _as_set(own, *shares.get(stage, (sets if defaults[stage].has_model else 1, 0.0)))
        batch = own.batch_size or (defaults[stage].gpu_batch_size if share else None) or defaults[stage].batch_size
        # Pools are seldom all busy at once, so each may use half of its set's cores, and two at least.
        threads = 2 if share else max(2, int(cpus / sets / 2))
        threads = own.threads or max(1, min(threads, int(largest_node)))
        pools.append(Pool(stage, own.actors or min(actors, max(1, samples)), 0, share, batch, threads))

    pools = _with_cpus(pools, chosen, cpus, nodes)
    spare = cpus - sum(pool.actors * pool.cpus for pool in pools)
    if spare < min(1, cpus) - _SLACK or cpus <= 0:
        raise _no_fit(pools, cpus, gpus, f"that leaves {spare:g} CPUs, and decoding needs 1")
    if sum(pool.actors * pool.gpus for pool in pools) > gpus + _SLACK:
        raise _no_fit(pools, cpus, gpus, "that is more GPUs than there are")
    if unplaced := _unplaced(pools, [Node(cpus, gpus)] if growing else nodes):
        raise _no_fit(pools, cpus, gpus, f"no single node or GPU has room for every {unplaced} actor")
    # However Ray spreads the actors, some node keeps at least the mean of what is spare.
    task_cpus = _in_quarters(spare / max(1, sum(node.cpus > 0 for node in nodes)))
    decode = Pool("decode", max(1, int(spare)), task_cpus, 0, 1, 1)
    return Plan(decode, tuple(pools), _shared_gpus(pools), tuple(tasks))


def rebalanced(
    plan: Plan, nodes: Sequence[Node], settings: Settings, samples: int, seconds: Mapping[str, float], restart: float
) -> Plan | None:
    """A plan that finishes `samples` clearly sooner than this one, though changing to it takes `restart` seconds."""
    try:
        other = plan_pools(nodes, [pool.stage for pool in plan.pools], settings, samples, plan.tasks, seconds)
    except Refusal:
        return None
    return other if restart + samples * other.pace(seconds) < _WORTH_CHANGING * samples * plan.pace(seconds) else None


def _as_set(own: StageSettings, actors: int, share: float) -> tuple[int, float]:
    """The user's sizes win. Another share an actor keeps the pool's GPUs as they are."""
    if own.gpus:
        actors, share = max(1, int(actors * share / own.gpus + _SLACK)), own.gpus
    return own.actors or actors, share


def _slowest(
    split: Mapping[str, tuple[int, float]], chosen: Mapping[str, StageSettings], gpus: int, seconds: Mapping[str, float]
) -> float:
    """Actors on one GPU slow each other, and their measured seconds hold that already."""
    sizes = {stage: _as_set(chosen[stage], *size) for stage, size in split.items()}
    if sum(actors * share for actors, share in sizes.values()) > gpus + _SLACK:
        return math.inf
    return max((seconds.get(stage, 0) / actors for stage, (actors, _) in sizes.items()), default=0)


def _gpu_shares(stages: Mapping[str, Resources], gpus: int, shared: int) -> dict[str, tuple[int, float]]:
    """Actors and GPUs an actor. The small ones get about `shared` GPUs, in equal fractions that pack in any order."""
    if not gpus or not stages:
        return {}
    large = [stage for stage in stages if stages[stage].whole_gpu]
    large = large if gpus > len(large) else []
    small = [stage for stage in stages if stage not in large]
    shared = gpus if not large else max(1, min(gpus - len(large), shared)) if small else 0
    shares = {stage: (shared, math.floor(100 / len(small)) / 100) for stage in small}
    return shares | {stage: ((gpus - shared) // len(large), 1.0) for stage in large}


def _with_cpus(
    pools: Sequence[Pool], chosen: dict[str, StageSettings], cpus: float, nodes: Sequence[Node]
) -> list[Pool]:
    claimed = sum(pool.actors * (chosen[pool.stage].cpus or 0) for pool in pools)
    unsized = sum(pool.actors for pool in pools if chosen[pool.stage].cpus is None)
    each = (cpus - max(1, cpus * _DECODE_SHARE) - claimed) / max(1, unsized)
    # An actor on a GPU can only use the CPUs of that GPU's node.
    beside_a_gpu = min((node.cpus / node.gpus for node in nodes if node.gpus), default=math.inf)

    def reserved(pool: Pool) -> float:
        own = chosen[pool.stage].cpus
        return _in_quarters(min(each, pool.gpus * beside_a_gpu) if pool.gpus else each) if own is None else own

    return [replace(pool, cpus=reserved(pool)) for pool in pools]


def _in_quarters(cpus: float) -> float:
    return min(1.0, max(0.0, math.floor(cpus * 4 + _SLACK) / 4))


def _unplaced(pools: Sequence[Pool], nodes: Sequence[Node]) -> str | None:
    """The first pool that does not fit when the largest actors are placed first."""
    free_cpus = [node.cpus for node in nodes]
    free_gpus = [[1.0] * int(node.gpus) for node in nodes]
    for pool in sorted(pools, key=lambda pool: (pool.gpus, pool.cpus), reverse=True):
        share, count = min(pool.gpus, 1), math.ceil(pool.gpus)
        for _ in range(pool.actors):
            for index, devices in enumerate(free_gpus):
                usable = [device for device, left in enumerate(devices) if left >= share - _SLACK][:count]
                if len(usable) == count and free_cpus[index] >= pool.cpus - _SLACK:
                    free_cpus[index] -= pool.cpus
                    for device in usable:
                        devices[device] -= share
                    break
            else:
                return pool.stage
    return None


def _shared_gpus(pools: Sequence[Pool]) -> tuple[float, ...]:
    """Left to itself Ray spreads small actors over GPUs, and one that needs a whole GPU then waits forever."""
    if not any(pool.gpus >= 1 for pool in pools):
        return ()
    bins: list[list[float]] = []
    for pool in sorted((pool for pool in pools if 0 < pool.gpus < 1), key=lambda pool: -pool.gpus):
        for _ in range(pool.actors):
            room = next((each for each in bins if each[0] + pool.gpus <= 1 + _SLACK), None)
            if room is None:
                bins.append(room := [0.0, 0.0])
            room[0] += pool.gpus
            room[1] += pool.cpus
    return tuple(cpus for _, cpus in bins)


def _no_fit(pools: Sequence[Pool], cpus: float, gpus: int, why: str) -> Refusal:
    wanted_cpus, wanted_gpus = (sum(p.actors * getattr(p, kind) for p in pools) for kind in ("cpus", "gpus"))
    return Refusal(
        f"the pools do not fit: {', '.join(map(str, pools))} need {wanted_cpus:g} CPUs and {wanted_gpus:g} GPUs, "
        f"and the cluster has {cpus:g} CPUs and {gpus} GPUs; {why}. Lower a stage's `actors`, `cpus` or `gpus` "
        "with --set, or on an autoscaling cluster give its full size in `cluster.cpus` and `cluster.gpus`."
    )
