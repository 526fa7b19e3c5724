"""The two things that are asked of a model in process, in tokens: to read a reply, and to write one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import torch

from mmsi.reasoning.conversation import Prompt


class Prepared(Protocol):
    @property
    def length(self) -> int: ...


P = TypeVar("P", bound=Prepared)


@dataclass(frozen=True, slots=True)
class LogitsRequest:
    """Asks for the logits that follow each of the last `count` tokens of a row's prompt and `reply`."""

    row: int
    reply: tuple[int, ...]
    count: int = 1


@dataclass(frozen=True, slots=True)
class Sampling:
    """How replies are written."""

    limit: int
    temperature: float
    is_done: Callable[[Sequence[int]], bool]


class Session(Protocol):
    """A batch of prompts, known by row."""

    def read(self, readings: Sequence[LogitsRequest]) -> list[torch.Tensor]:
        """At most one reading a row."""

    def write(self, seeds: dict[int, int | None], writing: Sampling) -> dict[int, list[int]]:
        """A fresh reply, without its stop token, for each row in `seeds`. None asks for the greedy one."""


class Engine(Protocol[P]):
    def prepare(self, prompt: Prompt) -> P:
        """All the work that needs no model. Runs in other threads."""

    def open(self, prompts: Iterable[P], adapter: str | None, room: int) -> Session:
        """Leaves `room` tokens for each reply. The adapter is already active, and only named for the caches."""

    def release(self) -> None:
        """Give back all memory that can be."""


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """How many tokens two sequences have in common at their start."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))
