"""One self-contained ONNX file, checked against the model that it came from."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fathomer.core.arrays import Array
from fathomer.core.errors import FathomerError
from fathomer.io.files import replacing
from fathomer.runtime.engine import onnxruntime_graph
from fathomer.runtime.graphs import GraphSpec
from fathomer.runtime.quantisation import quantise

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


def write_export(exportable: Exportable, out: Path, int8: bool) -> Export:
    """Write the file, unless it fails its check."""
    import onnx

    tolerance = INT8_TOLERANCE if int8 else TOLERANCE
    with TemporaryDirectory(dir=out.parent) as folder, replacing(out) as scratch:
        exportable.spec.write(file := Path(folder, "float.onnx"))
        if int8:
            quantise(file, file := Path(folder, "int8.onnx"), exportable.samples)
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
