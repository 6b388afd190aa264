import cv2
import numpy as np
import pytest

from fathomer.depth.geometry.lenses import Lens

EUROC = Lens("standard", (-0.28340811, 0.07395907, 0.00019359, 1.76e-05))


@pytest.mark.parametrize(
    ("lens", "corner"),
    [
        (EUROC, 1.1),
        (Lens("standard", (-0.2, 0.05, 0.01, -0.01, 0, 0, 0, 0, 0.002, 0, 0.001, 0, 0.01, -0.01)), 0.6),
        (Lens("fisheye", (0.0035, 0.0007, -0.002, 0.0002)), 3.0),
    ],
)
def test_undistorting_is_exact_into_the_corners(lens, corner):
    points = np.random.default_rng(0).uniform(-corner, corner, (200, 2))
    np.testing.assert_allclose(lens.undistort(lens.distort(points)), points, atol=1e-4)


def test_a_fisheye_without_coefficients_draws_the_angle():
    point = Lens("fisheye", (0, 0, 0, 0)).distort(np.array([[np.tan(1.2), 0]]))
    np.testing.assert_allclose(point, [[1.2, 0]])


def test_there_is_no_ray_beyond_a_fold():
    lens = Lens("standard", (-0.5, 0, 0, 0))  # r - r^3 / 2 peaks at r = 0.816, where it is 0.544
    assert lens.reach == pytest.approx(0.816, abs=0.002)
    inside, beyond = lens.undistort(np.array([[0.5, 0], [0.6, 0]]))
    assert inside[0] == pytest.approx(0.618, abs=1e-3) and np.isnan(beyond).all()


def test_a_pole_that_a_zero_cancels_is_no_fold():
    coefficients = (-0.0887, 0.9391, 0, 0, -14.847, 0.1754, 2.2684, -19.359)  # has both near r = 0.66
    seen = cv2.projectPoints(np.array([[0.9, 0, 1]]), np.zeros(3), np.zeros(3), np.eye(3), np.array(coefficients))[0]
    assert Lens("standard", coefficients).undistort(seen[0])[0, 0] == pytest.approx(0.9, abs=1e-4)
