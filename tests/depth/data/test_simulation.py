import numpy as np
import pytest

from fathomer.core.errors import InputError
from fathomer.depth.data.simulation.footage import simulate_stereo
from fathomer.depth.matching import sgbm
from fathomer.io.images import as_image

SIZE = (80, 64)


def test_the_simulators_depth_is_what_its_images_show(footage):
    left, right = (as_image(footage / eye / "00000.png") for eye in ("left", "right"))
    disparity = sgbm(left, right, 0, 48)
    assert np.nanmedian(np.abs(216 * 5 / disparity / np.load(footage / "depth" / "00000.npy") - 1)) < 0.02


def test_hard_scenes_include_dim_ones_and_borders_without_a_truth():
    folder = simulate_stereo("hard", 6, 1, SIZE, hard=True)
    images = np.array([as_image(file) for file in sorted(folder.glob("left/*.png"))])
    border = np.isnan([np.load(file) for file in sorted(folder.glob("depth/*.npy"))])
    assert np.median(images, axis=(1, 2, 3)).min() < 40
    assert 0 < border.mean() < 0.3
    assert 2 < images[border].mean() < 12


def test_the_same_simulation_can_be_run_again_and_gives_the_same_frames():
    first = (simulate_stereo("footage", 1, 1, SIZE) / "left/00000.png").read_bytes()
    assert (simulate_stereo("footage", 1, 1, SIZE) / "left/00000.png").read_bytes() == first


def test_a_shorter_simulation_leaves_no_frames_of_a_longer_one():
    folder = simulate_stereo("footage", 1, 3, SIZE)
    with pytest.raises(InputError, match="another recording"):
        simulate_stereo("footage", 1, 2, SIZE, seed=1)
    simulate_stereo("footage", 1, 2, SIZE, seed=1, overwrite=True)
    assert [len(list((folder / part).iterdir())) for part in ("left", "right", "depth")] == [2, 2, 2]


def test_a_users_calibration_is_not_replaced(tmp_path):
    (tmp_path / "calibration.json").write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        simulate_stereo(tmp_path, 1, 1, SIZE)
    assert (tmp_path / "calibration.json").read_text() == "mine"
