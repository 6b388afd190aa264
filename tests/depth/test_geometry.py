import cv2
import numpy as np
import pytest
import torch

from fathomer.depth.calibration.description import Description
from fathomer.depth.config import AugmentationSettings, LossSettings
from fathomer.depth.details import Scale
from fathomer.depth.matching import checked_sgbm
from fathomer.depth.metrics import RunningMedian, ause, ssim_map
from fathomer.depth.rig import Calibration, RectifiedRig
from fathomer.depth.training.augmentation import Warp, flip_eyes, jitter_colour
from fathomer.depth.training.geometry import warp
from fathomer.depth.training.guided_loss import guided_losses
from fathomer.depth.training.paper_loss import view_synthesis_losses
from tests.support import eyes_of


@pytest.fixture
def shifted():
    """A pair in which everything has a disparity of 4 of 64 pixels."""
    scene = (
        torch.from_numpy(cv2.GaussianBlur(np.random.default_rng(0).random((32, 68), np.float32), (0, 0), 2)) * 4 - 1.5
    )
    return scene[None, None, :, :64], scene[None, None, :, 4:]


def test_zero_disparity_is_the_identity(shifted):
    torch.testing.assert_close(warp(shifted[0], torch.zeros(1, 1, 32, 64)), shifted[0])


def test_the_warp_has_true_gradients():
    torch.manual_seed(0)
    source, shift = torch.rand(1, 2, 3, 6).double(), (0.02 + 0.1 * torch.rand(1, 1, 3, 6)).double()
    assert torch.autograd.gradcheck(warp, (source.requires_grad_(), shift.requires_grad_()))


def test_descent_on_the_papers_loss_recovers_a_known_shift(shifted):
    disparity = torch.tensor(2 / 64, requires_grad=True)
    optimiser = torch.optim.Adam([disparity], 1e-3)
    for _ in range(120):
        optimiser.zero_grad()
        sum(view_synthesis_losses(*shifted, [disparity.expand(1, 2, 32, 64)], LossSettings())[0].values()).backward()
        optimiser.step()
    assert 64 * disparity.item() == pytest.approx(4, abs=0.1)


def test_the_guided_loss_vanishes_at_the_truth_and_ignores_what_one_eye_sees(shifted):
    def terms(parallax):
        prediction = torch.tensor([parallax, 0.1]).view(1, 2, 1, 1).expand(1, 2, 32, 64)
        ones, settings = torch.ones(1, 2, 32, 64), LossSettings(hints=1, masks=True)
        return guided_losses(
            prediction,
            ones[:, :1] > 0,
            torch.cat(shifted, 1),
            ones,
            ones[:, :1] * 3 / 64,
            torch.tensor([[2, 2 / 64]]),
            settings,
        )

    assert terms(3 / 64)["reconstruction"] < 1e-6 and terms(3 / 64)["hints"] < 1e-6
    assert terms(4 / 64)["reconstruction"] > 0.01 and terms(4 / 64)["hints"].item() == pytest.approx(np.log(4 / 3))


def test_a_flip_swaps_the_eyes_so_that_disparity_stays_positive(shifted):
    left, right = flip_eyes(torch.cat(shifted, 1), torch.tensor([True])).split(1, 1)
    torch.testing.assert_close(left, shifted[1].flip(3))
    torch.testing.assert_close(warp(right, torch.full_like(left, -4 / 64))[..., 4:], left[..., 4:])


def test_both_eyes_get_the_same_colour_change():
    torch.manual_seed(0)
    image, noise = torch.rand(2, 3, 4, 4), torch.rand(2, 6)
    first, second = (jitter_colour(image.clone(), noise, AugmentationSettings(colour=1)) for _ in range(2))
    assert torch.equal(first, second) and not torch.allclose(first, image, atol=0.01)


def test_a_zoomed_view_must_be_predicted_nearer_and_is_put_back_in_place():
    warped = Warp(torch.tensor([[0.0, 1.0, 0.9, 0.7, 0.2]]), AugmentationSettings(warp=1, zoom=np.log(2)), aspect=2)
    ramp = (torch.arange(64.0) + 3 * torch.arange(32.0)[:, None]).expand(1, 2, 32, 64)
    restored, seen = warped.undo(warped.apply(ramp))
    assert 0.2 < seen.float().mean() < 0.3
    assert (2 * restored[:, :1] - ramp[:, :1]).abs()[seen].median() < 1e-3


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
    rigs = [Description.of_rig(500, baseline, (400, 300)).fit(False, (400, 300)) for baseline in (4, 8)]
    values = [Scale.of(rig, 4, 400).parallax(rig.rig.disparity_px(np.array(50.0))) for rig in rigs]
    assert values == pytest.approx([0.1, 0.1])


def test_the_simulators_depth_is_what_its_images_show(footage):
    disparity = checked_sgbm(*eyes_of(footage)[0], 0, 48)[0]
    assert np.nanmedian(np.abs(216 * 5 / disparity / np.load(footage / "depth" / "00000.npy") - 1)) < 0.02


def test_metrics_against_values_worked_by_hand():
    grey = [np.full((20, 20, 3), level, np.uint8) for level in (100, 150)]
    assert ssim_map(*grey).mean() == pytest.approx((30000 + 6.5) / (32500 + 6.5), abs=1e-3)
    assert ause(np.array([1.0, 3.0]), np.array([2.0, 1.0]), steps=2) == 1
    median = RunningMedian()
    median.add(np.array([0.1, 0.25, np.nan]))
    assert median.value == 0.25
