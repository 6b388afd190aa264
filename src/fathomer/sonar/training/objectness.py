"""Fitting "is this an object?" to patches as they were recorded, once the features are learned.

Training sees only cluttered and warped views. Plain seabed is unlike those, and can then pass for an object.
"""

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from fathomer.core.arrays import Array
from fathomer.io.frames import spread
from fathomer.sonar.config import AugmentationSettings
from fathomer.sonar.data.pairs import NO_CLASS, PairSet
from fathomer.sonar.networks.descriptors import Descriptors
from fathomer.sonar.networks.filters import half_size
from fathomer.sonar.training.synthetic import synthetic_objects
from fathomer.sonar.training.views import random_affines, signed, signed_for_each, warp

_FEWEST, _MOST = 50, 2000  # patches of each kind
_INVERSE_PENALTY = 0.0003  # a strong penalty, since the objects to come are of other classes
_GAIN = 2  # on the logit, which that penalty shrinks


def _sample(patches: Array, chosen: Array) -> Tensor:
    rows = spread(np.flatnonzero(chosen).tolist(), _MOST)
    return half_size(torch.from_numpy(patches[rows]))


def _with_rims(patches: Tensor) -> Tensor:
    """Each cut by a straight edge of the fan, which must not pass for an object."""
    positions = torch.linspace(-1, 1, patches.shape[3])
    angle, distance = torch.pi * signed_for_each(patches), signed_for_each(patches).abs()
    return patches * (angle.cos() * positions + angle.sin() * positions[:, None] < distance)


def _resized(objects: Tensor) -> Tensor:
    extents = torch.exp(0.45 * signed(objects, len(objects), 1) + 0.1)
    return warp(objects, random_affines(objects, AugmentationSettings(), stretch=extents))


def refit_objectness(descriptors: Descriptors, data: PairSet) -> None:
    """In place, for a network on the CPU in evaluation mode. Made-up and resized objects keep it general."""
    is_seabed = data.classes == NO_CLASS
    if min(is_seabed.sum(), (~is_seabed).sum()) < _FEWEST:
        return
    seabed, objects = _sample(data.patches, is_seabed), _sample(data.patches, ~is_seabed)
    with torch.random.fork_rng(devices=()):
        torch.default_generator.manual_seed(0)
        negatives = torch.cat([seabed, _with_rims(seabed.flip(3))])
        positives = torch.cat([objects, _resized(objects), synthetic_objects(seabed, views=1)])

    batches = torch.cat([negatives, positives]).split(256)
    summaries = torch.cat([descriptors.summary(descriptors.stages(batch)[-1]) for batch in batches])
    is_object = np.arange(len(summaries)) >= len(negatives)
    model = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced").fit(summaries.numpy(), is_object)
    fitted = {"weight": torch.from_numpy(_GAIN * model.coef_), "bias": torch.from_numpy(_GAIN * model.intercept_)}
    descriptors.objectness.load_state_dict(fitted)
