"""Two views of each place for the place descriptors, under what a real sonar and its viewer add to both.

Images are B x 1 x H x W, in 0 to 1, at half the size of a patch. Zero is outside the fan.
"""

import math

import torch
from torch import Tensor

from fathomer.sonar.config import AugmentationSettings
from fathomer.sonar.networks.filters import bell, local_mean
from fathomer.sonar.training.views import DARKEST, grain, random_affines, restyle, signed_for_each, warp

# The zoom is what a change of range leaves over, once the frames are resized by a guess at it.
_VIEWS = AugmentationSettings(shift=0.1, turn_rad=0.35, zoom=0.12, speckle=0, clutter=0.5)
_RECORDED_SPECKLE_PX = 0.9
_MOTTLE = 0.6
_SPECKLE, _SPECKLE_SPREAD = 0.17, 0.13

_HARBOUR_SHARE = 0.2  # of scenes
_MUD_CONTRAST = 0.3  # of the recorded bed's
_PILE_SPACING_PX, _PIER_WIDTH_PX = (7.0, 16.0), (5.0, 12.0)
_PILE_PX, _WALL_PX = 1.0, 1.5

_ARTEFACT_SHARE = 0.35  # of scenes, for each kind of artefact
_APEX_DISTANCE_PX = (40.0, 150.0)
_WAVES = 4  # of which each pattern of stripes or rings is the sum
_STRIPE_DEPTH, _RING_DEPTH, _RINGING_LEVEL = 0.12, 0.08, 0.15
_GRID_SPACING_PX, _GRID_LINE_PX = 35.0, 0.4
_TEXT_HEIGHT_PX, _TEXT_WIDTH_PX = 4.0, 16.0


def view_pairs(patches: Tensor, seabed: Tensor) -> tuple[Tensor, Tensor]:
    """2B views, the unwarped ones first, and the B affines that lead from the warped ones to those."""
    scenes = _some_as_harbours(_scenes(patches))
    affines = random_affines(scenes, _VIEWS)
    views = torch.cat([scenes, warp(scenes, affines)])
    inside = views.sign()
    # What is fixed to the sensor stays at its pixels while the scene moves, so matching it gives the wrong place.
    gain, ringing, ink = (pattern.repeat(2, 1, 1, 1) for pattern in _sensor_patterns(scenes))
    speckle_depth = (_SPECKLE + _SPECKLE_SPREAD * signed_for_each(scenes)).repeat(2, 1, 1, 1)
    views = (views + ringing) * gain * (1 + speckle_depth * grain(views))
    views = restyle(views.clamp(min=DARKEST) * inside, _VIEWS, seabed)
    return torch.lerp(views, views.sign(), ink), affines


def _scenes(patches: Tensor) -> Tensor:
    """Without the recorded speckle, which a second ping would not repeat, and mottled like a more varied seabed."""
    inside, noise = patches.sign(), torch.randn_like(patches)
    mottle = _MOTTLE * signed_for_each(patches) * (local_mean(noise, inside, 1.2) + 2 * local_mean(noise, inside, 3))
    return (local_mean(patches, inside, _RECORDED_SPECKLE_PX) * (1 + mottle)).clamp(min=DARKEST) * inside


def _between(like: Tensor, low: float, high: float) -> Tensor:
    """A uniform value for each image."""
    return low + (high - low) * signed_for_each(like).abs()


def _sometimes(like: Tensor, share: float) -> Tensor:
    """1 for about that share of the images, and 0 for the others."""
    return (_between(like, 0, 1) < share).float()


def _random_axes(like: Tensor) -> tuple[Tensor, Tensor]:
    """Each pixel's place along and across a random line through each image."""
    height, width = like.shape[2:]
    x = torch.arange(width, device=like.device) - _between(like, 0, width)
    y = torch.arange(height, device=like.device)[:, None] - _between(like, 0, height)
    angle = _between(like, 0, 2 * math.pi)
    return x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()


def _to_nearest(place: Tensor, spacing: Tensor | float) -> Tensor:
    """The distance from a place to the nearest multiple of the spacing."""
    return (place - spacing * (place / spacing).round()).abs()


def _some_as_harbours(scenes: Tensor) -> Tensor:
    """Some scenes become faint mud, with a wall and a pier of two rows of piles."""
    inside = scenes.sign()
    along, across = _random_axes(scenes)
    from_pile_along = _to_nearest(along, _between(scenes, *_PILE_SPACING_PX))
    from_pile_across = across.abs() - _between(scenes, *_PIER_WIDTH_PX) / 2
    piles = bell(from_pile_along, _PILE_PX) * bell(from_pile_across, _PILE_PX) * (along > 0)
    wall = bell(_random_axes(scenes)[1], _WALL_PX) * _sometimes(scenes, 0.5)
    mud = torch.lerp(local_mean(scenes, inside, 8), scenes, _MUD_CONTRAST)
    harbours = (mud + _between(scenes, 0.3, 0.8) * torch.maximum(piles, wall)).clamp(max=1) * inside
    return torch.lerp(scenes, harbours, _sometimes(scenes, _HARBOUR_SHARE))


def _waves(place: Tensor) -> Tensor:
    """An irregular pattern along one coordinate, of which each wave is 3 to 30 pixels long."""
    total = torch.zeros_like(place)
    for _ in range(_WAVES):
        total += torch.sin(place * _between(place, 0.2, 2.0) + _between(place, 0, 2 * math.pi))
    return total


def _sensor_patterns(like: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The gain of stripes and rings, the level of ringing, and the opacity of a viewer's grid and text."""
    along, across = _random_axes(like)
    distance = _between(like, *_APEX_DISTANCE_PX)
    range_px = torch.sqrt((distance + along).square() + across.square()) - distance
    bearing_px = distance * torch.atan2(across, distance + along)

    stripes = _STRIPE_DEPTH * _waves(bearing_px) * _sometimes(like, _ARTEFACT_SHARE)
    rings = _waves(range_px)
    gain = torch.exp(stripes + _RING_DEPTH * rings * _sometimes(like, _ARTEFACT_SHARE))
    ringing = _RINGING_LEVEL * rings.relu() * torch.sigmoid(-range_px / 4) * _sometimes(like, _ARTEFACT_SHARE / 2)

    from_line = torch.minimum(_to_nearest(range_px, _GRID_SPACING_PX), _to_nearest(bearing_px, _GRID_SPACING_PX))
    is_label = (along > 1) & (along < 1 + _TEXT_HEIGHT_PX) & (across > 1) & (across < 1 + _TEXT_WIDTH_PX)
    is_drawn = (from_line < _GRID_LINE_PX) | (is_label & (torch.rand_like(like) < 0.5))
    return gain, ringing, is_drawn * _between(like, 0.2, 0.8) * _sometimes(like, _ARTEFACT_SHARE)
