"""Clips and references for the review page. Child processes decode them, so a bad file cannot end a review."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import Any

from mmsi.errors import Refusal, SampleError
from mmsi.records import Failure
from mmsi.settings import Settings
from operators.execution.batch import OperatorSpec
from operators.execution.isolation import Died, Hung, Isolated
from operators.runtime import Runtime


class Converter:
    """One operator's outputs, each made once while it is among the last `kept`."""

    def __init__(self, operator: str, kept: int, settings: Settings) -> None:
        self._child = Isolated(OperatorSpec("decode", operator, settings, Runtime(), settings.decode.deadline))
        self._worker = ThreadPoolExecutor(1)
        self._started = lru_cache(kept)(self._start)

    def __call__(self, item: Any) -> Any:
        try:
            made = self._started(item).result()
        except (Died, Hung, Refusal) as error:
            made = Failure("decode", str(error))
        if isinstance(made, Failure):
            self._started.cache_clear()  # The store may be back on the next try.
            raise SampleError(made.reason)
        return made[0]

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)
        self._child.close()

    def _start(self, item: Any) -> "Future[list[Any] | Failure]":
        return self._worker.submit(self._child, [item])
