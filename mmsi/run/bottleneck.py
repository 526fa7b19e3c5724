"""Which stage held a run back, and pool sizes that would share the same hardware better."""

import math
from collections.abc import Mapping
from typing import Any

Stages = Mapping[str, Mapping[str, Any]]
"""As in `run.json`."""

_WORTH_CHANGING = 0.9  # Stage times vary by about a tenth from run to run.


def bottleneck_of(stages: Stages, decoders: int | None) -> dict[str, Any] | None:
    """None if no stage was timed. `decoders` is how many decode tasks could run at once, if that is known."""
    timed = {name: stage for name, stage in stages.items() if stage.get("seconds")}
    pools = {name: stage for name, stage in timed.items() if "actors" in stage}
    if not pools:
        return None
    actors = {name: pool["actors"] for name, pool in pools.items()}

    def seconds_each(sizes: Mapping[str, int]) -> dict[str, float]:
        sizes = {"decode": decoders, **sizes} if decoders else sizes
        return {name: stage["seconds"] / sizes[name] for name, stage in timed.items() if name in sizes}

    on_gpus = {name: _gpu_cost(pool["gpus"]) for name, pool in pools.items() if pool["gpus"]}
    on_cpus = {name: pool["threads"] for name, pool in pools.items() if not pool["gpus"]}
    balanced = _shared_out(pools, on_gpus) | _shared_out(pools, on_cpus)
    now, then = seconds_each(actors), seconds_each(balanced)
    slowest = max(now, key=now.__getitem__)
    better = max(then.values()) < _WORTH_CHANGING * now[slowest]
    return {
        "stage": slowest,
        "seconds_an_actor": round(now[slowest], 1),
        "suggested_actors": {name: balanced[name] for name in pools} if better else actors,
        "seconds_if_suggested": round(max((then if better else now).values()), 1),
    }


def advice(bottleneck: Mapping[str, Any]) -> str:
    stage, now, then = (bottleneck[key] for key in ("stage", "seconds_an_actor", "seconds_if_suggested"))
    lead = f"The bottleneck is {stage}, with {now:,.0f} s of work for each of its workers."
    if then < now:
        sizes = " ".join(f"--set {name}.actors={count}" for name, count in bottleneck["suggested_actors"].items())
        return f"{lead} On the same hardware, {sizes} should bring the longest down to about {then:,.0f} s."
    more = "more CPUs" if stage == "decode" else f"more hardware and a higher {stage}.actors"
    return f"{lead} No other pool sizes would do clearly better here; it takes {more}."


def _gpu_cost(share: float) -> float:
    """Three actors of 0.3 take a whole GPU."""
    return share if share >= 1 else 1 / math.floor(1 / share + 1e-6)


def _shared_out(pools: Stages, costs: Mapping[str, float]) -> dict[str, int]:
    """One actor a pool, and then each further one to the pool that is slowest, for as long as it fits."""
    sizes = dict.fromkeys(costs, 1)
    left = sum((pools[name]["actors"] - 1) * cost for name, cost in costs.items())
    while sizes:
        slowest = max(sizes, key=lambda name: pools[name]["seconds"] / sizes[name])
        if costs[slowest] > left + 1e-6:
            break
        sizes[slowest] += 1
        left -= costs[slowest]
    return sizes
