"""What this machine can do, found without loading PyTorch."""

import ctypes
import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path


@cache
def _cpu_flags() -> str:
    file = Path("/proc/cpuinfo")
    return file.read_text() if file.exists() else ""


def cpu_has_bf16() -> bool:
    """Whether the CPU multiplies bfloat16 natively; emulated, it is slower than float32."""
    return "avx512_bf16" in _cpu_flags()


def cpu_has_vnni() -> bool:
    """Whether the CPU multiplies int8 natively; otherwise its sums can overflow."""
    return "_vnni" in _cpu_flags()


@cache
def has_cuda() -> bool:
    """Whether PyTorch can use an NVIDIA card. It is loaded only where there is a driver."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "" or shutil.which("nvidia-smi") is None:
        return False
    import torch

    return torch.cuda.is_available()


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Have glibc keep large freed blocks. Mapping them afresh at each step can take as long as the arithmetic."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    library = ctypes.CDLL(None)
    trim_threshold, map_threshold, most_maps = -1, -3, -4
    library.mallopt(most_maps, 0)
    library.mallopt(trim_threshold, 2**31 - 1)
    try:
        yield
    finally:  # back to where glibc's own adjustment settles
        for option, value in {most_maps: 65536, map_threshold: 32 << 20, trim_threshold: 64 << 20}.items():
            library.mallopt(option, value)
        library.malloc_trim(0)


# The numbers of two of mallopt's parameters, from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


def keep_freed_memory() -> None:
    """Have glibc keep large freed blocks. Mapping them afresh at each training step can take as long as the arithmetic.

    This cannot be undone, so it is only for processes that are Fathomer's own.
    """
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(_M_MMAP_MAX, 0)
        library.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
