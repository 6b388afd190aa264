import math

import torch

from fathomer.depth.config import AugmentationSettings
from fathomer.depth.training.augmentation import flip_eyes, jitter_colour
from fathomer.depth.training.augmentation import warp as warp_example
from fathomer.depth.training.guided_loss import Targets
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


def test_a_zoomed_view_must_be_predicted_nearer_and_its_target_moves_with_it():
    noise = torch.tensor([[0.0] * 8 + [1.0, 0.9, 0.7, 0.2]])
    ramp = (torch.arange(64.0) + 3 * torch.arange(32.0)[:, None]).expand(1, 1, 32, 64)
    settings = AugmentationSettings(warp=1, zoom=math.log(2))
    image, targets = warp_example(ramp, Targets(ramp, torch.ones_like(ramp)), noise, settings)
    assert not torch.allclose(image, ramp, atol=5)
    torch.testing.assert_close(targets.log_parallax, image + math.log(2))


def test_what_lies_beyond_a_shrunken_view_is_mirrored_and_teaches_nothing():
    noise, ones = torch.tensor([[0.0] * 8 + [0.0, 0.5, 0.5, 0.5]]), torch.ones(1, 1, 32, 64)
    image, targets = warp_example(ones, Targets(ones, ones), noise, AugmentationSettings(warp=1, zoom=math.log(2)))
    assert image.min() > 0.99 and abs(targets.weight.mean() - 0.25) < 0.01


def test_footage_that_varies_little_is_augmented_less():
    settings = AugmentationSettings(full_variation=0.08)
    assert settings.for_variation(0.2) == settings
    assert (settings.for_variation(0.02).zoom, settings.for_variation(0.02).flip) == (settings.zoom / 4, 0)
