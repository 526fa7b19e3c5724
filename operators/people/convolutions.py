"""A ResNet's convolutions on an x86 CPU, each fused with the sum and the ReLU that follow it."""

from collections.abc import Callable
from typing import Any

import torch
from timm.models.resnet import Bottleneck
from torch import nn

_WEIGHT_STEPS = 63  # Seven bits: without VNNI, a pair of products is summed in 16 bits and would overflow.
_INPUT_STEPS = 255  # What a ReLU gives is never negative.
_FEWEST_INT8_CHANNELS = 128  # Narrower blocks wait for memory, not for products, and rounding harms them most.


def fuse_blocks(backbone: nn.Module, *, int8: bool) -> None:
    """Replace timm's plain bottleneck blocks, whose norms must be folded already. Other layers stay as they are.

    In int8 the pictures of a batch share their scales, so give it one at a time.
    """
    for name, child in backbone.named_children():
        if _is_plain_bottleneck(child):
            wide = child.get_submodule("conv2").in_channels >= _FEWEST_INT8_CHANNELS
            setattr(backbone, name, _Block(child, _Int8 if int8 and wide else _Float32))
        else:
            fuse_blocks(child, int8=int8)


def _is_plain_bottleneck(module: nn.Module) -> bool:
    layers = {type(each) for each in module.modules()}
    return type(module) is Bottleneck and layers <= {Bottleneck, nn.Sequential, nn.Conv2d, nn.ReLU, nn.Identity}


class _Block(nn.Module):
    def __init__(self, block: Any, fused: Callable[[nn.Conv2d], Any]) -> None:
        super().__init__()
        self._narrow, self._spatial, self._widen = map(fused, (block.conv1, block.conv2, block.conv3))
        self._shortcut = fused(block.downsample[0]) if block.downsample else None

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        given = self._narrow.prepared(features)
        shortcut = self._shortcut(given, "none") if self._shortcut else features
        inner = self._spatial(self._spatial.prepared(self._narrow(given, "relu")), "relu")
        return self._widen.added_to(shortcut, self._widen.prepared(inner))


class _Float32:
    def __init__(self, conv: nn.Conv2d) -> None:
        weight = conv.weight.detach().contiguous(memory_format=torch.channels_last)
        self._layer = weight, conv.bias.detach(), conv.padding, conv.stride, conv.dilation, conv.groups

    def prepared(self, features: torch.Tensor) -> torch.Tensor:
        return features

    def __call__(self, given: torch.Tensor, activation: str) -> torch.Tensor:
        return torch.ops.mkldnn._convolution_pointwise(given, *self._layer, activation, [], "")

    def added_to(self, shortcut: torch.Tensor, given: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._convolution_pointwise_.binary(
            shortcut, given, *self._layer, "add", 1.0, "relu", [], ""
        )


class _Int8:
    def __init__(self, conv: nn.Conv2d) -> None:
        weight, geometry = conv.weight.detach(), (conv.stride, conv.padding, conv.dilation, conv.groups)
        scales = weight.abs().amax((1, 2, 3)).clamp(min=1e-12) / _WEIGHT_STEPS
        steps = (weight / scales[:, None, None, None]).round().to(torch.int8)
        packed = torch.ops.onednn.qconv_prepack(steps, scales, 1.0, 0, *geometry, None)
        self._weight = packed, scales, torch.zeros(len(weight), dtype=torch.long)
        self._rest = conv.bias.detach(), *geometry, 1.0, 0, torch.float32

    def prepared(self, features: torch.Tensor) -> tuple[torch.Tensor, float, int]:
        scale = max(float(features.amax()), 1e-12) / _INPUT_STEPS
        return torch.add(torch.tensor(0.5), features, alpha=1 / scale).to(torch.uint8), scale, 0

    def __call__(self, given: tuple[torch.Tensor, float, int], activation: str) -> torch.Tensor:
        return torch.ops.onednn.qconv_pointwise(*given, *self._weight, *self._rest, activation, [], "")

    def added_to(self, shortcut: torch.Tensor, given: tuple[torch.Tensor, float, int]) -> torch.Tensor:
        return shortcut.add_(self(given, "none")).relu_()
