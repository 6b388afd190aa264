"""`register`, on files, arrays and fans."""

import csv
from pathlib import Path

import cv2
import numpy as np
import pytest

import fathomer
from fathomer.core.errors import InputError
from fathomer.io.images import write_image
from fathomer.sonar import Motion, as_fan, register
from fathomer.sonar.data.simulation.recordings import SonarPose
from fathomer.sonar.data.simulation.sensor import GEOMETRY, SimulatedSonar
from fathomer.sonar.mapping.rigid import moved, turn_about
from tests.sonar.mapping.simulated import fans, gap, pings, true_motion

STEP = SonarPose(1, 2, 0.5), SonarPose(1.4, 2.4, 0.58)


@pytest.mark.parametrize("turn_deg", [0, 12, 100])
def test_the_matrix_is_between_the_given_images_at_any_turn(turn_deg, tmp_path):
    a, b = (fan.image for fan in fans([STEP[0]] * 2))
    matrix = turn_about(np.radians(turn_deg), np.array([290, 200]))
    matrix[:2, 2] += 14.3, -9.6
    result = register(a, cv2.warpAffine(b, matrix[:2], b.shape[::-1]), tmp_path)
    points = np.array([(200.0, 100), (380, 300)])
    assert result.ok and np.abs(moved(result.matrix, points) - moved(matrix, points)).max() < 0.5
    assert (tmp_path / "registration.png").exists()


def test_the_motion_is_the_second_sonars_pose_across_a_wide_baseline():
    poses = SonarPose(0, 0, 0), SonarPose(-8, 6, 1.3)
    a, b = fans(poses, SimulatedSonar(artefacts=True))
    result = register(a, b)
    assert (result.forward, result.starboard) == pytest.approx((6, -8), abs=0.2)
    assert result.turn_deg == pytest.approx(np.degrees(1.3), abs=1)
    assert (result.unit, result.scale) == ("m", 1)


def test_arrays_go_through_the_same_geometry_as_files(tmp_path):
    arrays, files = pings(STEP), [tmp_path / "a.png", tmp_path / "b.png"]
    for file, array in zip(files, arrays, strict=True):
        write_image(file, array)
    from_arrays = register(*arrays, **GEOMETRY.given())
    assert from_arrays.to_json() == register(*files, **GEOMETRY.given()).to_json()
    assert from_arrays.motion == pytest.approx(true_motion(*STEP), abs=0.05)


@pytest.mark.parametrize("zoom", [0.6, 1.12])
def test_an_unknown_scale_is_found(zoom):
    a, b = fans(STEP)
    result = register(a.image, cv2.resize(b.image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST))
    assert result.unit == "px" and result.scale == pytest.approx(1 / zoom, rel=0.005)
    assert result.forward * a.unit_per_px == pytest.approx(true_motion(*STEP).forward, abs=0.08)


def test_frames_that_state_different_ranges_register_in_metres():
    a, b = fans(STEP[:1])[0], fans(STEP[1:], SimulatedSonar(far_m=9))[0]
    result = register(a, b)
    assert result.scale == 1 and gap(b, result.motion, true_motion(*STEP)) < 0.02


def test_unrelated_and_featureless_frames_do_not_register():
    a, b = (fans([SonarPose(0, 0, 0)], seed=seed)[0].image[::2, ::2] for seed in (2, 3))
    speckle = (np.random.default_rng(0).rayleigh(50, (2, *a.shape)).clip(1, 255) * (a > 0)).astype(np.uint8)
    for pair in ((a, b), speckle, [np.sign(a) * 80] * 2, (a * 0, a), (a[:9, :9], a), (a[100:101, 140:141], a)):
        result = register(*pair, layout="fan", metres_per_px=0.06)
        assert not result.ok
        assert result.matrix is result.motion is result.covariance is result.forward is None


def test_an_option_that_would_do_nothing_is_refused(survey, cli):
    with pytest.raises(InputError, match=r"fov.*fans already"):
        register(*fans(STEP), fov_deg=70)
    with pytest.raises(InputError, match="Use fov_deg"):
        register(*pings(STEP), fov_dge=70)
    failed = cli("sonar", "register", survey / "00000.png", survey / "00001.png", "--engine", "torch", "--no-report")
    assert failed.status == 2 and "--model" in failed.err


def test_the_picture_replaces_no_input_and_no_file_of_the_users(tmp_path):
    a, b = fans(STEP)
    picture = tmp_path / "registration.png"
    write_image(picture, a.image)
    with pytest.raises(InputError, match="input"):
        register(picture, b.image, tmp_path, overwrite=True)
    with pytest.raises(InputError, match="--overwrite"):
        register(a, b, tmp_path)
    assert np.array_equal(cv2.imread(picture, cv2.IMREAD_GRAYSCALE), a.image)
    assert register(a, b, tmp_path, overwrite=True).ok and register(a, b, tmp_path).ok


def test_the_command_prints_the_motion_and_takes_a_stored_model(survey, cli):
    stored = Path(__file__).parents[3] / "stored" / "descriptors-v1"
    frames = survey / "00000.png", survey / "00001.png"
    printed = cli("sonar", "register", *frames, "--model", stored, "--no-report", "--json").json
    assert printed["ok"] and printed["unit"] == "m" and printed["forward"] == pytest.approx(0.63, abs=0.01)
    assert np.shape(printed["matrix"]) == (2, 3) and np.shape(printed["covariance"]) == (3, 3)


def test_a_model_without_place_descriptors_is_refused():
    with pytest.raises(InputError, match="cannot tell places"):
        register(*fans(STEP), matcher=fathomer.load_matcher("band-pass"))


@pytest.mark.slow
def test_a_real_harbour_registers_across_wide_baselines_and_not_on_its_stripes(real):
    folder = real / "sonar/harbour"
    with (folder / "pairs.csv").open() as file:
        pairs = list(csv.DictReader(file))
    frames = {path.name: as_fan(path, far_m=48.29) for path in (folder / "frames").glob("*.png")}
    for pair in [pair for pair in pairs if pair["kind"] == "disjoint"][::5]:
        assert not register(frames[pair["a"]], frames[pair["b"]]).ok
    errors_m = []
    for pair in [pair for pair in pairs if pair["kind"] == "shared"]:
        result = register(frames[pair["a"]], frames[pair["b"]])
        if result.ok:
            truth = Motion(float(pair["forward_m"]), float(pair["starboard_m"]), float(pair["turn_deg"]))
            errors_m.append(gap(frames[pair["b"]], result.motion, truth))
    assert len(errors_m) >= 12 and max(errors_m) < 3
