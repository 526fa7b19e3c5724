"""The process that hosts one operator: it builds it once, then answers batches until its parent goes."""

import ctypes
import os
import pkgutil
import signal
import sys
import traceback
from multiprocessing.connection import Connection

from mmsi import storage
from mmsi.errors import Refusal, SampleError
from mmsi.records import Failure
from operators.execution.batch import Stage

_PR_SET_PDEATHSIG = 1


def serve(parent: Connection) -> None:
    stage: Stage = parent.recv()
    try:
        operator = pkgutil.resolve_name(stage.operator)(stage.settings, stage.runtime)
    except Exception as error:
        traceback.print_exc()
        why = str(error) if isinstance(error, Refusal) else f"the {stage.name} stage cannot start: {_describe(error)}"
        parent.send(Refusal(why))
        return
    parent.send(dict(operator.details))
    while True:
        batch = parent.recv()
        try:
            reply = operator(batch)
        except Refusal as error:
            reply = Refusal(str(error))
        except Exception as error:
            traceback.print_exc()
            reply = Failure(stage.name, _describe(error), transient=storage.is_transient(error))
        parent.send(reply)
        # A failed kernel poisons the CUDA context for good, and only a new process gets a clean one.
        if isinstance(reply, Failure) and "CUDA error" in reply.reason:
            return


def _describe(error: Exception) -> str:
    return storage.redact(str(error) if isinstance(error, SampleError) else f"{type(error).__name__}: {error}")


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
