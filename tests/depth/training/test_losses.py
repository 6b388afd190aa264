import cv2
import numpy as np
import pytest
import torch

from fathomer.depth.config import LossSettings
from fathomer.depth.training.guided_loss import Targets, guided_losses
from fathomer.depth.training.paper_loss import view_synthesis_losses
from fathomer.depth.training.view_synthesis import warp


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


def test_at_the_true_disparity_the_discriminator_is_shown_no_difference(shifted):
    _, (real,), (synthesised,) = view_synthesis_losses(*shifted, [torch.full((1, 2, 32, 64), 4 / 64)], LossSettings())
    torch.testing.assert_close(synthesised, real)
    torch.testing.assert_close(real[:, :1, :, 4:], shifted[0][..., 4:])


def test_the_guided_loss_vanishes_at_the_truth_and_ignores_what_one_eye_sees(shifted):
    def terms(parallax):
        prediction = torch.tensor([parallax, 0.1]).view(1, 2, 1, 1).expand(1, 2, 32, 64)
        ones, settings = torch.ones(1, 2, 32, 64), LossSettings(hints=1, masks=True)
        targets = Targets(
            hint=ones[:, :1] * 3 / 64, appearance=torch.cat(shifted, 1), usable=ones, scale=torch.tensor([[2, 2 / 64]])
        )
        return guided_losses(prediction, ones[:, :1] > 0, targets, settings)

    assert terms(3 / 64)["reconstruction"] < 1e-6 and terms(3 / 64)["hints"] < 1e-6
    assert terms(4 / 64)["reconstruction"] > 0.01 and terms(4 / 64)["hints"].item() == pytest.approx(np.log(4 / 3))
