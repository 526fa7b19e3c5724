"""The time and memory that a command takes."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
_LOOK_EVERY_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class Cost:
    seconds: float
    megabytes: float  # The peak of the process and all below it, Ray's included, with shared pages counted once.


def watched(
    arguments: Sequence[object], *, exit_code: int = 0, source: Path = ROOT, variables: Mapping[str, str] | None = None
) -> Cost:
    """Run Python on the code in `source`. Its output is shown only if it ends otherwise than with `exit_code`."""
    command = [sys.executable, "-P", *map(str, arguments)]
    paths = os.pathsep.join(filter(None, [str(source), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"RAY_ADDRESS": "local", "PYTHONPATH": paths, **(variables or {})}
    began, peak, said = time.monotonic(), 0, ""
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as job:
        while job.returncode is None:
            try:
                said, _ = job.communicate(timeout=_LOOK_EVERY_SECONDS)
            except subprocess.TimeoutExpired:
                peak = max(peak, _memory_of(job.pid))
    if job.returncode != exit_code:
        raise SystemExit(f"{said}\n{' '.join(command)} exited with {job.returncode}")
    return Cost(time.monotonic() - began, peak / 2**20)


def _memory_of(pid: int) -> int:
    total = 0
    with suppress(psutil.Error):
        for process in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True)):
            with suppress(psutil.Error):
                memory = process.memory_full_info()
                total += getattr(memory, "pss", memory.rss)
    return total
