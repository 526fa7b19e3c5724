"""Putting named weights into a module: all of them, or none."""

from collections.abc import Collection, Mapping

import torch

_MAX_NAMED = 5


def place(module: torch.nn.Module, weights: Mapping[str, torch.Tensor], *, assign: bool = False) -> None:
    check(weights, {name: weight.shape for name, weight in module.state_dict().items()})
    module.load_state_dict(weights, assign=assign)


def check(weights: Mapping[str, torch.Tensor], wanted: Mapping[str, tuple[int, ...]]) -> None:
    """Raises ValueError, with the names, unless `weights` are exactly those wanted, each of its shape."""
    misshapen = [
        f"{name} is {list(weight.shape)} and not {list(wanted[name])}"
        for name, weight in weights.items()
        if name in wanted and tuple(weight.shape) != tuple(wanted[name])
    ]
    problems = {
        "there is no place for": weights.keys() - wanted.keys(),
        "it lacks": wanted.keys() - weights.keys(),
        "shapes differ:": misshapen,
    }
    if found := [f"{problem} {_some(names)}" for problem, names in problems.items() if names]:
        raise ValueError("; ".join(found))


def _some(names: Collection[str]) -> str:
    more = len(names) - _MAX_NAMED
    return ", ".join(sorted(names)[:_MAX_NAMED]) + (f" and {more} more" if more > 0 else "")
