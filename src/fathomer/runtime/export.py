"""One self-contained ONNX file, checked against the model that it came from."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx

from fathomer.core.arrays import Array
from fathomer.core.errors import FathomerError
from fathomer.io.files import replacing
from fathomer.runtime.engine import onnxruntime_graph
from fathomer.runtime.graphs import GraphSpec
from fathomer.runtime.quantisation import quantise

# How far an export may be from its source model, by the measure that its task states.
TOLERANCE = 0.005
INT8_TOLERANCE = 0.03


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


def write_export(exportable: Exportable, out: Path, int8: bool) -> Export:
    """Write the file, unless it fails its check."""
    tolerance = INT8_TOLERANCE if int8 else TOLERANCE
    model = _onnx_model(exportable, int8)
    with replacing(out) as scratch:
        scratch.write_bytes(model.SerializeToString())
        graph = onnxruntime_graph(scratch)
        difference = float(np.max([exportable.difference(batch, graph(*batch)) for batch in exportable.samples]))
        if np.isnan(difference) or difference > tolerance:
            raise FathomerError(
                f"Nothing was written: the {exportable.measure} is {difference:.2g}, above {tolerance}."
            )
    return Export(out, out.stat().st_size, exportable.samples_origin, exportable.measure, difference, tolerance)


def _onnx_model(exportable: Exportable, int8: bool) -> onnx.ModelProto:
    with TemporaryDirectory() as folder:
        exact, quantised = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        exportable.spec.write(exact)
        if int8:
            quantise(exact, quantised, exportable.samples)
        model = onnx.load(quantised if int8 else exact)
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in exportable.metadata.items()})
    return model
