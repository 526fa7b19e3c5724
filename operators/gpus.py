"""Holding a stage to the device that it was given. Only a stage that has a GPU imports torch through this."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from mmsi.errors import ModelError

allowed = ContextVar("allowed", default=True)
"""False while a stage loads that is to stay on the CPU, in a process whose other stages use the GPU."""

_CUBLAS = "libcublas.so.12"
_FIRST_DRIVERS = {12: 525, 13: 580}  # By CUDA's major version.


@contextmanager
def given(stage: str, gpus: float | None) -> Iterator[None]:
    """Around the loading of a stage's models. `gpus` is its runtime's."""
    if gpus and (problem := unusable()):
        raise ModelError(
            f"the {stage} stage was given a GPU, but {problem} Or keep it on the CPU with --set {stage}.gpus=0."
        )
    before = allowed.set(gpus != 0)
    try:
        yield
    finally:
        allowed.reset(before)


def unusable() -> str | None:
    """Why torch cannot compute on a GPU in this process, with the remedy."""
    import torch

    if torch.cuda.is_available():
        try:
            square = torch.ones(2, 2, device="cuda")
            (square @ square).sum().item()
        except RuntimeError as error:
            cause = str(error).strip().partition("\n")[0]
            return f"torch cannot compute on it ({cause}). Free the GPU, or install a torch that is built for it."
        return None
    if not torch.version.cuda:
        return f"torch {torch.__version__} was built without CUDA. Install one that has it."
    needed, found = int(torch.version.cuda.partition(".")[0]), driver_cuda()
    if found is None:
        return (
            "no NVIDIA driver is in reach. Install one; in a container, also pass the GPU in, "
            "with `--gpus all` or with `--runtime=nvidia` and NVIDIA_VISIBLE_DEVICES=all."
        )
    if found < needed:
        driver = f"driver {_FIRST_DRIVERS[needed]} or later" if needed in _FIRST_DRIVERS else "a newer driver"
        return f"the NVIDIA driver supports CUDA {found}, and torch needs CUDA {needed}. Install {driver}."
    shown = os.environ.get("CUDA_VISIBLE_DEVICES", "unset")
    return f"the NVIDIA driver shows no device. Check `nvidia-smi`, and CUDA_VISIBLE_DEVICES, which is {shown!r}."


def driver_cuda() -> int | None:
    """The newest major version of CUDA that the driver supports. None without a driver."""
    version = ctypes.c_int()
    with suppress(OSError):
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000 or None


def ctranslate2_device(found: int, *, required: bool) -> str:
    """`found` is its own count of GPUs. It looks for cuBLAS only at its first batch, and not among pip's packages."""
    if required and not found:
        raise ModelError("CTranslate2 finds no GPU. Install a build of it with CUDA, or --set asr.gpus=0.")
    if not (found and allowed.get()):
        return "cpu"
    for library in (_CUBLAS, *(Path(folder, "nvidia", "cublas", "lib", _CUBLAS) for folder in sys.path)):
        with suppress(OSError):
            ctypes.CDLL(str(library))  # Once loaded, it is found by its name.
            return "cuda"
    raise ModelError(
        f"faster-whisper needs {_CUBLAS} on a GPU, and torch does not bring it. Install the `cuda` extra on every "
        "node (pip install -c constraints.txt '.[cuda]'), or keep it on the CPU with --set asr.gpus=0."
    )
