import csv

import cv2
import numpy as np
import pytest
import scipy.io
import yaml

from fathomer import InputError
from fathomer.depth import Calibration, read_calibration
from fathomer.depth.geometry.description import Description
from fathomer.depth.geometry.formats.finding import named_files
from tests.depth.rigs import D1, D2, K1, K2, RIG, SIZE, TURN, R, T, write_json

POSE = np.vstack([np.column_stack([R, T]), [0, 0, 0, 1]])
POSE_M = POSE * [[1, 1, 1, 0.001]] + np.diag([0, 0, 0, 0.999])


def numbers_of(calibration):
    cameras = [
        [*camera.matrix.ravel(), *camera.distortion[:5], *camera.rectified_from_raw] for camera in calibration.raw
    ]
    return [*cameras[0], *cameras[1], calibration.rig.baseline_mm]


def assert_is_the_rig(files, size=SIZE):
    expected = Calibration.from_matrices(*RIG.values(), SIZE)
    np.testing.assert_allclose(numbers_of(read_calibration(files, size)), numbers_of(expected), atol=1e-5)


def test_files_as_their_tools_publish_them(real):
    folder = real / "calibration/as-published"
    rows = list(csv.DictReader((folder / "expected.csv").read_text().splitlines()))
    assert len(rows) == 14
    for row in rows:
        file, size, baseline_mm = folder / row["file"], tuple(map(int, row["size"].split("x"))), None
        if "T in metres" in row["note"]:
            with pytest.raises(InputError, match=r"states no unit.*62\.7295 mm"):
                read_calibration(file, size)
            baseline_mm = 62.7295
        calibration = read_calibration(file, size, baseline_mm=baseline_mm)
        named_left = calibration.cameras.right if ">0" in row["note"] else calibration.cameras.left
        found = calibration.rig.baseline_mm, named_left.focal_px, getattr(named_left, "distortion", [0])[0]
        expected = [float(row[column]) for column in ("baseline_mm", "left_focal_px", "left_k1")]
        assert found == pytest.approx(expected, rel=1e-4), file
        assert ("fisheye" in calibration.describe()) == ("fisheye" in row["note"])
        if "no size" not in row["note"] and "zed" not in row["file"]:
            assert read_calibration(file, baseline_mm=baseline_mm).size == size


def test_three_tools_files_of_one_rig_agree(real):
    names = "orbslam2/EuRoC.yaml", "orbslam3/EuRoC.yaml", "kalibr/camchain-imucam-euroc.yaml"
    rigs = [read_calibration(real / "calibration/as-published" / name).raw for name in names]
    between = [right.rotation.T @ left.rotation for left, right in rigs]
    np.testing.assert_allclose(between[1:], [between[0]] * 2, atol=1e-6)


@pytest.mark.parametrize(
    ("files", "size", "raw", "baseline_mm", "focal_px"),
    [
        ("calibration/endovis/*", None, True, 4.350, 1084.21),
        ("calibration/kitti/*", None, False, 532.7, 721.54),
        ("calibration/kitti/*", None, True, 532.7, 959.79),
        ("calibration/opencv-one-file/*", (1280, 1024), True, 4.1435, 1035.31),
        ("calibration/orbslam/hamlyn6.yaml", None, False, 5.379, 695.88),
        ("calibration/ros/stereo_*", None, True, 62.02, 611.74),
        ("calibration/ros/stereo_*", None, False, 62.02, 573.78),
        ("calibration/ros/VU_*", None, True, 12.656, 791.72),  # its "left" camera is on the right
        ("calibration/servct/*", (720, 576), False, 5.450, 996.40),
        ("stereo/phantom-raw/calib*", (360, 288), True, 5.521, 391.66),
        ("stereo/middlebury/Piano/calib.txt", None, False, 178.089, 713.19),
    ],
)
def test_data_sets_files(real, files, size, raw, baseline_mm, focal_px):
    calibration = read_calibration(sorted(real.glob(files)), size, raw)
    assert (calibration.raw is not None) == raw
    found = calibration.rig.baseline_mm, calibration.camera.focal_px
    assert found == pytest.approx((baseline_mm, focal_px), rel=1e-3)


