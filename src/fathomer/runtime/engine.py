"""The one inference path: a model's exported graph on the engine that suits the machine."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.concurrency import cores
from fathomer.core.errors import InputError
from fathomer.core.hardware import cpu_has_bf16, has_cuda
from fathomer.core.progress import log
from fathomer.runtime.model_folder import ModelFolder

if TYPE_CHECKING:
    from torch import nn

EngineName = Literal["auto", "onnxruntime", "openvino", "torch"]
Graph = Callable[..., Sequence[Array]]
"""Takes a graph's inputs in order and returns its outputs in order."""

# Below this size a graph is quick in float32, and OpenVINO's start-up costs more than bfloat16 saves.
_LARGE_GRAPH_BYTES = 8_000_000
_MOST_THREADS = 8  # these graphs are too small to keep more busy
_LOG_ERRORS_ONLY = 3  # one of ONNX Runtime's severity levels


def open_graph(folder: ModelFolder, name: str, engine: EngineName, module: Callable[[], "nn.Module"]) -> Graph:
    """One graph of a model. `module` builds it in PyTorch, which is what runs it on a GPU."""
    if engine not in get_args(EngineName):
        raise InputError(f"engine {engine}", "unknown", f"Choose among {', '.join(get_args(EngineName))}")
    if engine == "torch":
        return torch_graph(module(), "cuda" if has_cuda() else "cpu")
    if engine == "auto" and has_cuda():
        try:
            return torch_graph(module(), "cuda")
        except InputError as error:  # the module needs an optional library, which the exported graph does not
            log.warning("Predicting on the CPU, because the model cannot be built for the GPU: %s", error)
    path = folder.file(name)
    if engine == "openvino" or (engine == "auto" and _is_faster_on_openvino(path)):
        return openvino_graph(path)
    return onnxruntime_graph(path)


def _is_faster_on_openvino(path: Path) -> bool:
    return path.stat().st_size > _LARGE_GRAPH_BYTES and cpu_has_bf16() and find_spec("openvino") is not None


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
    options.log_severity_level = _LOG_ERRORS_ONLY
    options.intra_op_num_threads = min(cores(), _MOST_THREADS)
    # Idle workers would otherwise spin on the cores that decoding and writing need.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [value.name for value in session.get_inputs()]

    def run(*inputs: Array) -> Sequence[Array]:
        return session.run(None, dict(zip(names, inputs, strict=True)))

    return run


def _import_openvino() -> Any:
    """OpenVINO without its converter, which it would import if it could, and which sends telemetry as it loads."""
    if find_spec("openvino") is None:
        raise InputError("engine openvino", "it is not installed", "Run pip install openvino")
    converter = "openvino.tools.ovc"
    modules: dict[str, Any] = sys.modules
    modules.setdefault(converter, None)  # importing a module that is listed as None fails
    try:
        import openvino
    finally:
        if modules[converter] is None:
            del modules[converter]
    return openvino


def openvino_graph(path: Path) -> Graph:
    """An ONNX file on the CPU, with bfloat16 for float32 where that is faster."""
    core = _import_openvino().Core()
    model = core.read_model(str(path))
    # One whole frame keeps the cores busy, and a fixed shape lets OpenVINO fuse more.
    shape = model.inputs[0].partial_shape
    takes_frames = len(model.inputs) == 1 and len(shape) == 4
    if takes_frames:
        shape[0] = 1
        model.reshape(shape)
    config = {
        "INFERENCE_PRECISION_HINT": "bf16" if cpu_has_bf16() else "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_CPU_PINNING": False,
    }
    request = core.compile_model(model, "CPU", config).create_infer_request()
    lock = threading.Lock()  # a request serves one caller at a time

    def run(*inputs: Array) -> Sequence[Array]:
        with lock:
            return request.infer(inputs).to_tuple()

    def run_frame_by_frame(frames: Array) -> Sequence[Array]:
        outputs = [run(frame[None]) for frame in frames]
        return [np.concatenate(values) for values in zip(*outputs, strict=True)]

    return run_frame_by_frame if takes_frames else run


def torch_graph(module: "nn.Module", device: str) -> Graph:
    """A module in PyTorch itself."""
    import torch

    module = module.to(device).eval()

    @torch.inference_mode()
    def run(*inputs: Array) -> Sequence[Array]:
        tensors = [torch.tensor(array, device=device) for array in inputs]
        return [output.cpu().numpy() for output in module(*tensors)]

    return run
