"""Running an operator in a child process, where a hang or a native crash can be seen and survived."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from mmsi.errors import Refusal
from mmsi.records import Failure
from operators.execution.batch import OperatorSpec
from operators.runtime import Runtime

USER_HOME_VARIABLE = "MMSI_USER_HOME"
"""A local Ray cluster runs under a stand-in HOME. Models need the real one, for caches and credentials."""

_QUIET = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    # Pools share cores, so a thread with nothing to do should sleep, not spin.
    "OMP_WAIT_POLICY": "PASSIVE",
}
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}
"""glibc otherwise gives each layer's tensors back to the system, and page faults take a seventh of a model's time."""
_START_TRIES = 3
# Linux signals a child when the thread that started it ends, so all are started from one that lasts.
_STARTER = ThreadPoolExecutor(1)


@dataclass(frozen=True, slots=True)
class Call:
    """A child's use of `Runtime.service`. Its parent makes the call, since only a Ray worker can reach an actor."""

    arguments: tuple[object, ...]


class Died(Exception):
    """The child process ended while it worked."""


class Hung(Exception):
    """The child process passed its deadline, and was ended."""


class Isolated:
    """An operator behind a pipe. After a crash or a hang, the next call starts it afresh."""

    def __init__(self, spec: OperatorSpec) -> None:
        self.spec = spec
        self.details: Mapping[str, Any] = {}
        self.load_seconds = 0.0
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None

    def start(self) -> None:
        """Load the operator, unless it is running. Raises Refusal if it cannot be loaded."""
        if self._child and self._child[0].poll() is None:
            return
        began, for_child = time.monotonic(), replace(self.spec, runtime=replace(self.spec.runtime, service=None))
        for tries_left in reversed(range(_START_TRIES)):
            self.close()
            self._child = _STARTER.submit(_spawn, self.spec.runtime).result()
            try:
                self.details = self._exchange(for_child, None)
                break
            except Died as death:
                if not tries_left:
                    raise Refusal(f"the {self.spec.name} stage cannot load its models: {death}") from death
        self.load_seconds += time.monotonic() - began

    def __call__(self, batch: Sequence[Any]) -> list[Any] | Failure:
        self.start()
        return self._exchange(list(batch), self.spec.deadline)

    def close(self) -> None:
        if self._child:
            process, pipe = self._child
            self._child = None
            pipe.close()
            process.kill()
            process.wait()

    def _exchange(self, message: object, deadline: float | None) -> Any:
        assert self._child is not None
        process, pipe = self._child
        try:
            ends = deadline and time.monotonic() + deadline
            while True:
                pipe.send(message)
                if not pipe.poll(ends and max(0.0, ends - time.monotonic())):
                    raise Hung(f"no result within {deadline:g} s (the setting {self.spec.name}.deadline)")
                reply = pipe.recv()
                if not (isinstance(reply, Call) and self.spec.runtime.service):
                    break
                message = self.spec.runtime.service(*reply.arguments)
        except (EOFError, OSError) as error:
            ending = _describe_exit(process.wait())
            self.close()
            raise Died(ending) from error
        except BaseException:
            self.close()  # Or the reply to this batch would be taken for the next one's.
            raise
        if isinstance(reply, Refusal):
            self.close()
            raise reply
        return reply


def _spawn(runtime: Runtime) -> tuple["subprocess.Popen[bytes]", Connection]:
    ours, theirs = Pipe()
    paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {**_QUIET, **ALLOCATOR, **os.environ, "PYTHONPATH": os.pathsep.join(paths)}
    environment |= dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(runtime.threads))
    # NumPy's work here is small matrices, on which OpenBLAS's spinning threads only take cores from the models.
    environment["OPENBLAS_NUM_THREADS"] = "1"
    if runtime.gpus == 0:  # Ray shows all of a node's GPUs to a worker that reserved none.
        environment["CUDA_VISIBLE_DEVICES"] = ""
    if home := os.environ.get(USER_HOME_VARIABLE):
        environment["HOME"] = home
    command = [sys.executable, "-P", "-m", "operators.execution.child", str(theirs.fileno()), str(os.getpid())]
    with theirs:
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()], env=environment), ours


def _describe_exit(code: int) -> str:
    if code >= 0:
        return f"the process exited with code {code}"
    hint = ", which usually means that memory ran out" if -code == signal.SIGKILL else ""
    return f"the process crashed with {signal.Signals(-code).name}{hint}"
