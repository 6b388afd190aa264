"""A network that was pretrained on photographs, as a teacher of what shapes look like in general.

A handful of sonar classes teach a network to tell those classes apart, and little else. The early layers of an
ImageNet ResNet tell unseen objects apart better, but are a hundred times as slow as ours. So ours learns to copy them.
"""

import torch
from torch import Tensor
from torch.nn import functional

from fathomer.core.hardware import cpu_has_bf16
from fathomer.nn.pretrained import load_pretrained
from fathomer.sonar.details import MAP_CELLS, centre_weights
from fathomer.sonar.networks.distilled import DISTILLED_CHANNELS, distilled_cells
from fathomer.sonar.networks.filters import local_mean
from fathomer.sonar.patches import PATCH

_STAGES = 2  # later ones know more about photographs, and less about sonar
_WHITENING = 0.35  # the power of each direction's variance that is divided out
_PATCHES_AT_ONCE = 16


def _as_photographs(patches: Tensor) -> Tensor:
    """Half-size patches as B x 3 x 96 x 96, a little smoothed and standardised within the fan."""
    inside = patches.sign()
    mean = patches.sum(dim=(2, 3), keepdim=True) / (inside.sum(dim=(2, 3), keepdim=True) + 1)
    centred = (local_mean(patches, inside, sigma=0.6) - mean) * inside
    standardised = centred / (centred.std(dim=(2, 3), keepdim=True) + 0.02)
    return functional.interpolate(standardised, PATCH, mode="bilinear").expand(-1, 3, -1, -1)


def _main_axes(centred_maps: Tensor) -> Tensor:
    """The principal axes of the maps' channels, mostly at the patches' middles, and partly whitened."""
    weighted = centred_maps * torch.from_numpy(centre_weights(MAP_CELLS, width=0.25))
    cells = weighted.movedim(1, 3).flatten(0, 2)
    variances, axes = torch.linalg.eigh(cells.T @ cells / len(cells))  # in increasing order
    whitened = axes / (variances + 1e-4 * variances[-1]) ** _WHITENING
    return whitened[:, -DISTILLED_CHANNELS:]


class Teacher:
    """Turns half-size patches into distillation targets: the maps that the distilled part should have."""

    def __init__(self, name: str, typical: Tensor) -> None:
        """What counts is how a patch differs from the mean of the `typical` ones, in their main directions."""
        self.precision = torch.bfloat16 if cpu_has_bf16() else torch.float32
        resnet = load_pretrained("ResNetModel", name, "network.teacher")
        self.layers = torch.nn.Sequential(resnet.embedder, *resnet.encoder.stages[:_STAGES]).eval().to(self.precision)
        features = self._features(typical)
        self.mean = features.mean(dim=0)
        self.axes = _main_axes(features - self.mean)

    def _features(self, patches: Tensor) -> Tensor:
        """The sum of a patch's map and its mirror image's, which is the same for both."""
        batches = _as_photographs(patches).split(_PATCHES_AT_ONCE)
        return torch.cat([self._maps(batch) + self._maps(batch.flip(3)) for batch in batches])

    def _maps(self, images: Tensor) -> Tensor:
        return self.layers(images.to(self.precision).contiguous(memory_format=torch.channels_last)).float()

    def __call__(self, patches: Tensor) -> Tensor:
        return distilled_cells(torch.einsum("nchw,cd->ndhw", self._features(patches) - self.mean, self.axes))
