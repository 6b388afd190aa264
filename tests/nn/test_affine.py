import math
from types import SimpleNamespace

import pytest
import torch

from fathomer.nn.affine import affine_grid, magnification, random_affines, resample

LIMITS = SimpleNamespace(zoom=math.log(2), turn_rad=math.pi / 2, shift=0.25)
IMAGE = torch.arange(32.0).view(1, 1, 4, 8)


def test_the_grid_is_pytorchs():
    affines = torch.arange(12.0).view(2, 2, 3)
    expected = torch.nn.functional.affine_grid(affines, [2, 1, 3, 5], align_corners=False)
    torch.testing.assert_close(affine_grid(affines, 3, 5), expected)


def test_middling_noise_changes_nothing_and_a_negative_stretch_mirrors():
    noise = torch.full((1, 4), 0.5)
    torch.testing.assert_close(resample(IMAGE, random_affines(noise, LIMITS)), IMAGE)
    mirror = random_affines(noise, LIMITS, stretch=torch.tensor([[-1.0, 1.0]]))
    torch.testing.assert_close(resample(IMAGE, mirror), IMAGE.flip(3))


def test_the_largest_noise_reaches_each_limit():
    zoomed, turned, shifted = random_affines(0.5 + 0.5 * torch.eye(3, 4), LIMITS, aspect=2).split(1)
    assert magnification(zoomed).item() == pytest.approx(2)
    torch.testing.assert_close(resample(IMAGE, turned)[..., 2:6], IMAGE[..., 2:6].rot90(1, (2, 3)), atol=1e-4, rtol=0)
    torch.testing.assert_close(resample(IMAGE, shifted)[..., :6], IMAGE[..., 2:])
