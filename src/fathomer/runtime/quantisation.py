"""An ONNX graph's convolutions in int8."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import onnx

from fathomer.core.arrays import Array
from fathomer.runtime.engine import import_onnxruntime

_DECISIVE_NAMES = ("head", "_map", "gate")  # of small convolutions whose precision decides the result's


class _CalibrationReader:
    """Batches of inputs, in the form in which ONNX Runtime asks for them."""

    def __init__(self, graph: onnx.GraphProto, batches: Iterable[Sequence[Array]]) -> None:
        self._names = [value.name for value in graph.input]
        self._batches = iter(batches)

    def get_next(self) -> dict[str, Array] | None:
        batch = next(self._batches, None)
        return None if batch is None else dict(zip(self._names, batch, strict=True))


def _kept_in_float(graph: onnx.GraphProto) -> list[str]:
    """The first convolution, which sees the pixels, and the decisive ones."""
    first, *others = (node for node in graph.node if node.op_type == "Conv")
    kept = [first.name]
    for node in others:
        # One exporter names a node after its module, and the other only the node's weights.
        names = f"{node.name} {node.input[1]}"
        if any(part in names for part in _DECISIVE_NAMES):
            kept.append(node.name)
    return kept


def quantise(source: Path, target: Path, samples: Iterable[Sequence[Array]]) -> None:
    """Write a copy whose ranges fit these batches of inputs."""
    import_onnxruntime()
    from onnxruntime import quantization

    graph = onnx.load(source).graph
    # The quantiser advises on the root logger, which would give itself a handler for good if it had none.
    silence = logging.NullHandler()
    logging.root.addHandler(silence)
    try:
        quantization.quantize_static(
            source,
            target,
            _CalibrationReader(graph, samples),
            op_types_to_quantize=["Conv"],
            nodes_to_exclude=_kept_in_float(graph),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            # An x86 CPU without VNNI adds pairs of products in 16 bits, which weights of 7 bits cannot overflow.
            reduce_range=True,
        )
    finally:
        logging.root.removeHandler(silence)
