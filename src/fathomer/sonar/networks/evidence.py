"""The small network that measures what a patch shows besides speckle. `matching/evidence.py` uses its outputs."""

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.nn.blocks import conv_unit
from fathomer.sonar.bundle import EVIDENCE_WEIGHTS
from fathomer.sonar.networks.filters import detail, half_size

_FAINTEST = 0.5 / 255  # detail below half a grey level is rounding, and is not scaled up
_CELL_PX = 3  # of the half-size patch, so a texture has 16 x 16 cells
_CELLS = 16


def scaled_detail(patches: Tensor) -> Tensor:
    """From B x 96 x 96 uint8 to B x 1 x 48 x 48 detail of unit strength, whatever the gain."""
    values = detail(half_size(patches))
    return values * ((values * values).mean((2, 3), keepdim=True) + _FAINTEST**2).rsqrt()


def _independent_grains(cells: Tensor) -> Tensor:
    """About how many independent values B x H x W cells of unit length hold. Smooth ones hold few.

    The count follows the determinant of the gradients' second moments, as Rice's count of a noise's peaks does.
    """
    falling = cells[:, 1:, 1:] - cells[:, :-1, :-1]
    rising = cells[:, :-1, 1:] - cells[:, 1:, :-1]
    across, down = cells[:, :, 1:] - cells[:, :, :-1], cells[:, 1:] - cells[:, :-1]
    xx, yy = (across * across).sum((1, 2)), (down * down).sum((1, 2))
    xy = (falling * falling - rising * rising).sum((1, 2)) / 4
    white_noise = 2  # the root of that determinant when every cell is independent
    return _CELLS**2 * (xx * yy - xy * xy).clamp(min=0).sqrt() / white_noise


class EvidenceNetwork(nn.Module):
    """From B x 96 x 96 uint8 patches to a row for each: the logit that it has structure, and then its texture vector.

    The dot product of two texture vectors is the patches' correlation, in standard deviations of what two
    independent patches of that grain reach by chance.
    """

    window: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            conv_unit(1, 16, 5, 2), conv_unit(16, 16, 3, 2), conv_unit(16, 32, 3, 2), conv_unit(32, 32, 3, 2)
        )
        self.structure = nn.Sequential(nn.Flatten(), nn.Linear(32 * 3 * 3, 1))
        # A turn moves the corners most, and a slope in brightness leaves detail along the edges.
        taper = torch.sin(torch.pi * (torch.arange(_CELLS) + 0.5) / _CELLS) ** 0.5
        self.register_buffer("window", taper[:, None] * taper, persistent=False)

    @classmethod
    def bundled(cls) -> "EvidenceNetwork":
        """With the weights that ship with Fathomer."""
        with torch.random.fork_rng(devices=()):  # new layers draw their first weights
            network = cls()
        network.load_state_dict(safetensors.torch.load_file(EVIDENCE_WEIGHTS))
        return network.eval()

    def structure_logits(self, details: Tensor) -> Tensor:
        """From `scaled_detail`."""
        return self.structure(self.features(details))[:, 0]

    def textures(self, details: Tensor) -> Tensor:
        """From `scaled_detail`."""
        cells = functional.avg_pool2d(details, _CELL_PX)[:, 0] * self.window
        cells = cells * ((cells * cells).sum((1, 2), keepdim=True) + 1).rsqrt()  # a blank patch stays short
        return cells.flatten(1) * _independent_grains(cells)[:, None] ** 0.25

    def forward(self, patches: Tensor) -> tuple[Tensor]:
        details = scaled_detail(patches)
        return (torch.cat([self.structure_logits(details)[:, None], self.textures(details)], dim=1),)
