"""From PyTorch modules to a model folder's files, and back."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import onnx
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from fathomer.core.errors import InputError
from fathomer.core.guest import ignoring_warnings, only_errors_logged
from fathomer.core.progress import log
from fathomer.runtime.model_folder import WEIGHTS, ModelFolder

_TRACING_OPSET = 17
_CAPTURING_OPSET = 18  # the lowest that torch.export writes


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
        """Export to one ONNX file, which says nothing about the machine that made it."""
        self.module.eval()
        with ignoring_warnings(), only_errors_logged("torch.onnx"), torch.no_grad():
            # Tracing exports several times as fast as torch.export does, and that counts against --minutes.
            try:
                model = self._traced()
            except Exception as error:  # PyTorch has deprecated it, and has not said how it will fail once removed
                log.debug("The tracing exporter failed (%r), so torch.export is used.", error)
                model = self._captured()
        _remove_notes(model)
        path.write_bytes(model.SerializeToString())

    def _axis_names(self, name: str) -> dict[int, str]:
        return {0: "batch", **self.free_axes.get(name, {})}

    def _traced(self) -> onnx.ModelProto:
        file: Any = io.BytesIO()
        torch.onnx.export(
            self.module,
            tuple(self.inputs.values()),
            file,
            input_names=list(self.inputs),
            output_names=list(self.outputs),
            dynamic_axes={name: self._axis_names(name) for name in (*self.inputs, *self.outputs)},
            opset_version=_TRACING_OPSET,
            dynamo=False,
        )
        return onnx.load_from_string(file.getvalue())

    def _captured(self) -> onnx.ModelProto:
        # torch.export takes an axis of length 1 to be fixed.
        examples = [torch.cat([tensor, tensor]) if len(tensor) == 1 else tensor for tensor in self.inputs.values()]
        program = torch.onnx.export(
            _Positional(self.module),
            tuple(examples),
            input_names=list(self.inputs),
            output_names=list(self.outputs),
            dynamic_shapes={"inputs": tuple(self._axis_names(name) for name in self.inputs)},
            opset_version=_CAPTURING_OPSET,
            dynamo=True,
            verbose=False,
        )
        assert program is not None
        return program.model_proto


class _Positional(nn.Module):
    """A module whose arguments all go by one name, as torch.export needs to be told their shapes."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module
        self.eval()

    def forward(self, *inputs: Tensor) -> Any:
        return self.module(*inputs)


def _remove_notes(part: Any) -> None:
    """Clear the notes throughout an ONNX message. An exporter's hold stack traces, with their files' paths."""
    for descriptor, value in part.ListFields():
        if descriptor.name in ("doc_string", "metadata_props"):
            part.ClearField(descriptor.name)
        elif descriptor.message_type is not None:
            for child in value if isinstance(value, Sequence) else [value]:
                _remove_notes(child)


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
    tensors = {name: tensor.contiguous() for name, tensor in module.state_dict().items()}
    path.write_bytes(safetensors.torch.save(tensors))


def load_weights(module: nn.Module, folder: ModelFolder) -> None:
    """Give a module a stored model's weights."""
    try:
        module.load_state_dict(safetensors.torch.load_file(folder.file(WEIGHTS)))
    except RuntimeError:
        remedy = "Leave out --preset and the network settings, to use the model's own"
        raise InputError(folder.path, "its weights do not fit this network", remedy) from None
