import cv2
import numpy as np
import pytest

from fathomer import InputError
from fathomer.depth import Calibration, check, read_calibration
from fathomer.depth.data.capture import Capture
from fathomer.depth.data.fitting import calibration_for
from fathomer.depth.data.options import RigOptions
from fathomer.depth.data.simulation.footage import Eye, simulate_pairs
from fathomer.depth.geometry.cameras import ray_image
from fathomer.depth.geometry.rig import RectifiedRig
from tests.depth.rigs import read_clip, write_json
from tests.support import write_eyes

SIZE = 320, 256


def fitted(pictures=None, size=SIZE, **options):
    return calibration_for(RigOptions.of(options), Capture(eye_size=size), pictures)


def rig_object(**changes):
    values = {"focal_px": 300, "focal_y_px": 300, "centre_x_px": 160, "centre_y_px": 128, "baseline_mm": 5}
    return Calibration(size=SIZE, rig=RectifiedRig(**values | changes))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"focal_px": 4.2, "baseline_mm": 5}, "4.2 px is not plausible.*in pixels, not in millimetres"),
        ({"focal_px": 1e6, "baseline_mm": 5}, "not plausible"),
        ({"focal_px": 300, "baseline_mm": 0.005}, "in metres, it means 5 mm"),
        ({"focal_px": 300, "baseline_mm": 5000}, "not plausible"),
        ({"calibration": rig_object(), "baseline_mm": 0.005}, "in metres"),
        ({"calibration": rig_object(baseline_mm=0.005)}, "in metres"),
        ({"calibration": rig_object(focal_px=0.9, focal_y_px=0.9)}, "in pixels"),
        ({"calibration": np.eye(3)}, "from_matrices"),
    ],
)
def test_an_implausible_rig_is_refused_however_it_is_given(options, message):
    with pytest.raises(InputError, match=message):
        fitted(**options)


def test_an_object_serves_as_its_file_does(tmp_path, raw_pair):
    file = write_json(tmp_path / "rig.json", raw_pair[0] | {"size": SIZE})
    rig = read_calibration(file)
    assert fitted(calibration=rig) == rig == fitted(calibration=file)
    assert fitted(size=(160, 128), calibration=rig) == fitted(size=(160, 128), calibration=[file])


def test_pixels_that_are_not_square_have_two_focal_lengths():
    options = RigOptions(focal_px=300, baseline_mm=5)
    assert calibration_for(options, Capture(eye_size=SIZE), pixel_aspect=4 / 3).rig.focal_y_px == 400


def film(matrix, coefficients, lens):
    """OpenCV's matrices of a wide rig whose eyes have different centres, and a simulated pair from it."""
    other = matrix + np.array([[0, 0, 12], [0, 0, -4], [0, 0, 0]])
    parts = {"K1": matrix, "D1": coefficients, "K2": other, "D2": coefficients, "R": np.eye(3), "T": [-7, 0, 0]}
    left, right = Calibration.from_matrices(**parts, size=SIZE, lens=lens).raw
    eyes = Eye(ray_image(left, SIZE)), Eye(ray_image(right, SIZE), (7, 0, 0))
    return parts, next(simulate_pairs(eyes, 1, 1, 2))[:2]


@pytest.mark.parametrize("lens", ["standard", "fisheye"])
def test_the_footage_says_which_lens_model_four_coefficients_belong_to(tmp_path, lens):
    parts, pictures = film(np.array([[250.0, 0, 155], [0, 250, 130], [0, 0, 1]]), [-0.02, 0.004, 0.001, 0], lens)
    file = write_json(tmp_path / "rig.json", parts)
    assert fitted(pictures, calibration=file).raw[0].lens_model == lens
    with pytest.raises(InputError, match="--lens"):
        fitted(calibration=file)


def test_the_footage_says_which_way_a_pose_is_stated(tmp_path, raw_pair):
    parts, (left, right, _) = raw_pair
    true = Calibration.from_matrices(*parts.values(), SIZE)
    inverse = parts | {"R": parts["R"].T, "T": -parts["R"].T @ parts["T"][0]}
    only_k_transposed = parts | {"M1": parts["M1"].T, "M2": parts["M2"].T}
    for stated in (inverse, only_k_transposed):
        found = fitted((left, right), calibration=write_json(tmp_path / "rig.json", stated))
        np.testing.assert_allclose(found.raw[1].rotation, true.raw[1].rotation, atol=1e-9)


def test_a_file_of_both_kinds_serves_raw_frames_and_frames_that_its_tool_rectified(tmp_path, raw_pair):
    parts, (left, right, _) = raw_pair
    cameras = (parts["M1"], parts["D1"]), (parts["M2"], parts["D2"])
    r1, r2, p1, p2, *_ = cv2.stereoRectify(*cameras[0], *cameras[1], SIZE, parts["R"], parts["T"].T, alpha=0)
    rectified = [
        cv2.remap(image, *cv2.initUndistortRectifyMap(*camera, turn, p, SIZE, cv2.CV_32FC1), cv2.INTER_LINEAR)
        for image, camera, turn, p in zip((left, right), cameras, (r1, r2), (p1, p2), strict=True)
    ]
    file = write_json(tmp_path / "rig.json", parts | {"P1": p1, "P2": p2})
    assert fitted((left, right), calibration=file).raw is not None
    found = fitted(tuple(rectified), calibration=file)
    assert found.raw is None and found.rig.focal_px == p1[0, 0]
    with pytest.raises(InputError, match="line up better untouched"):
        fitted(tuple(rectified), calibration=write_json(tmp_path / "raw.json", parts))


def test_cropped_frames_keep_their_true_points(tmp_path, raw_pair):
    parts, (left, right, _) = raw_pair
    folder = write_eyes(tmp_path / "cropped", [(left[64:, 80:], right[64:, 80:])])
    file = write_json(tmp_path / "rig.json", parts)
    with pytest.raises(InputError, match="--calibration-crop X,Y,W,H"):
        check(folder, calibration=file)
    assert check(folder, calibration=file, calibration_crop="80,64,240,192").row_error_px < 0.25
    camera = read_clip(folder, calibration=file, calibration_crop=(80, 64, 240, 192))[0].calibration.camera
    whole = read_calibration(file, SIZE).camera
    np.testing.assert_allclose(camera.rays(np.array([[10.0, 20.0]])), whole.rays(np.array([[90.0, 84.0]])))
