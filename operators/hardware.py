"""The device and number type that suit this machine."""

import torch

from mmsi.errors import Refusal
from operators import gpus
from operators.quick_layers import Arithmetic

# cuDNN's attention, which torch prefers on recent GPUs, builds a plan for every new length, and lengths never repeat.
torch.backends.cuda.enable_cudnn_sdp(False)


def device() -> torch.device:
    return torch.device("cuda" if gpus.allowed.get() and torch.cuda.is_available() else "cpu")


def number_type(setting: str, *, on_gpu: torch.dtype = torch.float32) -> torch.dtype:
    """The type that `setting` names; for `auto`, the model's best on this hardware."""
    if setting == "int8":
        raise Refusal("dtype=int8 is only for the faster-whisper back end. Use auto, float32, float16 or bfloat16.")
    if setting != "auto":
        return getattr(torch, setting)
    if device().type == "cuda":
        emulated = on_gpu == torch.bfloat16 and not torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.float16 if emulated else on_gpu
    return torch.float32


def quick_arithmetic(setting: str) -> Arithmetic | None:
    """What `auto` allows a vision model's matrix products on a CPU. None: they stay in the model's own type."""
    instructions = torch.backends.cpu.get_cpu_capability()
    if setting != "auto" or device().type == "cuda" or instructions not in ("AVX2", "AVX512"):
        return None
    # Without native instructions bf16 is many times slower than fp32.
    return "bfloat16" if instructions == "AVX512" and torch.cpu._is_avx512_bf16_supported() else "int8"
