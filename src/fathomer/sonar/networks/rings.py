"""The part of a descriptor that says what lies how far from a patch's middle, and where its echoes are.

A turn moves features around the middle but hardly away from it, so their means over rings change little with the side
from which an object is seen. The map of echoes gives the object's size and outline, by which the paper's two-channel
DenseNet also seems to go. `training/whitening.py` fits the one linear layer, after the features are learned.
"""

import torch
from torch import Tensor, nn

from fathomer.sonar.details import MAP_CELLS, centre_weights
from fathomer.sonar.networks.distilled import COARSE_CELLS
from fathomer.sonar.networks.filters import bell
from fathomer.training.job import full_precision

_MOST_DIRECTIONS = 192
# In shares of a patch's side.
_FINE_RADII, _COARSE_RADII, _RING_SIGMA = (0.0, 0.12, 0.22, 0.34), (0.1, 0.26, 0.4), 0.07
_SPECKLE_SIGMA, _ECHO_SIGMA = 0.017, 0.048
_DETAIL_CELLS = 4 * MAP_CELLS


def _middles(cells: int) -> Tensor:
    return (torch.arange(cells) + 0.5) / cells - 0.5


def _means_around(places: Tensor, centres: Tensor, sigma: float) -> Tensor:
    """A matrix that turns a row of values at these places into their Gaussian means around each centre."""
    weights = bell(places[:, None] - centres, sigma)
    return weights / weights.sum(dim=0)


def _ring_means(cells: int, radii: tuple[float, ...]) -> Tensor:
    distances = torch.hypot(_middles(cells)[:, None], _middles(cells)).flatten()
    return _means_around(distances, torch.tensor(radii), _RING_SIGMA)


def _root(values: Tensor) -> Tensor:
    """It keeps a few strong values from deciding. The offset keeps its slope finite."""
    return (values + 1e-10).sqrt()


class Rings(nn.Module):
    """From a half-size patch's detail and its fine and coarse features, to a vector."""

    fine_rings: Tensor
    coarse_rings: Tensor
    despeckle: Tensor
    rows: Tensor
    columns: Tensor
    echo_weights: Tensor

    def __init__(self, fine_channels: int, coarse_channels: int) -> None:
        super().__init__()
        pixels, half = _middles(_DETAIL_CELLS), MAP_CELLS // 2
        rows = _means_around(pixels, _middles(MAP_CELLS), _ECHO_SIGMA)
        fixed = {
            "fine_rings": _ring_means(MAP_CELLS, _FINE_RADII),
            "coarse_rings": _ring_means(COARSE_CELLS, _COARSE_RADII),
            "despeckle": _means_around(pixels, pixels, _SPECKLE_SIGMA),
            "rows": rows,
            "columns": (rows + rows.flip(1))[:, :half],  # the left half plus the mirrored right half
            "echo_weights": torch.from_numpy(centre_weights(MAP_CELLS, width=0.25))[:, :half],
        }
        for name, values in fixed.items():
            self.register_buffer(name, values.contiguous(), persistent=False)
        measures = fine_channels * len(_FINE_RADII) + coarse_channels * len(_COARSE_RADII) + MAP_CELLS * half
        self.whiten = nn.Linear(measures, min(measures, _MOST_DIRECTIONS)).requires_grad_(False)

    def measures(self, detail: Tensor, fine: Tensor, coarse: Tensor) -> list[Tensor]:
        """The fine rings, the coarse rings and the map of echoes."""
        echoes = (self.despeckle.T @ detail @ self.despeckle).relu()
        echo_map = (_root(self.rows.T @ echoes @ self.columns) * self.echo_weights).flatten(1)
        return [
            _root(fine.flatten(2) @ self.fine_rings).flatten(1),
            _root(coarse.flatten(2) @ self.coarse_rings).flatten(1),
            nn.functional.normalize(echo_map),
        ]

    def forward(self, detail: Tensor, fine: Tensor, coarse: Tensor) -> Tensor:
        with full_precision(detail):  # whitening would enlarge the rounding
            return self.whiten(torch.cat(self.measures(detail, fine.float(), coarse.float()), dim=1))
