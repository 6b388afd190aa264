"""From PyTorch modules to a model folder's files, and back."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from fathomer.core.errors import InputError
from fathomer.runtime.model_folder import WEIGHTS, ModelFolder


@dataclass(frozen=True)
class GraphSpec:
    """A module that returns a tuple of tensors, with example inputs to trace it on.

    The first axis of every input is free. `free_axes` frees others, by input name.
    """

    module: nn.Module
    inputs: Mapping[str, Tensor]
    outputs: tuple[str, ...]
    free_axes: Mapping[str, Mapping[int, str]] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        """Export to one ONNX file."""
        axes = {name: {0: "batch", **self.free_axes.get(name, {})} for name in (*self.inputs, *self.outputs)}
        # Tracing exports several times as fast as torch.export does, and that counts against --minutes.
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            torch.onnx.export(
                self.module.eval(),
                tuple(self.inputs.values()),
                str(path),
                input_names=list(self.inputs),
                output_names=list(self.outputs),
                dynamic_axes=axes,
                opset_version=17,
                dynamo=False,
            )


def count_flops(module: nn.Module, *inputs: object) -> int:
    """Floating-point operations of the convolutions and matrix products in one call."""
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        module(*inputs)
    return counter.get_total_flops()


def count_parameters(module: nn.Module) -> int:
    """Learned values, without BatchNorm's running statistics."""
    return sum(parameter.numel() for parameter in module.parameters())


def write_weights(module: nn.Module, path: Path) -> None:
    """Store a module's tensors as safetensors."""
    path.write_bytes(safetensors.torch.save({k: v.contiguous() for k, v in module.state_dict().items()}))


def load_weights(module: nn.Module, folder: ModelFolder) -> None:
    """Give a module a stored model's weights."""
    try:
        module.load_state_dict(safetensors.torch.load_file(folder.file(WEIGHTS)))
    except RuntimeError:
        remedy = "Leave out --preset and the network settings, to use the model's own"
        raise InputError(folder.path, "its weights do not fit this network", remedy) from None
