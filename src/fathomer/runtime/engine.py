"""The one inference path: a model's exported graph on the engine that suits the machine."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.concurrency import cores
from fathomer.core.errors import InputError
from fathomer.core.hardware import cpu_has_bf16, cpu_has_vnni, has_cuda
from fathomer.runtime.model_folder import ModelFolder

if TYPE_CHECKING:
    from torch import nn

EngineName = Literal["auto", "onnxruntime", "openvino", "torch"]
Graph = Callable[..., Sequence[Array]]
"""Takes a graph's inputs in order and returns its outputs in order."""

# Below this size a graph is quick in float32, and OpenVINO's start-up costs more than bfloat16 saves.
LARGE_GRAPH_BYTES = 8_000_000


def int8_name(name: str) -> str:
    """The file of a graph's int8 copy."""
    return name.replace(".onnx", "-int8.onnx")


def runs_int8() -> bool:
    """Whether this machine can use such a copy."""
    return cpu_has_vnni() and find_spec("openvino") is not None


def open_graph(folder: ModelFolder, name: str, engine: EngineName, module: Callable[[], "nn.Module"]) -> Graph:
    """One graph of a model. `module` builds it in PyTorch, which is what runs it on a GPU."""
    if engine not in get_args(EngineName):
        raise InputError(f"engine {engine}", "unknown", f"Choose among {', '.join(get_args(EngineName))}")
    if engine == "torch" or (engine == "auto" and has_cuda()):
        return torch_graph(module(), "cuda" if has_cuda() else "cpu")
    if engine != "onnxruntime" and int8_name(name) in folder.manifest.checksums and runs_int8():
        with suppress(RuntimeError):  # it was checked on the CPU that trained it, and OpenVINO compiles for each anew
            return openvino_graph(folder.file(int8_name(name)))
    path = folder.file(name)
    large = path.stat().st_size > LARGE_GRAPH_BYTES
    if engine == "openvino" or (engine == "auto" and large and cpu_has_bf16() and find_spec("openvino")):
        return openvino_graph(path)
    return onnxruntime_graph(path)


def import_onnxruntime() -> Any:
    """ONNX Runtime with its telemetry off, which has to be said before it loads."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def onnxruntime_graph(path: Path) -> Graph:
    """An ONNX file on the CPU, at the precision that it is stored in."""
    runtime = import_onnxruntime()
    options = runtime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = min(cores(), 8)
    # Idle workers would otherwise spin on the cores that decoding and writing need.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [value.name for value in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True)))


def openvino_graph(path: Path) -> Graph:
    """An ONNX file on the CPU, with bfloat16 for float32 where that is faster."""
    if find_spec("openvino") is None:
        raise InputError("engine openvino", "it is not installed", "Run pip install openvino")
    # OpenVINO imports its converter if it can, and the converter sends telemetry as it loads.
    converter = "openvino.tools.ovc"
    modules: dict[str, Any] = sys.modules
    modules.setdefault(converter, None)
    import openvino

    if modules[converter] is None:
        del modules[converter]
    precision = "bf16" if cpu_has_bf16() else "f32"
    config = {"INFERENCE_PRECISION_HINT": precision, "PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
    core = openvino.Core()
    model = core.read_model(str(path))
    # One whole frame keeps the cores busy, and a fixed shape lets OpenVINO fuse more.
    shape = model.inputs[0].partial_shape
    frame_by_frame = len(model.inputs) == 1 and len(shape) == 4
    if frame_by_frame:
        shape[0] = 1
        model.reshape(shape)
    request, lock = core.compile_model(model, "CPU", config).create_infer_request(), threading.Lock()

    def run(*inputs: Array) -> Sequence[Array]:
        with lock:
            if not frame_by_frame:
                return list(request.infer(inputs).values())
            results = [request.infer([frame[None]]).to_tuple() for frame in inputs[0]]
        return [np.concatenate(values) for values in zip(*results, strict=True)]

    return run


def torch_graph(module: "nn.Module", device: str) -> Graph:
    """A module in PyTorch itself."""
    import torch

    module = module.to(device).eval()

    @torch.inference_mode()
    def run(*inputs: Array) -> Sequence[Array]:
        outputs = module(*(torch.tensor(array, device=device) for array in inputs))
        return [output.cpu().numpy() for output in outputs]

    return run
