"""The process that hosts one operator: it builds it once, then answers batches until its parent goes."""

import ctypes
import gc
import os
import signal
import sys
import threading
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

from mmsi.errors import Refusal
from operators.execution.batch import OperatorSpec
from operators.execution.in_process import InProcess, broke_cuda
from operators.execution.isolation import Call

_PR_SET_PDEATHSIG = 1


def serve(parent: Connection) -> None:
    one_at_a_time = threading.Lock()

    def through_parent(*call: object) -> Any:
        with one_at_a_time:
            parent.send(Call(call))
            return parent.recv()

    spec: OperatorSpec = parent.recv()
    operator = InProcess(replace(spec, runtime=replace(spec.runtime, service=through_parent)))
    try:
        # Model libraries make a million lasting objects as they load, which the collector would walk again and again.
        gc.disable()
        operator.start()
        gc.collect()
        gc.freeze()
        gc.enable()
        reply: object = operator.details
        while not broke_cuda(reply):
            parent.send(reply)
            reply = operator(parent.recv())
        parent.send(reply)
    except Refusal as refusal:
        parent.send(Refusal(str(refusal)))


def _die_with(parent: int) -> None:
    """A closed pipe ends this process too, but not while it spins in native code."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        sys.exit()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the driver decides what stops.
    _die_with(int(sys.argv[2]))
    try:
        serve(Connection(int(sys.argv[1])))
    except (EOFError, ConnectionError):
        sys.exit()
