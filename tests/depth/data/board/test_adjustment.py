import cv2
import numpy as np
import pytest

from fathomer.depth.data.board.adjustment import TRANSLATION, fit_rig
from fathomer.depth.data.board.patterns import View, parse_board

CORNERS = parse_board("6x5:5").corners_mm
SIZE = 1280, 1024


def views_of(model, coefficients, focal_px, distance_mm, noise_seed):
    """Eight poses of a board before a rig with a baseline of 4 mm, with 0.3 px of noise."""
    matrix = np.array([[focal_px, 0, 620], [0, focal_px, 520], [0, 0, 1.0]])
    poses, noise, views = np.random.default_rng(0), np.random.default_rng(noise_seed), []
    for number in range(8):
        turn, place = poses.uniform(-0.5, 0.5, 3), poses.uniform(-10, 10, 3) + np.array([-10, -10, distance_mm])
        eyes = [
            model.projectPoints(CORNERS[:, None].astype(float), turn, place - (x, 0, 0), matrix, coefficients)
            for x in (0, 4)
        ]
        seen = [eye[0].reshape(-1, 2) + noise.normal(0, 0.3, (len(CORNERS), 2)) for eye in eyes]
        views.append(View(str(number), CORNERS, *np.float32(seen)))
    return views


def test_the_deviations_are_the_scatter_of_repeated_calibrations():
    lens = np.array([-0.2, 0.05, 0, 0])
    fits = [fit_rig(views_of(cv2, lens, 1000, 60, seed), SIZE, "standard") for seed in range(20)]
    scatter = np.std([fit.parameters for fit in fits], axis=0)
    assert np.all((fits[0].deviations / scatter > 0.5) & (fits[0].deviations / scatter < 2))
    assert np.mean([fit.parameters[0] for fit in fits]) == pytest.approx(1000, abs=scatter[0])
    assert fits[0].error_px == pytest.approx(0.3 * 2**0.5, rel=0.1)


def test_a_fisheye_fits_its_own_model_best():
    views = views_of(cv2.fisheye, np.array([0.02, -0.01, 0, 0]), 450, 25, 0)
    fisheye, standard = fit_rig(views, SIZE, "fisheye"), fit_rig(views, SIZE, "standard")
    assert fisheye.error_px < 0.45 and standard.error_px > 2 * fisheye.error_px
    assert (fisheye.parameters[0], fisheye.parameters[TRANSLATION][0]) == pytest.approx((450, -4), rel=0.01)
