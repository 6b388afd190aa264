"""Made-up objects, so that the matcher meets thousands of classes where the data has a handful."""

import math

import torch
from torch import Tensor

from fathomer.sonar.training.views import DARKEST, rotations, signed

_STROKES, _POINTS = 5, 8


def _outlines(like: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Scatterers along a few curved strokes: count x 40 x 2 pixels, their strengths, and each object's radius."""
    start, end, bend = (signed(like, count, _STROKES, 1, 2) for _ in range(3))
    along, length = (
        torch.linspace(0, 1, _POINTS, device=like.device)[:, None],
        signed(like, count, _STROKES, 1, 1).abs(),
    )
    points = (start + length * ((end - start) * along + 2 * bend * along * (1 - along))).flatten(1, 2)
    points[..., 1] *= 0.6 + 0.4 * signed(like, count, 1)
    points = points - (points.amax(1, True) + points.amin(1, True)) / 2
    radius = 6 * torch.exp(0.75 * signed(like, count, 1, 1))
    strength = (
        signed(like, count, _STROKES, 1).abs()
        * (length[..., 0] + 0.1)
        * (1 + 0.5 * signed(like, count, _STROKES, _POINTS))
    )
    return points / points.abs().amax((1, 2), True) * radius, strength, radius


def synthetic_objects(seabed: Tensor, views: int) -> Tensor:
    """Put a new object on each run of `views` half-size seabed patches, with echoes and a shadow behind it."""
    total, count = len(seabed), len(seabed) // views

    def shared(values: Tensor) -> Tensor:
        return values.repeat_interleave(views, 0)

    def of_object(low: float = 0.0, high: float = 1.0) -> Tensor:
        return shared(low + (high - low) * torch.rand(count, 1, 1, device=seabed.device))

    def of_view(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(total, 1, 1, device=seabed.device)

    def normal(*shape: int) -> Tensor:
        return torch.randn(total, *shape, device=seabed.device)

    points, strength, radius = map(shared, _outlines(seabed, count))
    turn = math.pi * (of_object(-1, 1) + of_view(-1, 1) * of_object())  # some objects are seen from all sides
    points = points @ rotations(turn.flatten()) * torch.exp(0.12 * signed(seabed, total, 1, 2))
    points = points + 1.2 * signed(seabed, total, 1, 2) + 0.3 * normal(_STROKES * _POINTS, 2)
    strength = (strength * torch.exp(0.4 * normal(_STROKES, 1) + 0.3 * normal(_STROKES, _POINTS))).view(total, -1, 1)
    strength = strength * torch.exp(points[..., 1:] / radius * of_object(0, 0.8))  # the near side is brighter
    pixels = torch.arange(seabed.shape[3], device=seabed.device) - (seabed.shape[3] - 1) / 2

    def bell(offsets: Tensor, width: Tensor) -> Tensor:
        return torch.exp(-(offsets / width).square().clamp(max=30) / 2)

    across, nearer = bell(pixels - points[..., :1], of_view(0.7, 1.6)), pixels - points[..., 1:]
    pulse, gap, behind = of_view(0.55, 0.85), of_object(2, 6), torch.sigmoid((-nearer - 1).clamp(-20, 20))
    echoes = of_object() ** 3 * of_view(0, 0.7) * (bell(nearer + gap, pulse) + bell(nearer + 2 * gap, pulse) / 2)
    tail = 0.12 * of_object() ** 2 * behind * torch.exp(nearer.clamp(max=0) / 5)
    returns = ((bell(nearer, pulse) + echoes + tail) * strength).mT @ across
    returns = torch.log1p(4 * returns / returns.amax((1, 2), True)) / 1.6
    length = 8 * torch.exp(of_object(-1.5, 1.5) + of_view(-0.4, 0.4))
    shadow = 1 - torch.exp(-0.6 * (behind * torch.sigmoid((nearer + length).clamp(-20, 20))).mT @ across)
    floor = seabed[:, 0] * (1 - shadow * of_object(0, 0.55) * of_view(0.3, 1) * (1 - returns).clamp(min=0))
    bright = returns * of_object(0.15, 0.5) * torch.exp(of_view(-0.35, 0.35)) * (1 + 0.15 * normal(*returns.shape[1:]))
    return (floor + bright).clamp(min=DARKEST)[:, None] * seabed.sign()
