import numpy as np
import pytest

from fathomer import InputError
from fathomer.depth import read_calibration
from fathomer.depth.geometry.description import Description
from fathomer.depth.geometry.formats.finding import named_files
from tests.depth.rigs import D1, D2, K1, RIG, SIZE, write_json


def described(tmp_path, **changes):
    return Description.of_files(named_files(write_json(tmp_path / "rig.json", RIG | changes)))


def left_camera(description):
    return description.readings[0].cameras.left


def test_a_stated_size_scales_to_frames_of_its_shape_only(tmp_path):
    description = described(tmp_path, size=SIZE)
    assert left_camera(description.fitted((320, 240))).focal_px == 300
    with pytest.raises(InputError, match=r"another aspect ratio.*--calibration-crop"):
        description.fitted((640, 360))


@pytest.mark.parametrize("size", [(320, 240), (480, 360), (1280, 960)])
def test_without_a_size_resized_frames_are_noticed(tmp_path, size):
    with pytest.raises(InputError, match=r"--calibration-size.*--calibration-crop"):
        described(tmp_path).fitted(size)
    assert left_camera(described(tmp_path).with_size(SIZE).fitted(size)).focal_px == 600 * size[0] / 640


@pytest.mark.parametrize("stated", [{}, {"size": SIZE}])
def test_a_crop_moves_the_principal_point_and_keeps_the_focal_length(tmp_path, stated):
    cropped = described(tmp_path, **stated).cropped((40, 100, 400, 300))
    camera, halved = left_camera(cropped.fitted((400, 300))), left_camera(cropped.fitted((200, 150)))
    assert (camera.focal_px, camera.centre_x_px, camera.centre_y_px, halved.focal_px) == (600, 270, 145, 300)


def test_a_crop_lies_inside_the_calibrated_frames(tmp_path):
    with pytest.raises(InputError, match="reaches outside its 640x480"):
        described(tmp_path, size=SIZE).cropped((300, 0, 400, 300))


@pytest.mark.parametrize("stated", [{}, {"size": SIZE}])
def test_a_matrix_in_shares_of_the_frame_is_refused(tmp_path, stated):
    shares = K1 / [[640], [480], [1]]
    with pytest.raises(InputError, match=r"0\.9375 px is not plausible.*in pixels"):
        described(tmp_path, K1=shares, K2=shares, **stated).fitted(SIZE)


@pytest.mark.parametrize(
    ("coefficients", "lens"),
    [([0, 0, 0, 0], "standard"), ([-0.35, 0.1, 0.001, 0], "standard"), ([-0.05, 0.2, -0.3, 0.1], "fisheye")],
)
def test_values_that_only_one_lens_model_can_have_settle_it(tmp_path, coefficients, lens):
    file = write_json(tmp_path / "rig.json", RIG | {"D1": coefficients, "D2": coefficients})
    assert read_calibration(file, SIZE).raw[0].lens_model == lens


def test_otherwise_four_coefficients_need_their_model_named(tmp_path):
    four = RIG | {"D1": D1[:4] / 10, "D2": D2[:4] / 10}
    with pytest.raises(InputError, match="--lens fisheye"):
        read_calibration(write_json(tmp_path / "rig.json", four), SIZE)
    by_option = read_calibration(tmp_path / "rig.json", SIZE, lens="fisheye")
    assert by_option == read_calibration(write_json(tmp_path / "named.json", four | {"model": "Fisheye"}), SIZE)
    corner = np.array([[0.0, 0.0]])
    standard = read_calibration(tmp_path / "rig.json", SIZE, lens="standard")
    assert by_option.camera.rays(corner)[0, 0] / standard.camera.rays(corner)[0, 0] > 1.15


def test_raw_cameras_say_nothing_of_frames_that_others_rectified(tmp_path):
    with pytest.raises(InputError, match="rectified frames' own calibration"):
        read_calibration(write_json(tmp_path / "rig.json", RIG), SIZE, raw=False)


def test_a_zed_file_needs_the_video_mode_where_the_size_does_not_say(real):
    description = Description.of_files(named_files(real / "calibration/as-published/zed/SN1267.conf"))
    assert left_camera(description.fitted((1920, 1080))).focal_px == 1400.71
    with pytest.raises(InputError, match="several sizes"):
        description.fitted((640, 360))
    assert left_camera(description.with_size((1280, 720)).fitted((640, 360))).focal_px == 700.357 / 2
