"""One batch through one stage, in a process of its own, noting the memory that it took."""

import re
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mmsi.errors import Refusal
from mmsi.records import Failure
from mmsi.settings import Settings
from operators.doctor.machine import GIB
from operators.execution.batch import Batch, OperatorSpec
from operators.execution.in_process import InProcess
from operators.execution.isolation import Died, Hung, Isolated
from operators.execution.supervisor import Supervisor
from operators.runtime import Runtime

_LOADING_SECONDS = 3600  # It may download.


@dataclass(frozen=True, slots=True)
class Trial:
    batch: Batch
    memory_gib: float = 0
    gpu_gib: float = 0


def try_stage(spec: OperatorSpec, batch: Batch) -> Trial:
    outer = replace(spec, operator=f"{__name__}:{Measure.__name__}", deadline=spec.deadline + _LOADING_SECONDS)
    with closing(Isolated(outer)) as child:
        try:
            reply = child([(spec, batch)])
        except (Refusal, Died, Hung) as error:
            return Trial(Batch((), refusal=str(error)))
    return Trial(Batch((), refusal=reply.reason)) if isinstance(reply, Failure) else reply[0]


class Measure:
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self._on_gpu = bool(runtime.gpus)

    def __call__(self, work: Sequence[tuple[OperatorSpec, Batch]]) -> list[Trial]:
        [(spec, batch)], free = work, self._free_on_gpu()
        with closing(Supervisor(spec, host=InProcess)) as operator:
            return [Trial(operator(batch), _own_memory(), free - self._free_on_gpu())]

    def _free_on_gpu(self) -> float:
        """By the driver's count, which takes in other libraries than torch."""
        if not self._on_gpu:
            return 0
        import torch

        return float(torch.cuda.mem_get_info()[0] / GIB)


def _own_memory() -> float:
    """Without mapped files: a node's actors share those, and the system can drop them."""
    with suppress(OSError):
        if found := re.search(r"RssAnon:\s*(\d+) kB", Path("/proc/self/status").read_text()):
            return int(found[1]) * 1024 / GIB
    return 0
