"""Learning "same place" from known warps."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.nn.affine import affine_grid
from fathomer.sonar.training.place_views import view_pairs
from fathomer.training.job import full_precision

_TEMPERATURE = 0.07
_NEAR_CELLS = 2.5  # closer than this, another cell is no rival
_QUERIES, _KEYS = slice(2, None, 3), slice(None, None, 2)  # the rows and columns of cells that take part
_PIXELS_PER_CELL = 2
_FARTHEST_SOURCE = 0.9  # from an image's middle to its edge; the warp mirrors what lies beyond


def place_loss(places: nn.Module, patches: Tensor, seabed: Tensor) -> Tensor:
    """Each cell of a warped view must pick out its own place among all cells of all unwarped views."""
    with torch.no_grad(), full_precision(patches):
        views, affines = view_pairs(patches, seabed)
    unwarped, warped = places(views).chunk(2)
    with full_precision(patches):
        sources = _sources(affines, cells=warped.shape[2])[:, _QUERIES, _QUERIES]
        queries = warped[:, :, _QUERIES, _QUERIES]
        own = (functional.grid_sample(unwarped, sources, align_corners=False) * queries).sum(dim=1)
        losses = functional.softplus(_rivals(queries, unwarped, sources) - own / _TEMPERATURE)

        under_cells = views[len(patches) :, 0, ::_PIXELS_PER_CELL, ::_PIXELS_PER_CELL]
        usable = (sources.abs().amax(dim=3) < _FARTHEST_SOURCE) & (under_cells[:, _QUERIES, _QUERIES] > 0)
        return (losses * usable).sum() / usable.sum().clamp(min=1)


def _sources(affines: Tensor, cells: int) -> Tensor:
    """B x cells x cells x 2: where each cell of a warped view lies among the cells of the unwarped one."""
    # Strided convolutions centre a cell on its first pixel, a quarter of a cell before its middle.
    offsets = (affines[:, :, :2].sum(dim=2) - 1) / (2 * cells)
    return affine_grid(affines, cells, cells) - offsets[:, None, None]


def _rivals(queries: Tensor, unwarped: Tensor, sources: Tensor) -> Tensor:
    """B x rows x columns: the soft maximum of each query's likeness to every place but its own."""
    count, _, cells, _ = unwarped.shape
    keys = unwarped[:, :, _KEYS, _KEYS].flatten(2)
    likeness = torch.einsum("acq,bck->aqbk", queries.flatten(2), keys)

    identity = torch.eye(2, 3, device=queries.device)[None]
    key_places = affine_grid(identity, cells, cells)[:, _KEYS, _KEYS].flatten(1, 2)
    is_near = torch.cdist(sources.flatten(1, 2), key_places) < 2 * _NEAR_CELLS / cells
    is_same_patch = torch.eye(count, dtype=torch.bool, device=queries.device)
    likeness = likeness.masked_fill(is_same_patch[:, None, :, None] & is_near[:, :, None], -1)
    return (likeness / _TEMPERATURE).flatten(2).logsumexp(dim=2).view(sources.shape[:3])
