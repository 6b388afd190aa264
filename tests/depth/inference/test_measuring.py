import cv2
import numpy as np
import pytest

from fathomer import InputError
from fathomer.depth.geometry.cameras import ray_image
from tests.depth.inference.support import CAMERA, prediction_of

RAYS = ray_image(CAMERA, (240, 192)).astype(float)


def pixel_of(x, y, z):
    return 120 + 200 * x / z, 96 + 200 * y / z


def test_points_and_distances_on_a_wall():
    result = prediction_of(np.full((192, 240), 50))
    assert result.point((160, 56)).tolist() == pytest.approx([10, -10, 50])
    np.testing.assert_allclose(result.points()[56, 160], [10, -10, 50], atol=1e-3)
    assert result.distance((100, 96), (140, 96)) == pytest.approx((10, 0.2))
    assert result.surface_length([(100, 96), (140, 96), (140, 116)]).value == pytest.approx(15)


def test_a_concave_polygon_on_a_slope_has_its_true_area_in_either_order():
    result = prediction_of(60 / (1 - 0.75 * RAYS[..., 0]))  # z = 60 + 0.75 x, which stretches areas by 1.25
    outline = [(-15, -12), (15, -12), (15, 0), (0, 0), (0, 12), (-15, 12)]
    polygon = [pixel_of(x, y, 60 + 0.75 * x) for x, y in outline]
    area = result.area(polygon)
    assert area.value == pytest.approx(1.25 * (30 * 12 + 15 * 12), rel=0.01)
    assert area.uncertainty == pytest.approx(2 * 0.02 * area.value, rel=0.3)
    assert result.area(polygon[::-1]) == pytest.approx(area)


def test_an_arc_and_a_cap_of_a_ball():
    squares = (RAYS**2).sum(axis=2)
    result = prediction_of((70 - np.sqrt((70**2 - squares * (70**2 - 25**2)).clip(0))) / squares)
    angle = 0.7
    across, depth = 25 * np.sin(angle), 70 - 25 * np.cos(angle)
    rim = [pixel_of(across * np.cos(turn), across * np.sin(turn), depth) for turn in np.arange(60) * np.pi / 30]
    assert result.distance(rim[0], rim[30]).value == pytest.approx(2 * across, rel=0.005)
    assert result.surface_length([rim[0], rim[30]]).value == pytest.approx(2 * 25 * angle, rel=0.005)
    assert result.area(rim).value == pytest.approx(2 * np.pi * 25**2 * (1 - np.cos(angle)), rel=0.01)


def test_error_bars_hold_the_truth_under_smooth_errors():
    rng, truth = np.random.default_rng(0), 60 / (1 - 0.5 * RAYS[..., 0])
    path = [(60, 50), (150, 70), (170, 150)]

    def measures(depth):
        result = prediction_of(depth)
        return np.array([result.distance(*path[:2]), result.surface_length(path), result.area(path)])

    true_values, scores = measures(truth)[:, 0], []
    for _ in range(100):
        local = cv2.resize(rng.normal(size=(3, 3)), (240, 192), interpolation=cv2.INTER_CUBIC)
        errors = 0.87 * rng.normal() + 0.5 * local
        values, uncertainties = measures(truth * (1 + 0.02 * errors)).T
        scores.append(np.abs(values - true_values) / uncertainties)
    assert (np.mean(np.array(scores) < 1.96, axis=0) >= 0.88).all()
    assert (np.median(scores, axis=0) > 0.3).all()


def test_a_figure_across_an_edge_is_doubted_and_one_across_a_hole_is_unknown():
    depth = np.full((192, 240), 50.0)
    depth[:, 150:], depth[20:40, 60:80] = 70, np.nan
    result = prediction_of(depth)
    assert result.surface_length([(100, 96), (200, 96)]).uncertainty > 20
    assert np.isnan(result.surface_length([(40, 30), (100, 30)])).all()
    assert np.isnan(result.area([(40, 10), (100, 10), (70, 60)])).all()
    assert result.distance((40, 30), (100, 30)).value == pytest.approx(15)


@pytest.mark.parametrize("polygon", [[(0, 0), (9, 9)], [(0, 0), (9, 9), (240, 9)], [(0, 0), (9, 9), (np.nan, 9)]])
def test_too_few_pixels_or_one_outside_are_refused(polygon):
    with pytest.raises(InputError, match="pixel"):
        prediction_of(np.full((192, 240), 50)).area(polygon)
