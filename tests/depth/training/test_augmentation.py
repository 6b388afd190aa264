import math

import torch

from fathomer.depth.config import AugmentationSettings
from fathomer.depth.training.augmentation import Warp, flip_eyes, jitter_colour
from fathomer.depth.training.view_synthesis import warp


def random(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


def test_a_flip_swaps_the_eyes_so_that_disparity_stays_positive():
    scene = random(1, 1, 8, 68)
    eyes = torch.cat([scene[..., :64], scene[..., 4:]], 1)
    left, right = flip_eyes(eyes, torch.zeros(1, 32), AugmentationSettings()).split(1, 1)
    torch.testing.assert_close(left, eyes[:, 1:].flip(3))
    torch.testing.assert_close(warp(right, torch.full_like(left, -4 / 64))[..., 4:], left[..., 4:])
    assert torch.equal(flip_eyes(eyes, torch.ones(1, 32), AugmentationSettings()), eyes)


def test_both_eyes_get_the_same_colour_change():
    image, noise = random(2, 3, 4, 4), random(2, 32)
    first, second = (jitter_colour(image.clone(), noise, AugmentationSettings(colour=1)) for _ in range(2))
    assert torch.equal(first, second) and not torch.allclose(first, image, atol=0.01)
    torch.testing.assert_close(jitter_colour(image.clone(), noise, AugmentationSettings(colour=0)), image)


def test_a_zoomed_view_must_be_predicted_nearer_and_is_put_back_in_place():
    noise = torch.tensor([[0.0] * 8 + [1.0, 0.9, 0.7, 0.2]])
    warped = Warp(noise, AugmentationSettings(warp=1, zoom=math.log(2)), aspect=2)
    ramp = (torch.arange(64.0) + 3 * torch.arange(32.0)[:, None]).expand(1, 2, 32, 64)
    restored, seen = warped.undo(warped.apply(ramp))
    assert 0.2 < seen.float().mean() < 0.3
    assert (2 * restored[:, :1] - ramp[:, :1]).abs()[seen].median() < 1e-3


def test_footage_that_varies_little_is_augmented_less():
    settings = AugmentationSettings(full_variation=0.08)
    assert settings.for_variation(0.2) == settings
    assert (settings.for_variation(0.02).zoom, settings.for_variation(0.02).flip) == (settings.zoom / 4, 0)
