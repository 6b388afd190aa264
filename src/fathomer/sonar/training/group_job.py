"""Training our matcher, on groups of views in which every pair is an example."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.core.arrays import Array
from fathomer.core.progress import tracked
from fathomer.runtime.engine import torch_graph
from fathomer.runtime.graphs import GraphSpec, count_flops
from fathomer.sonar.config import AugmentationSettings
from fathomer.sonar.details import DESCRIPTOR_GRAPH, MAP_GRAPH, PLACE_GRAPH, Logistic, SonarDetails
from fathomer.sonar.matching.matcher import Matcher
from fathomer.sonar.matching.members import DescriptorMember, in_batches, part_products
from fathomer.sonar.networks.descriptors import DescriptorNetwork, unit
from fathomer.sonar.patches import PATCH
from fathomer.sonar.search.calibration import calibrate_windows
from fathomer.sonar.training.groups import Groups, GroupSampler, make_groups
from fathomer.sonar.training.job import SonarJob
from fathomer.sonar.training.objectness import refit_objectness
from fathomer.sonar.training.place_loss import place_loss
from fathomer.sonar.training.teacher import Teacher
from fathomer.sonar.training.views import restyle, sometimes_mirrored
from fathomer.sonar.training.whitening import fit_rings
from fathomer.training.job import Batch, Position, Product, full_precision

_DISTILLED_PER_GROUP = 3  # views in a batch that have a distillation target
_PLACE_LOSS_STEP = 5  # the first view of every fifth group also trains the place network

# The teacher is shown these shares of the views of seabed and of objects: about 100 of a draw of 64 groups.
_SEABED_SHOWN, _OBJECTS_SHOWN = 0.15, 0.5
_GROUPS_IN_A_DRAW, _SHOWN_OF_A_DRAW = 64, 100


class Distillation(NamedTuple):
    """Views, and a teacher's maps of them, both in float16."""

    views: Tensor
    targets: Tensor


def contrastive_loss(vectors: Tensor, matches: Tensor, differs: Tensor, temperature: float) -> Tensor:
    """InfoNCE in which each matching pair has to beat the pairs that differ, and not the other matching ones."""
    similarity = vectors @ vectors.T / temperature
    rivals = similarity.masked_fill(~differs, -30).logsumexp(dim=1, keepdim=True)
    return (functional.softplus(rivals - similarity) * matches).sum() / matches.sum()


def balanced_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """As if half of the targets were 1."""
    own_share = torch.where(targets > 0, targets.mean(), 1 - targets.mean())
    return functional.binary_cross_entropy_with_logits(logits, targets, weight=0.5 / own_share)


