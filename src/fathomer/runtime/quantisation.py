"""An ONNX graph's convolutions in int8."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import SimpleNamespace

from fathomer.core.arrays import Array
from fathomer.runtime.engine import import_onnxruntime

_DECISIVE = ("head", "_map", "gate")  # in the names of small convolutions whose precision decides the result's


def quantise(source: Path, target: Path, samples: Iterable[Sequence[Array]], for_openvino: bool = False) -> None:
    """Write a copy whose ranges fit these batches of inputs.

    ONNX Runtime runs a convolution in int8 only if its output is rounded too. OpenVINO needs no such rounding.
    """
    import onnx

    import_onnxruntime()
    from onnxruntime import quantization

    graph = onnx.load(source).graph
    first, *others = (node.name for node in graph.node if node.op_type == "Conv")
    feeds = ({value.name: array for value, array in zip(graph.input, batch, strict=True)} for batch in samples)
    logging.disable(logging.WARNING)  # it advises on the root logger
    try:
        quantization.quantize_static(
            source,
            target,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            op_types_to_quantize=["Conv"],
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=[first, *(name for name in others if any(part in name for part in _DECISIVE))],
            extra_options={"OpTypesToExcludeOutputQuantization": ["Conv"] if for_openvino else []},
        )
    finally:
        logging.disable(logging.NOTSET)
