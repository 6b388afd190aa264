"""A faster copy of a large depth graph, kept only if it gives the same depth."""

from pathlib import Path

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.progress import log
from fathomer.runtime.engine import int8_name, onnxruntime_graph, openvino_graph
from fathomer.runtime.quantisation import quantise

DURATION_S = 15.0  # for the paper's network on 2 cores
_PERCENTILES, _MOST_CHANGE = (50, 99), (0.0025, 0.015)


def add_int8_copy(graph: Path, trained_on: Array, held_out: Array) -> None:
    """Write it beside `graph`. The frames are N x H x W x 3 uint8."""
    copy = graph.with_name(int8_name(graph.name))
    # Values past the ranges are clipped, so the ranges have to cover brighter and darker footage too.
    gains = np.resize([1, 1.6, 0.6], len(trained_on))[:, None, None, None]
    frames = (trained_on * gains).clip(0, 255).astype(np.uint8)
    quantise(graph, copy, ((frame[None],) for frame in frames), for_openvino=True)
    try:
        reduced = openvino_graph(copy)(held_out)[0]
    except RuntimeError:
        log.info("OpenVINO cannot run this network in int8, so the model has no such copy.")
        copy.unlink()
        return
    exact = onnxruntime_graph(graph)
    change = np.percentile(np.abs(reduced / [exact(frame[None])[0][0] for frame in held_out] - 1), _PERCENTILES)
    if not (change <= _MOST_CHANGE).all():
        log.info("int8 changes depth by %.2f%% at the median, so the model has no such copy.", 100 * change[0])
        copy.unlink()