def test_a_baseline_in_unknown_units_needs_the_true_one(real):
    files = real / "calibration/opencv-two-files"
    with pytest.raises(InputError, match=r"0\.3629 mm.*--baseline-mm"):
        read_calibration(files, (640, 480))
    assert read_calibration(files, (640, 480), baseline_mm=9).rig.baseline_mm == pytest.approx(9)


@pytest.mark.parametrize(
    "names",
    [
        "M1 D1 M2 D2 R T",
        "mtxL distL mtxR distR Rot Trans",
        "cameraMatrix1 dist1 cameraMatrix2 dist2 R T",
        "K0 D0 K1 D1 rotation translation",
        "IntrinsicMatrix1 DistortionCoefficients1 IntrinsicMatrix2 DistortionCoefficients2 RotationMatrix Translation",
        "left_camera_matrix left_dist_coefs right_camera_matrix right_dist_coefs R_lr T_lr",
        "KL DL KR DR R T",
        "cmtx0 distC0 cmtx1 distC1 R_21 t_21",
        "K_left distortion_coefficents_left K_right distortion_coefficents_right R_stereo T_stereo",
        "left.K left.D right.K right.D right.R right.T",
        "camera_matrix.left distortion.left camera_matrix.right distortion.right stereo.R stereo.T",
    ],
)
def test_matrices_are_found_under_the_names_that_people_give_them(tmp_path, names):
    others = {"E": R, "F": R * 2, "roi1": [0, 0, 640, 480], "rms": 0.3, "board": {"size": [9, 6], "width": 9}}
    assert_is_the_rig(write_json(tmp_path / "rig.json", dict(zip(names.split(), RIG.values(), strict=True)) | others))


def intrinsics(matrix):
    return [matrix[0, 0], matrix[1, 1], matrix[0, 2], matrix[1, 2]]


def scalars(matrix, distortion):
    names = ["fx", "fy", "cx", "cy", "k1", "k2", "p1", "p2", "k3"]
    return dict(zip(names, [*intrinsics(matrix), *distortion], strict=True))


def kalibr_camera(matrix, distortion):
    return {"intrinsics": intrinsics(matrix), "distortion_coeffs": distortion, "distortion_model": "radtan"}


BODY = np.vstack([np.column_stack([cv2.Rodrigues(np.array([0.5, 1, -0.3]))[0], [0.1, 0.2, 0.3]]), [0, 0, 0, 1]])
STATEMENTS = {
    "rotation vector": RIG | {"R": TURN},
    "numbers as text": RIG | {"T": [str(value) for value in T]},
    "a nominal baseline": RIG | {"baseline_mm": 5},
    "a unit key": RIG | {"T": T / 1000, "units": "Metres"},
    "a unit in the key": {key: RIG[key] for key in list(RIG)[:5]} | {"T_cm": T / 10},
    "a baseline with its unit": RIG | {"T": T / 25, "baseline": f"{np.linalg.norm(T)} mm"},
    "scalars": {"left": scalars(K1, D1), "right": scalars(K2, D2), "extrinsics": POSE},
    "a list of cameras": {
        "data": {
            "intrinsics": [{"f": intrinsics(k)[:2], "c": intrinsics(k)[2:], "k": d} for k, d in ((K1, D1), (K2, D2))],
            "extrinsics": {"om": TURN, "T": T},
        }
    },
    "transposed, as MATLAB's": RIG | {"K1": K1.T, "K2": K2.T, "R": R.T},
    "Kalibr": {"cam0": kalibr_camera(K1, D1), "cam1": kalibr_camera(K2, D2) | {"T_cn_cnm1": POSE_M}},
    "Kalibr, from the IMU": {
        "cam0": kalibr_camera(K1, D1) | {"T_cam_imu": BODY},
        "cam1": kalibr_camera(K2, D2) | {"T_cam_imu": POSE_M @ BODY},
    },
    "ORB-SLAM3's first form": {
        "Camera": scalars(K1, D1) | {"bf": 2.7},
        "Camera2": scalars(K2, D2),
        "Tlr": np.linalg.inv(POSE_M)[:3],
    },
}


@pytest.mark.parametrize("form", STATEMENTS)
def test_ways_to_state_one_rig(tmp_path, form):
    assert_is_the_rig(write_json(tmp_path / "rig.json", STATEMENTS[form]))


