import numpy as np
import pytest

from fathomer.depth.details import Scale
from fathomer.depth.geometry.description import Description, calibration_of
from fathomer.depth.geometry.rig import Calibration, RectifiedRig


def test_a_plane_keeps_its_millimetres_through_a_resize_and_a_crop():
    rig = RectifiedRig(
        focal_px=800, focal_y_px=800, centre_x_px=319.5, centre_y_px=239.5, baseline_mm=5, disparity_offset_px=10
    )
    calibration = Calibration(size=(640, 480), rig=rig)
    assert calibration.resized((320, 120)).rig.depth_mm(np.array([20.0])) == pytest.approx(80)  # 800 x 5 / (40 + 10)
    window = calibration.windowed((100, 40, 320, 240), (160, 120)).rig
    assert (window.centre_x_px, window.centre_y_px, window.focal_px) == (109.5, 99.5, 400)
    assert np.isnan(rig.depth_mm(np.array([-10.0]))).all()


def test_parallax_does_not_depend_on_the_baseline():
    rigs = [calibration_of(Description.of_rig(500, baseline, (400, 300)).readings[0]) for baseline in (4, 8)]
    values = [Scale.of(rig, 4, 400).parallax(rig.rig.disparity_px(np.array(50.0))) for rig in rigs]
    assert values == pytest.approx([0.1, 0.1])