class GroupJob(SonarJob):
    """An example is a group: views of a real class, of a made-up object, or of one piece of seabed."""

    network: DescriptorNetwork
    distillation: Distillation | None = None

    @property
    def examples(self) -> int:  # type: ignore[override]
        return len(self.training_set.patches)

    @cached_property
    def _sampler(self) -> GroupSampler:
        return GroupSampler(self.training_set, self.config.groups)

    @property
    def _augmentation(self) -> AugmentationSettings:
        assert self.config.augmentation is not None  # the configuration refuses descriptors without it
        return self.config.augmentation

    def prepare(self) -> None:
        # Only a new network needs the teacher, and so a download. A refit keeps what its parent learned from it.
        teacher_name = self.config.network.teacher
        if teacher_name is not None and (self.parent is None or self.is_refit):
            self.distillation = self._ask_teacher(teacher_name)

    @torch.no_grad()
    def _ask_teacher(self, name: str) -> Distillation:
        rng = np.random.default_rng(self.config.training.seed)
        draws = math.ceil(self.config.groups.lessons / _SHOWN_OF_A_DRAW)
        views = torch.cat([self._views_for_teacher(rng) for _ in range(draws)])
        teacher = self._own_map if self.is_refit else Teacher(name, typical=views[:1000])
        batches = views.split(256)
        targets = [teacher(batch).half() for batch in tracked(batches, "Asking the teacher", len(batches))]
        return Distillation(views.half(), torch.cat(targets))

    def _own_map(self, views: Tensor) -> Tensor:
        descriptors = self.network.descriptors.eval()
        assert descriptors.taught_map is not None
        maps = descriptors.taught_map(*descriptors.stages(views)[1:])
        descriptors.train()
        return maps

    def _views_for_teacher(self, rng: np.random.Generator) -> Tensor:
        """Views like those of training, and mostly of objects."""
        batch = self._sampler.draw(_GROUPS_IN_A_DRAW, rng)
        groups = make_groups(batch, _GROUPS_IN_A_DRAW, self.config.groups, self._augmentation)
        views = restyle(groups.views, self._augmentation, groups.seabed)
        chances = torch.where(groups.is_object > 0, _OBJECTS_SHOWN, _SEABED_SHOWN)
        return views[torch.rand(len(views)) < chances.repeat_interleave(self.config.groups.views)]

    def load(self, indices: Array) -> Batch:
        rng = np.random.default_rng(indices)  # groups are drawn afresh, so the indices only seed the draw
        batch = self._sampler.draw(len(indices), rng)
        if self.distillation is not None:
            views, targets = self.distillation
            rows = torch.from_numpy(rng.integers(len(views), size=_DISTILLED_PER_GROUP * len(indices)))
            batch |= {"distilled_views": views[rows].float(), "distilled_targets": targets[rows].float()}
        return batch

    def losses(self, batch: Batch, position: Position) -> dict[str, Tensor]:
        settings, descriptors = self.config.groups, self.network.descriptors
        with torch.no_grad(), full_precision(batch["noise"]):
            groups = make_groups(batch, len(batch["noise"]), settings, self._augmentation)
            views = restyle(groups.views, self._augmentation, groups.seabed)
        place_views = groups.views[:: _PLACE_LOSS_STEP * settings.views]
        terms = {"place": place_loss(self.network.places, place_views, groups.seabed)}

        # The views with targets pass the network together with the groups', after them.
        count = len(views)
        if self.distillation is not None:
            views = torch.cat([views, sometimes_mirrored(batch["distilled_views"])])  # a mirror keeps the target
        parts, objectness = descriptors(views)
        with full_precision(views):
            if self.distillation is not None:
                targets = unit(batch["distilled_targets"] * descriptors.distilled_weights)
                agreement = (parts.pop("taught")[count:] * targets).sum(dim=1).mean()
                terms["teacher"] = settings.teacher_weight * (1 - agreement)
            own_parts = {name: part[:count] for name, part in parts.items()}
            return terms | self._group_losses(groups, own_parts, objectness[:count])

    def _group_losses(self, groups: Groups, parts: dict[str, Tensor], objectness: Tensor) -> dict[str, Tensor]:
        settings = self.config.groups
        matches, differs = groups.matches_and_differs()
        is_object = groups.is_object.repeat_interleave(settings.views)[:, None]
        terms = {"objectness": balanced_cross_entropy(objectness, is_object)}
        for name, part in parts.items():
            terms[name] = contrastive_loss(part, matches, differs, settings.temperature)
        return terms

    def measure(self, network: nn.Module, indices: Array, device: torch.device) -> dict[str, Array]:
        assert isinstance(network, DescriptorNetwork)
        graph = network.graph(DESCRIPTOR_GRAPH)

        def describe(patches: Array) -> Array:
            return graph(torch.from_numpy(patches).to(device))[0].cpu().numpy()

        used, positions = np.unique(self.pairs[indices], return_inverse=True)
        first, second = in_batches(describe, self.validation.patches[used])[positions.reshape(-1, 2).T]
        return {"raw": np.column_stack(part_products(first, second, network.descriptors.widths))}

    def product(self, network: nn.Module, measured: dict[str, Array]) -> Product:
        assert isinstance(network, DescriptorNetwork)
        refit_objectness(network.descriptors, self.training_set)
        fit_rings(network.descriptors, self.training_set)
        remeasured = self.measure(network, np.arange(self.validation_examples), torch.device("cpu"))
        return super().product(network, remeasured)

    def graphs(self, network: nn.Module, raw: Array) -> tuple[dict[str, GraphSpec], dict[str, Any]]:
        assert isinstance(network, DescriptorNetwork)
        inputs = {"images": torch.ones(2, PATCH, PATCH, dtype=torch.uint8)}
        graphs = {DESCRIPTOR_GRAPH: GraphSpec(network.graph(DESCRIPTOR_GRAPH), inputs, outputs=("descriptors",))}
        for file, output in {MAP_GRAPH: "maps", PLACE_GRAPH: "places"}.items():
            any_frame = {"images": {1: "height", 2: "width"}, output: {2: "rows", 3: "columns"}}
            graphs[file] = GraphSpec(network.graph(file), inputs, outputs=(output,), free_axes=any_frame)
        widths = network.descriptors.widths
        details = {
            "part_widths": widths,
            "part_calibrations": [Logistic.fit(part, self.labels) for part in raw.T],
            "flops": count_flops(graphs[DESCRIPTOR_GRAPH].module, inputs["images"]) + 2 * sum(widths),
        }
        return graphs, details

    def calibrated(self, network: nn.Module, details: SonarDetails) -> SonarDetails:
        assert isinstance(network, DescriptorNetwork)
        member = DescriptorMember("training", details, lambda file: torch_graph(network.graph(file), "cpu"))
        windows = calibrate_windows(Matcher([member]), self.validation.scenes)
        return details.model_copy(update={"windows": windows or details.windows})
