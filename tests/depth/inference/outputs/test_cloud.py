import numpy as np
import pytest

import fathomer
from fathomer.depth.geometry.cameras import ray_image
from tests.depth.inference.support import CAMERA, prediction_of, read_ply


def test_a_mesh_faces_the_camera_and_never_joins_an_instrument_to_the_tissue(tmp_path):
    depth = 80 / (1 - 0.75 * ray_image(CAMERA, (240, 192))[..., 0])
    depth[:, :20] = np.nan
    depth[80:110, 130:] = 45
    result = prediction_of(depth)
    result.depth[79, 130:] = 65  # a smeared edge
    fathomer.depth.write_ply(tmp_path / "mesh.ply", result, mesh=True)
    vertices, faces = read_ply(tmp_path / "mesh.ply")
    positions, normals = vertices["position"], vertices["normal"]
    on_instrument = positions[:, 2] == 45
    assert on_instrument.sum() == 28 * 109 and not (positions[:, 2] == 65).any()
    assert np.median(normals[~on_instrument], axis=0) == pytest.approx([0.6, 0, -0.8], abs=1e-3)
    assert normals[on_instrument] == pytest.approx(np.tile([0, 0, -1], (on_instrument.sum(), 1)), abs=1e-3)
    assert (vertices["colour"] == (200, 100, 50)).all()
    assert len(faces) > 1.9 * len(vertices)
    assert (on_instrument[faces].all(axis=1) == on_instrument[faces].any(axis=1)).all()
    first, second, third = positions[faces].transpose(1, 0, 2)
    assert ((np.cross(second - first, third - first) * normals[faces[:, 0]]).sum(axis=1) > 0).all()
