"""The trained weights and their optimiser.

Gradients are summed here, not by DistributedDataParallel, so that a worker can drop a sample even during its backward
pass: every step makes the same collective calls, whichever samples failed.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from mmsi.errors import SampleError
from mmsi.settings.training import TrainingSettings
from operators.training.trainable import Trainable
from operators.training.worker_group import WorkerGroup

_MAX_GRADIENT_NORM = 1.0  # As in LLaMA-Factory.
_WEIGHT = "weight"


class Optimiser:
    def __init__(self, trainable: Trainable[Any], training: TrainingSettings, worker_group: WorkerGroup) -> None:
        self._trainable, self._worker_group = trainable, worker_group
        self._named = {name: weight for name, weight in trainable.model.named_parameters() if weight.requires_grad}
        self._weights = weights = list(self._named.values())
        # One buffer, for one all-reduce per step. Its last two elements are the loss and the token count.
        self._sums = torch.zeros(sum(weight.numel() for weight in weights) + 2, device=weights[0].device)
        for weight, part in zip(weights, self._sums[:-2].split([each.numel() for each in weights]), strict=True):
            weight.grad = part.view_as(weight)
        groups = [
            {"params": [weight for weight in weights if weight.ndim > 1], "weight_decay": training.weight_decay},
            {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0},
        ]
        self._adamw = torch.optim.AdamW([group for group in groups if group["params"]], fused=True)

    def add(self, batch: Sequence[Any], seed: int) -> None:
        """Count these examples towards the next step. If it raises, nothing of them is counted."""
        torch.manual_seed(seed)
        loss, tokens = self._trainable.loss(batch)
        gradients = torch.autograd.grad(loss, self._weights, materialize_grads=True)
        sums = torch.cat([*(each.reshape(-1) for each in gradients), loss.detach().float()[None], loss.new_ones(1)])
        sums[-1] = tokens
        if not sums.sum().isfinite():
            raise SampleError("its loss or gradient is not a number. Lower training.learning_rate if many are not.")
        self._sums += sums

    def step(self, learning_rate: float) -> float | None:
        """The mean loss of a token over all workers, or None if none had an example. All must call it."""
        loss, tokens = self._worker_group.all_reduce(self._sums)[-2:].tolist()
        if tokens:
            gradient = self._sums[:-2].div_(tokens)
            gradient *= (_MAX_GRADIENT_NORM / gradient.norm()).clamp(max=1.0)
            for group in self._adamw.param_groups:
                group["lr"] = learning_rate
            self._adamw.step()
        self._sums.zero_()
        return loss / tokens if tokens else None

    def state(self) -> dict[str, torch.Tensor]:
        return {
            f"{name}:{part}": tensor.detach().cpu().contiguous()
            for name, weight in self._named.items()
            for part, tensor in {_WEIGHT: weight, **self._adamw.state.get(weight, {})}.items()
        }

    def restore(self, state: Mapping[str, torch.Tensor]) -> None:
        if {f"{name}:{_WEIGHT}" for name in self._named} != {key for key in state if key.endswith(f":{_WEIGHT}")}:
            raise ValueError("it holds other weights than this model trains")
        for key, tensor in state.items():
            name, _, part = key.rpartition(":")
            weight = self._named[name]
            if part == _WEIGHT:
                weight.data.copy_(tensor)
            else:
                self._adamw.state[weight][part] = tensor.to(weight.device, copy=True)
