"""Fitting "is this an object?" to patches as they were recorded, once the features are learned.

Training sees cluttered and warped views only, among which plain seabed is a stranger and can pass for an object.
"""

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from fathomer.io.frames import spread
from fathomer.sonar.config import AugmentationSettings
from fathomer.sonar.data.pairs import NO_CLASS, PairSet
from fathomer.sonar.networks.descriptors import Descriptors
from fathomer.sonar.networks.filters import halved
from fathomer.sonar.training.synthetic import synthetic_objects
from fathomer.sonar.training.views import random_affines, signed, warp

_FEWEST, _MOST = 50, 2000  # patches of each kind


def _with_rims(patches: Tensor) -> Tensor:
    """Each cut by a straight edge of the fan, which must not pass for an object."""
    pixels = torch.linspace(-1, 1, patches.shape[3])
    angle, distance = torch.pi * signed(patches, len(patches), 1, 1, 1), torch.rand(len(patches), 1, 1, 1)
    return patches * (angle.cos() * pixels + angle.sin() * pixels[:, None] < distance)


def refit_objectness(descriptors: Descriptors, data: PairSet) -> None:
    """In place, for a network on the CPU in evaluation mode. Made-up and resized objects keep it general."""
    rows = [np.flatnonzero(kind).tolist() for kind in (data.classes == NO_CLASS, data.classes != NO_CLASS)]
    if min(map(len, rows)) < _FEWEST:
        return
    seabed, objects = (halved(torch.from_numpy(data.patches[spread(r, _MOST)])[:, None].float()) / 255 for r in rows)
    with torch.random.fork_rng(devices=()):
        torch.manual_seed(0)
        sizes = 0.45 * signed(objects, len(objects), 1) + 0.1
        resized = warp(objects, random_affines(objects, AugmentationSettings(), sizes))
        patches = torch.cat([seabed, _with_rims(seabed.flip(3)), objects, resized, synthetic_objects(seabed, 1)])
    summaries = [descriptors.summary(descriptors.coarse(descriptors.features(chunk))) for chunk in patches.split(256)]
    model = LogisticRegression(C=0.003, class_weight="balanced")
    model.fit(torch.cat(summaries).numpy(), np.arange(len(patches)) >= 2 * len(seabed))
    fitted = {"weight": torch.from_numpy(model.coef_), "bias": torch.from_numpy(model.intercept_)}
    descriptors.objectness.load_state_dict(fitted)
