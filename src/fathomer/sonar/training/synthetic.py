"""Made-up objects, so that the matcher meets thousands of classes where the data has a handful.

An object is some point scatterers along a few curved strokes. Lengths are pixels of a half-size patch, from its
middle, and y grows towards the sonar. Each range of values was chosen so that the views look like the tank's debris.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from fathomer.nn.affine import rotations
from fathomer.sonar.networks.filters import bell
from fathomer.sonar.training.views import DARKEST, signed

_STROKES = 5
_POINTS = 8  # along each stroke
_USUAL_RADIUS_PX = 6


class _Scatterers(NamedTuple):
    points: Tensor  # B x 40 x 2
    strengths: Tensor  # B x 40 x 1


class _Draws:
    """Random values for a batch in which each object has a run of views. All have a row for each view."""

    def __init__(self, seabed: Tensor, views: int) -> None:
        self.like, self.views = seabed, views
        self.rows, self.objects = len(seabed), len(seabed) // views

    def repeated(self, of_objects: Tensor) -> Tensor:
        """Each object's row, for each of its views."""
        return of_objects.repeat_interleave(self.views, dim=0)

    def per_object(self, low: float = 0.0, high: float = 1.0) -> Tensor:
        """A uniform value that an object's views share."""
        return self.repeated(low + (high - low) * torch.rand(self.objects, 1, 1, device=self.like.device))

    def per_view(self, low: float, high: float) -> Tensor:
        """A uniform value that they do not."""
        return low + (high - low) * torch.rand(self.rows, 1, 1, device=self.like.device)

    def normal(self, *shape: int) -> Tensor:
        """Normal values of this shape for each view."""
        return torch.randn(self.rows, *shape, device=self.like.device)


def _new_objects(like: Tensor, count: int) -> _Scatterers:
    """Objects whose points span -1 to 1 along their longer side."""
    start, end, bend = signed(like, 3, count, _STROKES, 1, 2)
    length = signed(like, count, _STROKES, 1, 1).abs()
    along = torch.linspace(0, 1, _POINTS, device=like.device)[:, None]
    parabolas = (end - start) * along + 2 * bend * along * (1 - along)
    points = (start + length * parabolas).flatten(1, 2)
    points[..., 1] *= 0.6 + 0.4 * signed(like, count, 1)  # most things are longer than wide
    points = points - (points.amax(dim=1, keepdim=True) + points.amin(dim=1, keepdim=True)) / 2
    points = points / points.abs().amax(dim=(1, 2), keepdim=True)

    # A longer stroke spreads its points further, so each must be stronger.
    of_strokes = signed(like, count, _STROKES, 1).abs() * (length[..., 0] + 0.1)
    strengths = of_strokes * (1 + 0.5 * signed(like, count, _STROKES, _POINTS))
    return _Scatterers(points, strengths.view(count, -1, 1))


def _seen(objects: _Scatterers, draws: _Draws) -> _Scatterers:
    """Each view of each object, in pixels: sized, turned, stretched and shifted, and glinting differently."""
    radius = _USUAL_RADIUS_PX * torch.exp(draws.per_object(-0.75, 0.75))
    turning = draws.per_object()  # some objects are seen from one side, and some from all
    turn = math.pi * (draws.per_object(-1, 1) + turning * draws.per_view(-1, 1))
    stretch = torch.exp(0.12 * signed(draws.like, draws.rows, 1, 2))
    points = (draws.repeated(objects.points) * radius) @ rotations(turn.flatten()) * stretch
    points = points + 1.2 * signed(draws.like, draws.rows, 1, 2) + 0.3 * draws.normal(_STROKES * _POINTS, 2)

    glints = torch.exp(0.4 * draws.normal(_STROKES, 1) + 0.3 * draws.normal(_STROKES, _POINTS))
    near_side_gain = torch.exp(points[..., 1:] / radius * draws.per_object(0, 0.8))
    return _Scatterers(points, draws.repeated(objects.strengths) * glints.view(draws.rows, -1, 1) * near_side_gain)


def _step(offsets: Tensor) -> Tensor:
    """A smooth step from 0 to 1. The clamp keeps it clear of subnormal numbers, which slow a CPU."""
    return torch.sigmoid(offsets.clamp(-20, 20))


def _range_profiles(behind_px: Tensor, draws: _Draws) -> Tensor:
    """Each scatterer's return along the beam: the pulse, two fainter echoes of it, and a tail."""
    pulse_px, echo_gap_px = draws.per_view(0.55, 0.85), draws.per_object(2, 6)
    echoes = bell(behind_px - echo_gap_px, pulse_px) + bell(behind_px - 2 * echo_gap_px, pulse_px) / 2
    echo_strength = draws.per_object() ** 3 * draws.per_view(0, 0.7)
    tail = _step(behind_px - 1) * torch.exp(-behind_px.clamp(min=0) / 5)
    tail_strength = 0.12 * draws.per_object() ** 2
    return bell(behind_px, pulse_px) + echo_strength * echoes + tail_strength * tail


def _shadow_profiles(behind_px: Tensor, draws: _Draws) -> Tensor:
    """Where along the beam each scatterer hides the seabed."""
    length_px = 8 * torch.exp(draws.per_object(-1.5, 1.5) + draws.per_view(-0.4, 0.4))
    return _step(behind_px - 1) * _step(length_px - behind_px)


def synthetic_objects(seabed: Tensor, views: int) -> Tensor:
    """Put a new object on each run of `views` half-size seabed patches, with echoes and a shadow behind it."""
    draws, side = _Draws(seabed, views), seabed.shape[3]
    points, strengths = _seen(_new_objects(seabed, draws.objects), draws)

    # A scatterer's picture is a column times a row, so one matrix product adds up all of them.
    pixels = torch.arange(side, device=seabed.device) - (side - 1) / 2
    beam_profiles = bell(pixels - points[..., :1], sigma=draws.per_view(0.7, 1.6))
    behind_px = points[..., 1:] - pixels
    returns = (_range_profiles(behind_px, draws) * strengths).mT @ beam_profiles
    returns = torch.log1p(4 * returns / returns.amax(dim=(1, 2), keepdim=True)) / 1.6  # compressed, from 0 to 1
    shadow = 1 - torch.exp(-0.6 * _shadow_profiles(behind_px, draws).mT @ beam_profiles)

    darkening = shadow * draws.per_object(0, 0.55) * draws.per_view(0.3, 1) * (1 - returns).clamp(min=0)
    brightness = draws.per_object(0.15, 0.5) * torch.exp(draws.per_view(-0.35, 0.35))
    speckle = 1 + 0.15 * draws.normal(side, side)
    pictures = seabed[:, 0] * (1 - darkening) + returns * brightness * speckle
    return pictures.clamp(min=DARKEST)[:, None] * seabed.sign()
