"""The resources and model revisions that an executor gives an operator."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmsi import checkpoints
from mmsi.errors import ModelError, Refusal

Service = Callable[..., Any]
"""Calls a method of an object that the executor shares: its name, then its arguments."""


@dataclass(frozen=True, slots=True)
class Runtime:
    batch_size: int = 4
    threads: int = 1
    revisions: Mapping[str, str] = field(default_factory=dict)  # By model name: every actor loads the same files.
    service: Service | None = None
    gpus: float | None = None  # Above 0 it must use a GPU, and at 0 it must not. None: it uses what it finds.

    def fetch(self, name: str, setting: str, patterns: Sequence[str] = checkpoints.HUB_FILES) -> Path:
        return checkpoints.fetch(name, setting, self.revisions.get(name), patterns)


@contextmanager
def loading(name: str, setting: str) -> Iterator[None]:
    """Turn whatever a library raises while it loads a model into an error that names the model and the remedy."""
    try:
        yield
    except Refusal:
        raise
    except ModuleNotFoundError as error:
        raise ModelError(
            f"cannot load {name} ({setting}): the package {error.name} is not installed. "
            "Install the `paper` extra on every node (pip install -c constraints.txt '.[paper]'), "
            "or use `--profile portable`."
        ) from error
    except Exception as error:
        raise checkpoints.unloadable(name, setting, f"{type(error).__name__}: {error}") from error
