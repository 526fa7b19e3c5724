"""Building an operator and calling it, with its errors turned into refusals and failures."""

import pkgutil
import time
import traceback
from bdb import BdbQuit
from collections.abc import Mapping, Sequence
from typing import Any

from mmsi import storage
from mmsi.errors import Refusal, SampleError
from mmsi.records import Failure
from operators import gpus
from operators.execution.batch import OperatorSpec


class InProcess:
    def __init__(self, spec: OperatorSpec) -> None:
        self.spec = spec
        self.details: Mapping[str, Any] = {}
        self.load_seconds = 0.0
        self._operator: Any = None

    def start(self) -> None:
        """Raises Refusal if the operator cannot be loaded."""
        spec, began = self.spec, time.monotonic()
        try:
            with gpus.given(spec.name, spec.runtime.gpus):
                self._operator = pkgutil.resolve_name(spec.operator)(spec.settings, spec.runtime)
            self.details = dict(getattr(self._operator, "details", {}))
        except (Refusal, BdbQuit):
            raise
        except Exception as error:
            traceback.print_exc()
            raise Refusal(f"the {spec.name} stage cannot start: {_describe(error)}") from error
        self.load_seconds += time.monotonic() - began

    def __call__(self, batch: Sequence[Any]) -> list[Any] | Failure:
        try:
            return list(self._operator(list(batch)))
        except (Refusal, BdbQuit):
            raise
        except Exception as error:
            if not isinstance(error, SampleError):
                traceback.print_exc()
            transient = error.transient if isinstance(error, SampleError) else storage.is_transient(error)
            return Failure(self.spec.name, _describe(error), transient)

    def close(self) -> None:
        self._operator = None


def broke_cuda(reply: object) -> bool:
    """After a failed kernel the CUDA context is unusable, and only a new process gets a clean one."""
    return isinstance(reply, Failure) and "CUDA error" in reply.reason


def _describe(error: Exception) -> str:
    return storage.redact(str(error) if isinstance(error, SampleError) else f"{type(error).__name__}: {error}")
