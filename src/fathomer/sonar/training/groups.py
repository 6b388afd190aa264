"""The batches that descriptors learn from: groups of views, in which every view matches the others of its group."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fathomer.core.arrays import Array
from fathomer.sonar.config import AugmentationSettings, GroupSettings
from fathomer.sonar.data.pairs import NO_CLASS, PairSet
from fathomer.sonar.networks.filters import half_size
from fathomer.sonar.training.synthetic import synthetic_objects
from fathomer.sonar.training.views import DARKEST, drawn_from, grain, random_affines, signed, warp
from fathomer.training.job import Batch

_SEABED_PATCHES = 96  # in a batch, to put objects on and to take clutter from
_SAME_SIZE = 0.3  # one class at two sizes closer than this, as a log ratio, is neither a match nor a non-match


class GroupSampler:
    """Draws the real patches that a batch of groups needs."""

    def __init__(self, data: PairSet, settings: GroupSettings) -> None:
        self.patches, self.settings = data.patches, settings
        self.seabed_rows = np.flatnonzero(data.classes == NO_CLASS)
        by_class = np.argsort(data.classes, kind="stable")[len(self.seabed_rows) :]  # NO_CLASS sorts first
        _, class_starts = np.unique(data.classes[by_class], return_index=True)
        self.class_rows = np.split(by_class, class_starts)[1:]

    def _draw_classes(self, groups: int, rng: np.random.Generator) -> Array:
        """A class for each group of real objects. A class counts by the root of its size."""
        if not self.class_rows:
            return np.zeros(0, int)
        share = max(0.0, 1 - self.settings.synthetic_share - self.settings.place_share)
        weights = np.sqrt([len(rows) for rows in self.class_rows])
        return rng.choice(len(weights), round(share * groups), p=weights / weights.sum())

    def draw(self, groups: int, rng: np.random.Generator) -> Batch:
        """The "classes" of the groups of real objects, those groups' "objects" in a row, and some "seabed"."""
        classes = self._draw_classes(groups, rng)
        objects = np.array([rng.choice(self.class_rows[number], self.settings.views) for number in classes], int)
        seabed = rng.choice(self.seabed_rows, _SEABED_PATCHES) if len(self.seabed_rows) else self.seabed_rows
        arrays = {"classes": classes, "objects": self.patches[objects.ravel()], "seabed": self.patches[seabed]}
        return {name: torch.from_numpy(values) for name, values in arrays.items()}


class Groups(NamedTuple):
    """First groups of a real class, then of a piece of seabed, and then of a made-up object."""

    views: Tensor  # of all groups in a row, warped and not yet restyled
    is_object: Tensor  # for each group, 1 or 0
    too_alike: Tensor  # groups x groups: those that must not be pushed apart
    seabed: Tensor  # for clutter

    def matches_and_differs(self) -> tuple[Tensor, Tensor]:
        """Views x views: which pairs match, and which must be pushed apart."""
        views_a_group = len(self.views) // len(self.is_object)
        group_of_view = torch.arange(len(self.views), device=self.views.device) // views_a_group
        matches = (group_of_view[:, None] == group_of_view).fill_diagonal_(False)
        return matches, ~self.too_alike[group_of_view][:, group_of_view]


def _seabed_of(batch: Batch) -> Tensor:
    seabed = half_size(batch["seabed"])
    if len(seabed):
        return seabed
    # Crops come without any, so plain speckle stands in.
    speckle = grain(seabed.new_empty(_SEABED_PATCHES, *seabed.shape[1:]))
    return (0.25 + 0.04 * speckle).clamp(min=DARKEST)


def _class_sizes(like: Tensor, count: int, rescale: float) -> Tensor:
    """For each group, the logarithms of its view's extent in x and y. Most objects get smaller."""
    overall, along_each_axis = signed(like, count, 1) + 0.2, 0.45 * signed(like, count, 2)
    return rescale * (overall + along_each_axis)


def _object_views(objects: Tensor, sizes: Tensor, augmentation: AugmentationSettings) -> Tensor:
    stretch = sizes.exp()
    if augmentation.flip:
        stretch[:, 0] *= signed(objects, len(objects)).sign()
    return warp(objects, random_affines(objects, augmentation, stretch))


def make_groups(batch: Batch, count: int, settings: GroupSettings, augmentation: AugmentationSettings) -> Groups:
    """`count` groups from a `GroupSampler`'s batch, on that batch's device."""
    classes, seabed = batch["classes"], _seabed_of(batch)
    real = len(classes)
    made_up = min(round(settings.synthetic_share * count), count - real)
    places = count - real - made_up

    sizes, views = _class_sizes(seabed, real, settings.rescale), []
    if real:
        view_sizes = sizes.repeat_interleave(settings.views, dim=0)
        views.append(_object_views(half_size(batch["objects"]), view_sizes, augmentation))
    if places:
        copies = drawn_from(seabed, places).repeat_interleave(settings.views, dim=0)
        views.append(warp(copies, random_affines(copies, augmentation)))
    if made_up:
        views.append(synthetic_objects(drawn_from(seabed, made_up * settings.views), settings.views))

    is_object = torch.ones(count, device=seabed.device)
    is_object[real : real + places] = 0
    too_alike = torch.eye(count, dtype=torch.bool, device=seabed.device)
    same_size = (sizes[:, None] - sizes).abs().amax(dim=2) < _SAME_SIZE
    too_alike[:real, :real] = (classes[:, None] == classes) & same_size
    return Groups(torch.cat(views), is_object, too_alike, seabed)
