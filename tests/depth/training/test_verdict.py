import numpy as np
import pytest

import fathomer
from fathomer.core.settings import merged
from fathomer.depth.training.verdict import Error, HeldOutErrors
from tests.support import TINY_DEPTH


def test_errors_are_in_millimetres_of_each_frames_own_rig():
    hint = np.array([[[0.1, 0.1, 0.0]], [[0.2, 0.2, 0.2]]])  # 50 mm on both rigs
    error = Error.of(1.25 * hint + (hint == 0), hint, depth_times_parallax_mm=np.array([5.0, 10.0]))
    assert (error.mm, error.relative) == pytest.approx((10, 0.25))
    assert str(error) == "10.0 mm" and str(Error.of(1.25 * hint, hint, None)) == "25.0%"


@pytest.mark.parametrize(
    ("model_mm", "fixed_map_mm", "views", "good", "words"),
    [
        (2.0, 6.0, 20, True, "2.0 mm off what both eyes give, and one constant depth was 8.0 mm off"),
        (7.9, 6.0, 20, False, "do not rely on it"),
        (5.9, 6.0, 20, None, "does not show that the model reads the scene"),
        (2.0, 6.0, 2, None, "So few scenes"),
    ],
)
def test_only_a_clear_win_on_enough_scenes_is_called_good(model_mm, fixed_map_mm, views, good, words):
    errors = [Error(0.1, mm) for mm in (model_mm, 8.0, fixed_map_mm, 0.5)]
    verdict = HeldOutErrors(*errors, pairs=48, views=views, are_new=True).verdict()
    assert verdict.good is good and words in verdict.text


def test_training_ends_with_a_verdict_that_agrees_with_the_models_own_depth(footage, tmp_path, cli):
    config = merged(TINY_DEPTH, {"training": {"hold_out_until": 1}})
    model = fathomer.depth.train(footage, tmp_path, config=config, steps=10).path
    stated_mm = float(cli("depth", "train", footage, "--out", model, "--resume").out.split("median of ")[1].split()[0])
    errors_mm = [
        np.nanmedian(np.abs(result.depth - np.load(footage / "depth" / f"{result.name}.npy")))
        for result in fathomer.load_depth(model).stream(footage / "left")
        if result.novelty > 0.1  # the held-out frames
    ]
    assert stated_mm == pytest.approx(np.median(errors_mm), rel=0.3)
    assert f"a median of {stated_mm} mm" in (model / "report.html").read_text()


def test_a_model_that_is_fine_tuned_on_its_own_footage_does_not_claim_a_test(footage, tmp_path):
    config = merged(TINY_DEPTH, {"training": {"validations": 3}})
    parent = fathomer.depth.train(footage, tmp_path / "parent", config=config, steps=90)
    child = fathomer.depth.train(footage, tmp_path / "child", start_from=parent.path, steps=1)
    assert (
        "near copies" not in parent.manifest.training["verdict"] and "near copies" in child.manifest.training["verdict"]
    )
