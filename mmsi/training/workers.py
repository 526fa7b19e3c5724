"""How many workers a cluster gets, and what each reserves."""

from collections.abc import Sequence
from dataclasses import dataclass

from mmsi.errors import Refusal
from mmsi.settings import Settings
from mmsi.stages.pools import Node

_MAX_READERS = 8
_MIN_CPU = 1 / 16


@dataclass(frozen=True, slots=True)
class Workers:
    count: int
    on_gpu: bool
    cpus: float  # Reserved per worker, unless it has a GPU.
    threads: int
    readers: int  # Decoder processes per worker.

    def __str__(self) -> str:
        where = "a GPU" if self.on_gpu else f"{self.threads} CPU thread{'s' * (self.threads > 1)}"
        return f"{self.count} workers with {where} each" if self.count > 1 else f"one worker with {where}"


def plan_workers(nodes: Sequence[Node], settings: Settings) -> Workers:
    gpus = int(sum(node.gpus for node in nodes)) if settings.cluster.gpus is None else settings.cluster.gpus
    on_gpu = gpus > 0 and settings.reasoning.gpus != 0
    count = settings.training.workers or (min(gpus, settings.training.batch_size or gpus) if on_gpu else 1)
    if on_gpu and count > gpus:
        raise Refusal(
            f"training.workers is {count}, but each worker takes a GPU and the cluster has {gpus}. Lower it, or on an "
            "autoscaling cluster give the full size in `cluster.gpus`."
        )
    largest = max((node.cpus for node in nodes), default=1)
    if on_gpu:
        cores = min((node.cpus / node.gpus for node in nodes if node.gpus), default=2)
    else:
        cores = min(largest, sum(node.cpus for node in nodes) / count)
    threads = settings.reasoning.threads or max(1, min(2, int(cores)) if on_gpu else int(cores))
    readers = max(1, min(_MAX_READERS, int(cores) - 1 if on_gpu else int(cores) // 4))
    # The largest reservation with which all workers fit. It is fractional if workers outnumber cores.
    reserved = max(1.0, min(threads, cores) // 1)
    while reserved > _MIN_CPU and sum(node.cpus // reserved for node in nodes) < count:
        reserved = reserved - 1 if reserved > 1 else reserved / 2
    return Workers(count, on_gpu, reserved, threads, readers)
