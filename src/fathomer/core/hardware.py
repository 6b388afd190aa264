"""What this machine can do, found without loading PyTorch."""

import os
import shutil
from functools import cache
from pathlib import Path


@cache
def cpu_has_bf16() -> bool:
    """Whether the CPU multiplies bfloat16 natively; emulated, it is slower than float32."""
    flags = Path("/proc/cpuinfo")
    return flags.exists() and "avx512_bf16" in flags.read_text()


@cache
def has_cuda() -> bool:
    """Whether PyTorch can use an NVIDIA card. It is loaded only where there is a driver."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "" or shutil.which("nvidia-smi") is None:
        return False
    import torch

    return torch.cuda.is_available()
