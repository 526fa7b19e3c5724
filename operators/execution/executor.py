"""What a command asks of the place where its operators run."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Self

from mmsi.errors import Refusal
from mmsi.settings import Settings
from mmsi.stages.pools import Node, Plan
from mmsi.training.workers import Workers
from operators.execution.batch import Batch, OperatorSpec
from operators.execution.pipeline import Pipeline
from operators.runtime import Service
from operators.training.spec import TrainingResult, TrainingSpec


@dataclass(frozen=True, slots=True)
class Visit:
    name: str
    node: Node
    call: Callable[..., Any]  # Runs a function there, with its arguments. Raises Stopped if it cannot.


class Executor(ABC):
    """It starts nothing until it is asked to, so that a refusal or a finished run never waits for it."""

    name: str
    last_error = ""  # Why it last lost a batch.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.keep(())

    @abstractmethod
    def nodes(self) -> list[Node]: ...

    @abstractmethod
    def has_gpu(self) -> bool: ...

    def unseen(self, locations: Sequence[str]) -> dict[str, str]:
        """The locations that some other node cannot read, each with that node's name and its reason."""
        return {}

    @abstractmethod
    def plan(self, stages: Sequence[str], settings: Settings, samples: int, tasks: Sequence[str] = ()) -> Plan: ...

    @abstractmethod
    def stream(
        self, pipeline: Pipeline, batches: Iterable[Batch], *, samples: int, singly: bool = False
    ) -> Generator[Batch, None, None]:
        """Finished batches, in any order. One that was lost with its worker does not come back.

        With `singly`, a worker holds one batch at a time, so that its death loses no other.
        """

    def status(self) -> str:
        """What the stream is doing, or waiting for. Called from another thread."""
        return ""

    def better_plan(self, pipeline: Pipeline, samples: int) -> Plan | None:
        """One that would finish the stream's last `samples` clearly sooner, even after loading the models again."""
        return None

    @abstractmethod
    def visits(self) -> Generator[Visit, None, None]:
        """One node of each kind, with a GPU reserved if it has any. A visit lasts until the next begins."""

    @abstractmethod
    def keep(self, stages: Collection[str]) -> None:
        """Keep these stages' models loaded from one stream to the next, and unload any others."""

    @abstractmethod
    def submit(self, spec: OperatorSpec, batch: Batch) -> Callable[[], Batch]:
        """Start one batch outside any pool. The function returned waits for it."""

    @abstractmethod
    def share(self, build: Callable[[], Any]) -> AbstractContextManager[Service]:
        """One object that the command and all operators can call, from several threads."""

    @abstractmethod
    def plan_workers(self, settings: Settings) -> Workers: ...

    @abstractmethod
    def train(self, spec: TrainingSpec, workers: Workers) -> TrainingResult: ...


def may_have_gpu() -> bool:
    """Whether this machine has a GPU's driver."""
    return bool(shutil.which("nvidia-smi") or os.path.exists("/dev/nvidiactl") or os.path.exists("/dev/kfd"))


def open_executor(name: str) -> Executor:
    if name == "local":
        from operators.execution.local import LocalExecutor

        return LocalExecutor()
    if name == "ray":
        from operators.execution.ray_executor import RayExecutor

        return RayExecutor()
    raise Refusal(f"there is no executor {name!r}. Choose ray or local.")
