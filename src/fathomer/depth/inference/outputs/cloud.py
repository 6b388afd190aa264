"""A prediction as a PLY file: coloured points with normals, or a mesh."""

from pathlib import Path

import numpy as np

from fathomer.core.arrays import Array, PathLike
from fathomer.depth.inference.result import Prediction
from fathomer.io.files import replacing

VERTEX = np.dtype([("position", "<f4", 3), ("normal", "<f4", 3), ("colour", "u1", 3)])
FACE = np.dtype([("count", "u1"), ("vertices", "<i4", 3)])
_VERTEX_PROPERTIES = [
    *(f"property float {name}" for name in ("x", "y", "z", "nx", "ny", "nz")),
    *(f"property uchar {name}" for name in ("red", "green", "blue")),
]


def write_ply(path: PathLike, result: Prediction, mesh: bool = False) -> None:
    """A binary PLY in millimetres, of the `reliable` pixels. A `mesh` joins neighbours, but never across an edge."""
    kept = result.reliable()
    vertices = _vertices(result, kept)
    header = ["ply", "format binary_little_endian 1.0", "comment millimetres"]
    header += [f"element vertex {len(vertices)}", *_VERTEX_PROPERTIES]
    elements = [vertices]
    if mesh:
        faces = _faces(triangles(kept))
        header += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
        elements.append(faces)
    with replacing(Path(path), durable=False) as scratch, scratch.open("wb") as file:
        file.write("\n".join([*header, "end_header", ""]).encode())
        for element in elements:
            file.write(element.data)


def _vertices(result: Prediction, kept: Array) -> Array:
    positions = np.flatnonzero(kept)
    vertices = np.empty(len(positions), VERTEX)
    for field, values in (("position", result.points()), ("normal", result.normals()), ("colour", result.image)):
        vertices[field] = values.reshape(-1, 3).take(positions, axis=0)
    return vertices


def triangles(kept: Array) -> Array:
    """N x 3 positions among the kept pixels: two triangles, which face the camera, in each square of four."""
    numbers = kept.cumsum(dtype=np.int32).reshape(kept.shape) - 1
    is_whole = kept[:-1, :-1] & kept[:-1, 1:] & kept[1:, :-1] & kept[1:, 1:]
    top_left, bottom_left = numbers[:-1, :-1][is_whole], numbers[1:, :-1][is_whole]
    top_right, bottom_right = top_left + 1, bottom_left + 1
    return np.column_stack([top_left, bottom_left, top_right, top_right, bottom_left, bottom_right]).reshape(-1, 3)


def _faces(corners: Array) -> Array:
    faces = np.empty(len(corners), FACE)
    faces["count"] = 3
    faces["vertices"] = corners
    return faces
