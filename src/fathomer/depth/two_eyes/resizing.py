"""Enlarging a map of disparity or depth without joining an instrument to the tissue behind it."""

import cv2
import numpy as np

from fathomer.core.arrays import Array, Size, size_of
from fathomer.depth.two_eyes.maps import local_range

_EDGE_TO_TYPICAL = 10  # a step this many times the map's typical one is an edge


def enlarge(values: Array, size: Size) -> Array:
    """A float32 map at another size: interpolated on surfaces, and with its pixels repeated at edges.

    >>> enlarge(np.array([[1] * 8 + [9] * 8], np.float32), (32, 1))[0, 14:18].tolist()
    [1.0, 1.0, 9.0, 9.0]
    """
    if size == size_of(values):
        return values.copy()
    steps = local_range(values, 1)
    sample = steps[::4, ::4]
    sample = sample[np.isfinite(sample)]
    typical = float(np.median(sample)) if len(sample) else 0.0
    on_edge = cv2.resize((steps > _EDGE_TO_TYPICAL * typical).view(np.uint8), size, interpolation=cv2.INTER_NEAREST)
    # Edges are few, so looking up their pixels is quicker than a second map of the full size.
    rows, columns = np.divmod(np.flatnonzero(on_edge.view(bool)).astype(np.int32), size[0])
    width, height = size_of(values)
    enlarged = cv2.resize(values, size)
    enlarged[rows, columns] = values[rows * height // size[1], columns * width // size[0]]
    return enlarged
