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


def guided_terms(parallax, hints, deviations=0.01):
    prediction = torch.cat([parallax, torch.full_like(parallax, 0.1)], dim=1)
    targets = Targets.of(hints, torch.as_tensor(deviations).expand_as(hints))
    terms = guided_losses(prediction, targets, LossSettings(hints=1, distance=1, slopes=1))
    return {name: term.item() for name, term in terms.items()}


def test_the_guided_loss_tells_a_wrong_distance_from_a_wrong_shape():
    slope = torch.linspace(0.04, 0.08, 64).expand(1, 1, 32, 64)
    too_near, flat = guided_terms(1.5 * slope, slope), guided_terms(slope.log().mean().exp().expand_as(slope), slope)
    assert too_near["distance"] == pytest.approx(np.log(1.5), abs=1e-4)
    assert too_near["shape"] + too_near["slopes"] < 1e-5
    assert flat["distance"] < 1e-5 and flat["shape"] > 0.1 and flat["slopes"] > 0.01


def test_an_unsure_hint_counts_for_little_and_a_missing_one_for_nothing():
    truth = torch.full((1, 1, 32, 64), 0.05)
    left_half = (torch.arange(64) < 32).expand_as(truth)
    wrong = truth.where(~left_half, 0.1)
    assert guided_terms(truth, wrong)["distance"] == pytest.approx(np.log(2) / 2, abs=1e-3)
    assert guided_terms(truth, wrong, torch.where(left_half, 1.0, 0.01))["distance"] < 0.03
    assert guided_terms(truth, truth.where(~left_half, 0))["distance"] < 1e-5
    assert set(guided_terms(truth, 0 * truth).values()) == {0}
