"""The number type of a model's frozen weights in training."""

import torch

from operators import hardware


def number_type(setting: str) -> torch.dtype:
    best = hardware.number_type(setting, on_gpu=torch.bfloat16)
    # On a GPU without bf16: in fp16, small gradients vanish.
    return torch.float32 if best == torch.float16 and setting == "auto" else best
