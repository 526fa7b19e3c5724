"""What a node has: its software, its memory and its GPU."""

import hashlib
import os
import platform
import re
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from mmsi.errors import Refusal
from mmsi.settings import Settings
from operators import gpus
from operators.execution.batch import OperatorSpec
from operators.execution.executor import may_have_gpu
from operators.execution.isolation import Isolated
from operators.runtime import Runtime

GIB = 2**30
SOURCE = "omni-mmsi source"
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@dataclass(frozen=True, slots=True)
class Gpu:
    problem: str | None = None  # Why it cannot be used, with the remedy.
    description: str = ""
    memory_gib: float = 0


def versions() -> dict[str, str]:
    """Of Python, of every package, and of our source, which can change under one version number."""
    root, digest = Path(__file__).parents[2], hashlib.sha256()
    for file in sorted(file for package in ("jobs", "mmsi", "operators") for file in (root / package).rglob("*.py")):
        digest.update(file.read_bytes())
    # Reversed, since the first on the path is the one that is imported. A CPU node may have a `+cpu` build.
    installed = (each for each in reversed(list(metadata.distributions())) if each.name)
    found = {re.sub(r"[-_.]+", "-", each.name).lower(): each.version.partition("+")[0] for each in installed}
    return found | {"python": ".".join(platform.python_version_tuple()[:2]), SOURCE: digest.hexdigest()[:12]}


def memory_gib() -> float:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    return min(limits) / GIB


def gpu(expected: bool) -> Gpu | None:
    """None where none is expected or seen. A bad driver can crash whoever asks it, so a child does."""
    if not (expected or may_have_gpu()):
        return None
    with closing(
        Isolated(OperatorSpec("doctor", f"{__name__}:{LookAtGpu.__name__}", Settings(), Runtime(), 0))
    ) as child:
        try:
            child.start()
        except Refusal as refusal:
            return Gpu(f"asking the driver failed ({refusal}). Check `nvidia-smi`, and torch's installation.")
        return child.details["gpu"]


class LookAtGpu:
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        import torch

        found = Gpu(gpus.unusable())
        if not found.problem:
            card = torch.cuda.get_device_properties(0)
            software = f"a driver for CUDA {gpus.driver_cuda()}, torch {torch.__version__}"
            found = Gpu(None, f"{card.name}, {card.total_memory / GIB:.0f} GiB, {software}", card.total_memory / GIB)
        self.details: Mapping[str, Gpu] = {"gpu": found}