@pytest.mark.parametrize("size", [{"image_size": [480, 640]}, {"imageSize": [640, 480]}, {"resolution": "640x480"}])
def test_a_size_in_either_order(tmp_path, size):
    assert read_calibration(write_json(tmp_path / "rig.json", RIG | size)).size == SIZE


def test_matlabs_stereo_parameters(tmp_path):
    def camera(matrix, lens):
        from_one = matrix + np.array([[0, 0, 1], [0, 0, 1], [0, 0, 0]])
        coefficients = {"RadialDistortion": lens[[0, 1, 4]], "TangentialDistortion": lens[2:4]}
        return {"IntrinsicMatrix": from_one.T, "ImageSize": [480, 640], "WorldUnits": "millimeters"} | coefficients

    cameras = {"CameraParameters1": camera(K1, D1), "CameraParameters2": camera(K2, D2)}
    scipy.io.savemat(tmp_path / "a.mat", {"s": cameras | {"RotationOfCamera2": R.T, "TranslationOfCamera2": T}})
    assert_is_the_rig(tmp_path / "a.mat", size=None)


def test_a_file_for_each_camera(tmp_path):
    for name, values in {
        "left": {"mtx": K1, "dist": D1},
        "right": {"mtx": K2, "dist": D2},
        "pose": {"R": R, "T": T},
    }.items():
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump({key: value.tolist() for key, value in values.items()}))
    assert_is_the_rig(tmp_path)


def test_eurocs_folder_for_each_camera(tmp_path):
    files = []
    for name, matrix, lens, pose in (("cam0", K1, D1, BODY), ("cam1", K2, D2, POSE_M @ BODY)):
        (tmp_path / name).mkdir()
        values = kalibr_camera(matrix, lens) | {"T_BS": {"rows": 4, "cols": 4, "data": np.linalg.inv(pose).ravel()}}
        files.append(write_json(tmp_path / name / "sensor.yaml", values))
    assert_is_the_rig(files)


def test_a_file_for_each_matrix(tmp_path):
    for name, value in RIG.items():
        np.save(tmp_path / name, value)
    assert_is_the_rig(tmp_path)


def rows(*blocks):
    return "\r\n".join(" ".join(map(str, row)) for block in blocks for row in np.atleast_2d(block))


def test_hamlyns_text_files(tmp_path):
    (tmp_path / "Left_Camera_Calibration_Intrinsic.txt").write_text(rows(K1, D1))
    (tmp_path / "Right_Camera_Calibration_Intrinsic.txt").write_text("Right camera\n" + rows(K2, D2))
    (tmp_path / "camera_extrinsic.txt").write_text(rows(R, T))
    assert_is_the_rig(tmp_path)


def test_rectified_hamlyns_one_camera(tmp_path):
    (tmp_path / "intrinsics.txt").write_text(rows(K1 @ np.eye(3, 4)))
    assert (
        read_calibration(tmp_path, SIZE, baseline_mm=5).describe()
        == "rectified 640x480, focal 600.0 px, baseline 5.000 mm"
    )
    (tmp_path / "extrinsics.txt").write_text(rows(POSE[:3]))
    assert read_calibration(tmp_path, SIZE).describe() == "rectified 640x480, focal 600.0 px, baseline 4.501 mm"


def test_kitti_odometry_has_a_colour_pair_and_a_grey_one(tmp_path):
    lines = [f"P{n}: 700 0 607 {-700 * x} 0 700 185 0 0 0 1 0" for n, x in enumerate([0, 0.537, -0.06, 0.47])]
    (tmp_path / "calib.txt").write_text("\n".join([*lines, "Tr: 0 -1 0 0 0 0 -1 0 1 0 0 -0.3"]))
    assert read_calibration(tmp_path, (1241, 376)).rig.baseline_mm == pytest.approx(530)
    grey = Description.of_files(named_files(tmp_path)).for_left_folder("image_0")
    assert [reading.cameras.baseline_mm for reading in grey.readings] == pytest.approx([537])


