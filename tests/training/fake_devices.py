"""Fake tensors of a CUDA or an Apple device, on a machine that has neither.

PyTorch's own `FakeTensorMode` cannot take gradients on a device that the build lacks. So these tensors live on the
meta device, which has shapes and no values, and only Python is told that they are on the other one.
"""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

META = torch.device("meta")
aten = torch.ops.aten
_MAY_MIX_DEVICES = (aten.copy_, aten.index, aten.index_put_, aten.index_put, aten._index_put_impl_)
_BORDER_PADDING = 1


class _Disguise(TorchFunctionMode):
    def __init__(self, device):
        super().__init__()
        self.device = device

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        def to_meta(value):
            return META if isinstance(value, torch.device) and value == self.device else value

        result = function(*tree_map(to_meta, arguments), **tree_map(to_meta, keywords or {}))
        return self.device if isinstance(result, torch.device) and result == META else result


class _DeviceRules(TorchDispatchMode):
    """Refuses what the real device does, and the meta device lets through."""

    def __init__(self, device):
        super().__init__()
        self.is_apple = device.type == "mps"

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        result = operation(*arguments, **(keywords or {}))
        inputs = [leaf for leaf in tree_leaves((arguments, keywords)) if isinstance(leaf, torch.Tensor)]
        outputs = [leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor) and leaf.is_meta]
        if any(tensor.is_meta for tensor in inputs) and operation.overloadpacket not in _MAY_MIX_DEVICES:
            assert all(tensor.is_meta or tensor.ndim == 0 for tensor in inputs), f"{operation} mixes devices"
        if self.is_apple and outputs:
            assert all(tensor.dtype != torch.float64 for tensor in outputs), "MPS has no float64"
            if operation.overloadpacket is aten.random_:
                assert arguments[1:2] != (-(2**63),), "older MPS builds refuse random_ over the full range"
            if operation.overloadpacket is aten.grid_sampler_2d:
                assert arguments[3] != _BORDER_PADDING, "MPS has no border padding"
        return result


@contextmanager
def fake_device(name):
    """Gives the device. In the block, mixing it with the CPU raises, and so does reading a value back from it."""
    device = torch.device(name, 0)
    with _Disguise(device), _DeviceRules(device):
        yield device
