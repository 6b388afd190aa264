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
from fathomer.sonar.networks.descriptors import TAUGHT_CHANNELS, taught_cells
from fathomer.sonar.networks.filters import local_mean
from fathomer.sonar.patches import PATCH

_STAGES = 2  # later ones know more about photographs, and less about sonar
_WHITENING = 0.35  # the power of each direction's variance that is divided out


class Teacher:
    """Turns half-size patches into the maps that the taught part of a descriptor should have."""

    def __init__(self, name: str, typical: Tensor) -> None:
        """What counts is how a patch differs from the mean of the `typical` ones, in their main directions."""
        self.precision = torch.bfloat16 if cpu_has_bf16() else torch.float32
        resnet = load_pretrained("ResNetModel", name, "network.teacher")
        self.layers = torch.nn.Sequential(resnet.embedder, *resnet.encoder.stages[:_STAGES]).eval().to(self.precision)
        features = self._features(typical)
        self.mean = features.mean(0)
        cells = ((features - self.mean) * torch.from_numpy(centre_weights(MAP_CELLS, 0.25))).movedim(1, 3).flatten(0, 2)
        variances, axes = torch.linalg.eigh(cells.T @ cells / len(cells))
        self.axes = (axes / (variances + 1e-4 * variances[-1]) ** _WHITENING)[:, -TAUGHT_CHANNELS:]

    def _features(self, patches: Tensor) -> Tensor:
        """The sum of a patch's map and its mirror image's, which is the same for both."""
        inside = patches.sign()
        mean = patches.sum((2, 3), True) / (inside.sum((2, 3), True) + 1)
        smooth = (local_mean(patches, inside, 0.6) - mean) * inside
        images = functional.interpolate(smooth / (smooth.std((2, 3), keepdim=True) + 0.02), PATCH, mode="bilinear")
        images = images.to(self.precision).expand(-1, 3, -1, -1)
        return torch.cat([self._maps(chunk) + self._maps(chunk.flip(3)) for chunk in images.split(16)])

    def _maps(self, images: Tensor) -> Tensor:
        return self.layers(images.contiguous(memory_format=torch.channels_last)).float()

    def __call__(self, patches: Tensor) -> Tensor:
        return taught_cells(torch.einsum("nchw,cd->ndhw", self._features(patches) - self.mean, self.axes))
