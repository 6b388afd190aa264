"""One self-contained ONNX file, checked against the model that it came from."""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

from fathomer.core.arrays import Array
from fathomer.core.engine import import_onnxruntime, onnxruntime_graph
from fathomer.core.errors import FathomerError
from fathomer.core.files import replacing
from fathomer.core.graphs import GraphSpec

TOLERANCE, INT8_TOLERANCE = 0.005, 0.03


@dataclass(frozen=True)
class Exportable:
    """A task's whole pipeline as a module, and how to check it."""

    spec: GraphSpec
    metadata: dict[str, Any]
    samples: Sequence[Sequence[Array]]  # batches of inputs
    samples_origin: str
    difference: Callable[[Sequence[Array], Sequence[Array]], float]  # of a batch's outputs from the source model's
    measure: str


@dataclass(frozen=True)
class Export:
    """What was written, and how closely it follows its source."""

    path: Path
    bytes: int
    checked_on: str
    measure: str
    difference: float
    tolerance: float


def _quantise(source: Path, target: Path, exportable: Exportable) -> None:
    """Convolutions in int8, except the first and the last ones, whose precision decides the result's."""
    import onnx

    import_onnxruntime()
    from onnxruntime import quantization

    convolutions = [node for node in onnx.load(source).graph.node if node.op_type == "Conv"]
    kept = [node.name for node in convolutions if node is convolutions[0] or "head" in node.name or "_map" in node.name]
    feeds = (dict(zip(exportable.spec.inputs, batch, strict=True)) for batch in exportable.samples)
    reader = SimpleNamespace(get_next=lambda: next(feeds, None))
    logging.disable(logging.WARNING)  # it advises on the root logger
    try:
        options = {"per_channel": True, "activation_type": quantization.QuantType.QUInt8, "nodes_to_exclude": kept}
        quantization.quantize_static(source, target, reader, op_types_to_quantize=["Conv"], **options)
    finally:
        logging.disable(logging.NOTSET)


def write_export(exportable: Exportable, out: Path, int8: bool) -> Export:
    """Write the file, unless it fails its check."""
    import onnx

    tolerance = INT8_TOLERANCE if int8 else TOLERANCE
    with TemporaryDirectory(dir=out.parent) as folder, replacing(out) as scratch:
        exportable.spec.write(file := Path(folder, "float.onnx"))
        if int8:
            _quantise(file, file := Path(folder, "int8.onnx"), exportable)
        model = onnx.load(file)
        onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in exportable.metadata.items()})
        scratch.write_bytes(model.SerializeToString())
        graph = onnxruntime_graph(scratch)
        difference = max(exportable.difference(batch, graph(*batch)) for batch in exportable.samples)
        if not difference <= tolerance:
            raise FathomerError(
                f"Nothing was written: the {exportable.measure} is {difference:.2g}, above {tolerance}."
            )
    return Export(out, out.stat().st_size, exportable.samples_origin, exportable.measure, difference, tolerance)
