"""Learning "same place" from known warps."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.nn.sampling import affine_grid
from fathomer.sonar.config import AugmentationSettings
from fathomer.sonar.networks.filters import local_mean
from fathomer.sonar.training.views import DARKEST, grain, random_affines, restyle, signed, warp
from fathomer.training.job import full_precision

_VIEWS = AugmentationSettings(shift=0.1, turn_rad=0.35, zoom=0.06, speckle=0, clutter=0.5)
_TEMPERATURE = 0.07
_NEAR_CELLS = 2.5  # closer than this, another cell is no rival


def place_loss(places: nn.Module, patches: Tensor, seabed: Tensor) -> Tensor:
    """Each cell of a warped view must pick out its own place among all cells of all unwarped views."""
    with torch.no_grad(), full_precision(patches):
        count, inside = len(patches), patches.sign()
        # The recorded speckle is smoothed away, since a second ping would not repeat it. Mottling stands in
        # for seabeds that have more texture than the training data.
        noise = torch.randn_like(patches)
        mottle = (
            (local_mean(noise, inside, 1.2) + 2 * local_mean(noise, inside, 3)) * 0.6 * signed(patches, count, 1, 1, 1)
        )
        scene = (local_mean(patches, inside, 0.9) * (1 + mottle * inside)).clamp(min=DARKEST) * inside
        affines = random_affines(scene, _VIEWS)
        views = torch.cat([scene, warp(scene, affines)])
        speckle = 1 + grain(views) * (0.17 + 0.13 * signed(views, count, 1, 1, 1).repeat(2, 1, 1, 1))
        views = restyle((views * speckle).clamp(min=DARKEST) * views.sign(), _VIEWS, seabed)
    first, second = places(views).chunk(2)
    with full_precision(patches):
        cells = first.shape[2]
        # Strided convolutions centre a cell on its first pixel, a quarter of a cell before its middle.
        sources = (affine_grid(affines, cells, cells) - (affines[:, :, :2].sum(2) - 1)[:, None, None] / (2 * cells))[
            :, 2::3, 2::3
        ]
        queries = second[:, :, 2::3, 2::3]
        own = (functional.grid_sample(first, sources, align_corners=False) * queries).sum(1).flatten()
        usable = (sources.abs().amax(3) < 0.9) & (views[count:, 0, 4::6, 4::6] > 0)
        keys = first[:, :, ::2, ::2].flatten(2).mT
        likeness = (queries.flatten(2).mT.flatten(0, 1) @ keys.flatten(0, 1).T).view(count, -1, count, keys.shape[1])
        centres = affine_grid(torch.eye(2, 3, device=patches.device)[None], cells, cells)[0, ::2, ::2].flatten(0, 1)
        near = torch.cdist(sources.flatten(1, 2), centres[None]) < 2 * _NEAR_CELLS / cells
        same_patch = torch.eye(count, dtype=torch.bool, device=patches.device)[:, None, :, None]
        rivals = (
            (likeness.masked_fill(same_patch & near[:, :, None], -1) / _TEMPERATURE).flatten(2).logsumexp(2).flatten()
        )
        return (functional.softplus(rivals - own / _TEMPERATURE) * usable.flatten()).sum() / usable.sum().clamp(min=1)
