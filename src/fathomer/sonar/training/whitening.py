"""Fitting the rings of a descriptor, so that what differs between views of one object counts least.

This is within-class covariance normalisation. It has a closed form, and carries over to unseen classes better than the
same layer does when it is trained with the rest.
"""

import numpy as np
import torch
from torch import Tensor

from fathomer.sonar.config import AugmentationSettings, GroupSettings
from fathomer.sonar.data.pairs import PairSet
from fathomer.sonar.networks.descriptors import Descriptors
from fathomer.sonar.training.groups import GroupSampler, make_groups
from fathomer.sonar.training.views import restyle, sometimes_mirrored

_GROUPS = GroupSettings(synthetic_share=0.6, place_share=0.001)  # which rounds to objects alone
_VIEWS = AugmentationSettings(clutter=0, speckle=0.05)  # nearly as they were recorded
_GROUPS_IN_A_DRAW = 64
_FEWEST_DRAWS, _MOST_DRAWS, _PATCHES_A_DRAW = 3, 32, 160
_SHARES_OF_VARIANCE = (1.0, 1.0, 0.5)  # that each of `Rings.measures` starts with
_FLOOR = 0.05  # of the mean variance within groups; it is added to each direction's, so that none is blown up


def _measures_of_groups(descriptors: Descriptors, data: PairSet) -> list[Tensor]:
    assert descriptors.rings is not None
    sampler, rng, drawn = GroupSampler(data, _GROUPS), np.random.default_rng(0), []
    for _ in range(np.clip(len(data.patches) // _PATCHES_A_DRAW, _FEWEST_DRAWS, _MOST_DRAWS)):
        groups = make_groups(sampler.draw(_GROUPS_IN_A_DRAW, rng), _GROUPS_IN_A_DRAW, _GROUPS, _VIEWS)
        views = restyle(sometimes_mirrored(groups.views), _VIEWS)
        drawn.append(descriptors.rings.measures(*descriptors.stages(views)))
    return [torch.cat(of_one_kind) for of_one_kind in zip(*drawn, strict=True)]


def within_group_whitening(centred: Tensor, views: int, width: int) -> Tensor:
    """A matrix to `width` main directions, in which each run of `views` rows then scatters about equally.

    >>> rows = torch.tensor([[-1.0, -3], [-1, 3], [1, -3], [1, 3]])  # two groups, told apart by the first column
    >>> gains = within_group_whitening(rows, views=2, width=2).norm(dim=1)
    >>> bool(gains[0] > 5 * gains[1])
    True
    """
    main_axes = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -width:]
    groups = (centred @ main_axes).unflatten(0, (-1, views))
    scatter = (groups - groups.mean(dim=1, keepdim=True)).flatten(0, 1)
    variances, axes = torch.linalg.eigh(scatter.T @ scatter / len(scatter))
    return main_axes @ axes * (variances + _FLOOR * variances.mean() + 1e-12).rsqrt()


def fit_rings(descriptors: Descriptors, data: PairSet) -> None:
    """In place, for a network on the CPU in evaluation mode, from the data's objects and from made-up ones."""
    if descriptors.rings is None:
        return
    with torch.random.fork_rng(devices=()):
        torch.default_generator.manual_seed(0)
        measures = _measures_of_groups(descriptors, data)
    shares = zip(measures, _SHARES_OF_VARIANCE, strict=True)
    scales = torch.cat([(share / (one.var(dim=0).sum() + 1e-12)).sqrt().expand(one.shape[1]) for one, share in shares])
    rows = torch.cat(measures, dim=1)
    mean, layer = rows.mean(dim=0), descriptors.rings.whiten
    matrix = scales[:, None] * within_group_whitening((rows - mean) * scales, _GROUPS.views, layer.out_features)
    layer.load_state_dict({"weight": matrix.T, "bias": -mean @ matrix})
