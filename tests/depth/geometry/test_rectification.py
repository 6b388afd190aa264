import cv2
import numpy as np
import pytest

from fathomer.depth import Calibration
from fathomer.depth.geometry.rectification import (
    raw_points,
    rectified_points,
    rectify,
    rectifying_maps,
    unrectified_depth,
    unrectify,
)
from tests.depth.rigs import D1, D2, K1, K2, RIG, SIZE, TURN, R, T

POINTS = np.array([[10.0, -15.0, 70.0], [-20.0, 12.0, 50.0]])


@pytest.mark.parametrize(("lens", "model"), [("standard", cv2), ("fisheye", cv2.fisheye)])
def test_points_come_onto_one_row_at_their_true_depth(lens, model):
    calibration = Calibration.from_matrices(K1, D1[:4], K2, D2[:4], R, T, SIZE, lens)
    cameras = (np.zeros(3), np.zeros(3), K1, D1[:4]), (TURN, T, K2, D2[:4])
    seen = [model.projectPoints(POINTS[:, None], *camera)[0].reshape(-1, 2) for camera in cameras]
    left, right = (rectified_points(pixels, calibration, eye) for eye, pixels in enumerate(seen))
    np.testing.assert_allclose(left[:, 1], right[:, 1], atol=0.01)
    true_depth = (POINTS @ calibration.raw[0].rotation.T)[:, 2]
    np.testing.assert_allclose(calibration.rig.depth_mm(left[:, 0] - right[:, 0]), true_depth, rtol=1e-4)
    raw_x, raw_y = rectifying_maps(calibration, 1)
    expected = raw_points(np.array([[100.0, 400.0]]), calibration, 1)[0]
    assert (raw_x[400, 100], raw_y[400, 100]) == pytest.approx(tuple(expected), abs=0.01)


def test_the_whole_raw_left_view_has_a_depth():
    calibration = Calibration.from_matrices(*RIG.values(), SIZE)
    disparity = unrectify(np.full((120, 160), calibration.rig.disparity_px(60.0), np.float32), calibration, SIZE)
    np.testing.assert_allclose(unrectified_depth(disparity, calibration, (160, 120)), 60, rtol=0.03)


@pytest.mark.filterwarnings("error")
def test_a_lens_model_that_folds_over_draws_no_ghost_and_gives_no_depth_there():
    matrix, folding = np.array([[200.0, 0, 160], [0, 200, 120], [0, 0, 1]]), [-0.9, 0, 0, 0, 0]
    calibration = Calibration.from_matrices(matrix, folding, matrix, folding, np.eye(3), T, (320, 240))
    rectified = rectify(np.full((240, 320), 200, np.uint8), calibration)
    assert rectified[120, 160] == 200 and rectified[10, 30] == 0
    depth = unrectified_depth(np.full((240, 320), 10, np.float32), calibration, (320, 240))
    assert np.isfinite(depth[120, 160]) and np.isnan(depth[0, 0])
