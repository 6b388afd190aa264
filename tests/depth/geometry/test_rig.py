import numpy as np
import pytest

from fathomer import InputError
from fathomer.depth import read_calibration
from fathomer.depth.details import Scale
from fathomer.depth.geometry.description import Description, calibration_of
from fathomer.depth.geometry.rig import Calibration, RectifiedRig
from tests.depth.rigs import D1, D2, K1, K2, RIG, SIZE, TURN, R, T, write_json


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


def test_matrices_from_memory_give_what_their_file_gives(tmp_path):
    from_file = read_calibration(write_json(tmp_path / "rig.json", RIG), SIZE)
    assert Calibration.from_matrices(K1, D1[None], K2.tolist(), D2, R, T[:, None], SIZE) == from_file
    assert Calibration.from_matrices(K1, D1, K2, D2, TURN, T, SIZE) == from_file


def test_cameras_that_share_their_rows_need_no_rectifying():
    shifted = K1 + np.array([[0, 0, 20], [0, 0, 0], [0, 0, 0]])
    calibration = Calibration.from_matrices(K1, np.zeros(5), shifted, np.zeros(5), np.eye(3), [-4, 0, 0], SIZE)
    assert calibration.raw is None and calibration.rig.disparity_offset_px == 20


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"T": T / 1000}, "in metres, it means 4.50"),
        ({"T": T * 1000}, "not plausible"),
        ({"K1": K1 / [[640], [480], [1]]}, "in pixels, not in millimetres or as a share"),
        ({"K1": K1.T}, "not a camera matrix"),
        ({"D1": D1[:4], "D2": D2[:4]}, 'lens="fisheye"'),
        ({"D2": D2[:3]}, "cannot have 3 distortion coefficients"),
        ({"R": [0.8, 1.7, 0.2]}, "rotation vector in radians"),
        ({"K1": [[600, 0, 0.5], [0, 600, 0.5], [0, 0, 1]]}, "the frame's corner"),
        ({"R": 2 * R}, "not a rotation"),
        ({"T": T[::-1]}, "not side by side"),
        ({"K2": D2}, "5 numbers instead of 9"),
        ({"T": [np.nan, 0, 0]}, "not a usable number"),
    ],
)
def test_matrices_that_no_rig_has_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        Calibration.from_matrices(**RIG | change, size=SIZE)