def without(*keys):
    return {key: value for key, value in RIG.items() if key not in keys}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (without("D1", "D2") | {"lensA": D1, "lensB": D2}, "lensA, lensB may hold it"),
        (without("D1", "D2") | {"radial_k": 0.1}, "radial_k may hold it"),
        ({"K": K1, "lensA": D1, "baseline": 5}, "lensA may hold it"),
        (STATEMENTS["scalars"] | {"left": scalars(K1, D1) | {"k1": None}}, "left.k2 but no k1"),
        (without("D2"), "only one camera"),
        (without("R", "T") | {"Versatz": T}, r"Missing: the pose.*Keys found: K1, D1, K2, D2, Versatz"),
        (RIG | {"M1": K2}, "K1 and M1 disagree"),
        (RIG | {"distortion_model": "fov"}, "fov lens model is not supported"),
        (RIG | {"camera_model": "omni"}, "omni lens model is not supported"),
        (RIG | {"xi1": 1.2, "xi2": 1.2}, "omnidirectional lens model is not supported"),
        (without("D1", "D2") | {"left": {"kappa": -0.3}}, "left.kappa may hold it"),
        (RIG | {"translation_unit": "squares"}, "squares, is not known"),
        (RIG | {"image_size": [640, None]}, "image_size is not a number"),
        (RIG | {"units": "squares"}, "squares, is not known"),
        (RIG | {"T": [-4.5, 0.1]}, "T has 2 numbers instead of 3"),
        ({"Camera": {"fx": 600, "fy": 600, "cx": 320, "cy": 240, "bf": 1200}}, "a baseline of 2 in m or mm"),
        ({"Camera": scalars(K1, D1) | {"bf": 3000}}, "Missing: the right camera"),
    ],
)
def test_what_is_not_understood_is_named(tmp_path, values, message):
    with pytest.raises(InputError, match=message):
        read_calibration(write_json(tmp_path / "rig.json", values), SIZE)


def test_a_rig_that_states_no_distortion_says_so(tmp_path, caplog):
    assert not any(read_calibration(write_json(tmp_path / "rig.json", without("D1", "D2")), SIZE).raw[0].distortion)
    assert "states no lens distortion" in caplog.text


def test_a_zed_file_has_the_signs_of_its_makers_sample(tmp_path):
    camera = "fx=700\nfy=700\ncx=640\ncy=360\nk1=-0.17\nk2=0.025\np1=0\np2=0\n"
    stereo = "Baseline=120\nTY=0.4\nTZ=-0.7\nRX_HD=-0.003\nCV_HD=0.02\nRZ_HD=0.001\n"
    (tmp_path / "SN1.conf").write_text(f"[LEFT_CAM_HD]\n{camera}[RIGHT_CAM_HD]\n{camera}[STEREO]\n{stereo}")
    matrix, lens = np.array([[700, 0, 640], [0, 700, 360], [0, 0, 1.0]]), np.array([-0.17, 0.025, 0, 0, 0])
    turn, shift = cv2.Rodrigues(np.array([-0.003, 0.02, 0.001]))[0], np.array([[-120], [0.4], [-0.7]])
    expected = cv2.stereoRectify(matrix, lens, matrix, lens, (1280, 720), turn, shift)[:2]
    cameras = read_calibration(tmp_path / "SN1.conf", size=(1280, 720)).raw
    np.testing.assert_allclose([camera.rotation for camera in cameras], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("of_mode", "common", "lens", "coefficients"),
    [
        (
            "",
            "k1=-1.4 k2=2.6 k3=0.1 k4=-1.3 k5=2.5 k6=0.2 p1=0 p2=0",
            "standard",
            (-1.4, 2.6, 0, 0, 0.1, -1.3, 2.5, 0.2),
        ),
        ("k1=0.15 k2=0.03 k3=0.01 k4=-0.02", "", "fisheye", (0.15, 0.03, 0.01, -0.02)),
    ],
)
def test_later_zed_cameras_keep_their_distortion(tmp_path, of_mode, common, lens, coefficients):
    eyes = [f"[{eye}_CAM_HD] fx=532 fy=532 cx=638 cy=369 {of_mode} [{eye}_DISTO] {common}" for eye in ("LEFT", "RIGHT")]
    text = " ".join([*eyes, "[STEREO] Baseline=120 RX_HD=0.002 CV_HD=0 RZ_HD=0"])
    (tmp_path / "SN1.conf").write_text(text.replace(" ", "\n"))
    for camera in read_calibration(tmp_path / "SN1.conf").raw:
        assert (camera.lens_model, camera.distortion) == (lens, coefficients)
