import numpy as np
import pytest

import fathomer
from fathomer.depth.training.verdict import Error, HeldOutErrors


def test_errors_are_in_millimetres_of_each_frames_own_rig():
    hint = np.array([[[0.1, 0.1, 0.0]], [[0.2, 0.2, 0.2]]])  # 50 mm on both rigs
    error = Error.of(1.25 * hint + (hint == 0), hint, depth_times_parallax_mm=np.array([5.0, 10.0]))
    assert (error.mm, error.relative) == pytest.approx((10, 0.25))
    assert str(error) == "10.0 mm" and str(Error.of(1.25 * hint, hint, None)) == "25.0%"


@pytest.mark.parametrize(
    ("model_mm", "fixed_map_mm", "pairs", "good", "words"),
    [
        (2.0, 6.0, 20, True, "2.0 mm off what both eyes give, and one constant depth is 8.0 mm off"),
        (7.9, 6.0, 20, False, "do not rely on it"),
        (5.9, 6.0, 20, None, "does not show that the model reads the scene"),
        (2.0, 6.0, 2, None, "So few pairs"),
    ],
)
def test_only_a_clear_win_on_enough_pairs_is_called_good(model_mm, fixed_map_mm, pairs, good, words):
    errors = [Error(0.1, mm) for mm in (model_mm, 8.0, fixed_map_mm)]
    verdict = HeldOutErrors(*errors, pairs, were_trained_on=False).verdict()
    assert verdict.good is good and words in verdict.text


def test_training_ends_with_a_verdict_that_agrees_with_the_models_own_depth(footage, depth_model, cli):
    result = cli("depth", "train", footage, "--out", depth_model, "--resume")
    stated_mm = float(result.out.split("a median of ")[1].split(" mm")[0])
    depth = fathomer.load_depth(depth_model).predict(footage / "left" / "00005.png").depth  # the held-out pair
    assert stated_mm == pytest.approx(np.nanmedian(np.abs(depth - np.load(footage / "depth" / "00005.npy"))), rel=0.3)
    assert f"a median of {stated_mm} mm" in (depth_model / "report.html").read_text()
