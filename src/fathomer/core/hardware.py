"""What this machine can do, found without loading PyTorch."""

import ctypes
import os
import platform
import shutil
from functools import cache
from pathlib import Path


@cache
def _cpu_flags() -> str:
    file = Path("/proc/cpuinfo")
    return file.read_text() if file.exists() else ""


def cpu_has_bf16() -> bool:
    """Whether the CPU multiplies bfloat16 natively; emulated, it is slower than float32."""
    return "avx512_bf16" in _cpu_flags()


@cache
def has_cuda() -> bool:
    """Whether PyTorch can use an NVIDIA card. It is loaded only where there is a driver."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "" or shutil.which("nvidia-smi") is None:
        return False
    import torch

    return torch.cuda.is_available()


# The numbers of two of mallopt's parameters, from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


def keep_freed_memory() -> None:
    """Have glibc keep large freed blocks. Mapping them afresh for each step or frame can take as long as the work.

    This cannot be undone, so it is only for processes that are Fathomer's own.
    """
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(_M_MMAP_MAX, 0)
        library.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
