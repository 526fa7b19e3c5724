"""Quicker arithmetic for vision models on a CPU. Layers still take and give float32, so errors do not pile up."""

from typing import Literal

import torch
from torch import nn

Arithmetic = Literal["bfloat16", "int8"]

_WEIGHT_STEPS = 63  # Seven bits: without VNNI, a pair of products is summed in 16 bits and would overflow.
_INPUT_STEPS, _INPUT_ZERO = 127, 128
_PLAIN_FLOATS = (None, 1.0, 0, torch.float32, "none", (), "")  # No bias, output scale or activation.


def quicken(module: nn.Module, arithmetic: Arithmetic) -> None:
    """Replace the plain linear layers below `module`. It can no longer be trained, saved or given an adapter."""
    for name, child in module.named_children():
        if type(child) is nn.Linear:
            setattr(module, name, _Bfloat16Linear(child) if arithmetic == "bfloat16" else _Int8Linear(child))
        else:
            quicken(child, arithmetic)


class _Bfloat16Linear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self._weight = linear.weight.detach().bfloat16()
        self._bias = None if linear.bias is None else linear.bias.detach().bfloat16()

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        return nn.functional.linear(states.bfloat16(), self._weight, self._bias).float()


class _Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach()
        self._scales = weight.abs().amax(1).clamp(min=1e-12) / _WEIGHT_STEPS
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._weight = torch.ops.onednn.qlinear_prepack((weight / self._scales[:, None]).round().to(torch.int8), None)
        self._bias = torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach()

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        rows = states.reshape(-1, states.shape[-1])
        low, high = rows.amin(1, keepdim=True), rows.amax(1, keepdim=True)
        scales = torch.maximum(high, -low).clamp(min=1e-12) / _INPUT_STEPS
        steps = torch.addcmul(torch.tensor(_INPUT_ZERO + 0.5), rows, 1 / scales).to(torch.uint8)
        sums = torch.ops.onednn.qlinear_pointwise(
            steps, 1.0, _INPUT_ZERO, self._weight, self._scales, self._zeros, *_PLAIN_FLOATS
        )
        return torch.addcmul(self._bias, sums, scales, out=sums).reshape(*states.shape[:-1], -1)
