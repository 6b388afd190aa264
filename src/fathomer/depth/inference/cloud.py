"""Coloured point clouds."""

from pathlib import Path

import numpy as np

from fathomer.depth.inference.result import Prediction

_VERTEX = np.dtype([("position", "<f4", 3), ("colour", "u1", 3)])


def write_ply(path: Path, result: Prediction) -> None:
    """A binary PLY in millimetres, without uncertain or flying points."""
    kept = np.flatnonzero(result.reliable())
    vertices = np.empty(len(kept), _VERTEX)
    vertices["position"], vertices["colour"] = (
        values.reshape(-1, 3).take(kept, 0) for values in (result.points(), result.image)
    )
    properties = [f"property float {axis}" for axis in "xyz"] + [
        f"property uchar {colour}" for colour in ("red", "green", "blue")
    ]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        "comment millimetres",
        f"element vertex {len(kept)}",
        *properties,
        "end_header",
    ]
    path.write_bytes("\n".join([*header, ""]).encode() + vertices.tobytes())
