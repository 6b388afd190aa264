"""Helpers of the inference tests."""

import re

import numpy as np

from fathomer.depth import Prediction
from fathomer.depth.geometry.cameras import Pinhole
from fathomer.depth.inference.outputs.cloud import FACE, VERTEX

CAMERA = Pinhole(focal_px=200, focal_y_px=200, centre_x_px=120, centre_y_px=96)


def relative_error(depth, truth):
    return np.nanmedian(np.abs(depth / truth - 1))


def prediction_of(depth, relative_uncertainty=0.02):
    """What CAMERA would predict of a 240x192 depth map."""
    depth = depth.astype(np.float32)
    image = np.full((*depth.shape, 3), (200, 100, 50), np.uint8)
    return Prediction(image, 1000 / depth, depth, depth * relative_uncertainty, 0.0, CAMERA)


def read_ply(path):
    header, body = path.read_bytes().split(b"end_header\n", 1)
    counts = {name: int(count) for name, count in re.findall(r"element (\w+) (\d+)", header.decode())}
    vertices = np.frombuffer(body, VERTEX, counts["vertex"])
    faces = np.frombuffer(body[vertices.nbytes :], FACE)
    assert len(faces) == counts.get("face", 0)
    return vertices, faces["vertices"]
