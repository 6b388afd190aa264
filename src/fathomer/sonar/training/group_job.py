"""Training our matcher, on groups of views in which every pair is an example."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fathomer.core.arrays import Array
from fathomer.core.concurrency import batched
from fathomer.core.progress import tracked
from fathomer.runtime.engine import torch_graph
from fathomer.runtime.graphs import GraphSpec, count_flops
from fathomer.sonar.config import AugmentationSettings
from fathomer.sonar.data.pairs import NO_CLASS
from fathomer.sonar.details import DESCRIPTOR_GRAPH, MAP_GRAPH, PLACE_GRAPH, Logistic, SonarDetails
from fathomer.sonar.matching.matcher import Matcher
from fathomer.sonar.matching.members import DescriptorMember, part_products
from fathomer.sonar.networks.descriptors import DescriptorNetwork, ImageGraph, unit
from fathomer.sonar.networks.filters import halved
from fathomer.sonar.patches import PATCH
from fathomer.sonar.search.windows import calibrate_windows
from fathomer.sonar.training.job import SonarJob
from fathomer.sonar.training.objectness import refit_objectness
from fathomer.sonar.training.place_loss import place_loss
from fathomer.sonar.training.synthetic import synthetic_objects
from fathomer.sonar.training.teacher import Teacher
from fathomer.sonar.training.views import DARKEST, grain, random_affines, restyle, signed, warp
from fathomer.training.job import Batch, Position, Product, full_precision

_OUTPUTS = {DESCRIPTOR_GRAPH: "descriptors", MAP_GRAPH: "maps", PLACE_GRAPH: "places"}
_SAME_SIZE = 0.3  # one class at two sizes closer than this, as a log ratio, is neither a match nor not
_LESSONS_A_GROUP = 3
_SEABED = 96  # patches in a batch to put objects on and to take clutter from


class GroupJob(SonarJob):
    """An example is a group: views of a real class, of a made-up object, or of one piece of seabed."""

    network: DescriptorNetwork
    lessons: tuple[Tensor, Tensor] | None = None  # views, and a teacher's maps of them

    @property
    def examples(self) -> int:  # type: ignore[override]
        return len(self.training_set.patches)

    @cached_property
    def _members(self) -> tuple[list[Array], Array]:
        """The patches of each class, and those of none."""
        classes = self.training_set.classes
        order = np.argsort(classes, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(classes[order])) + 1)
        return [group for group in groups if classes[group[0]] != NO_CLASS], np.flatnonzero(classes == NO_CLASS)

    def load(self, indices: Array) -> Batch:
        # The indices only seed the draw: a class counts by the root of its size.
        rng, settings, (classes, seabed) = np.random.default_rng(indices), self.config.groups, self._members
        share = max(0.0, 1 - settings.synthetic_share - settings.place_share) if classes else 0.0
        weights = np.sqrt([len(members) for members in classes] or [1])
        drawn = rng.choice(len(weights), round(share * len(indices)), p=weights / weights.sum())
        objects = np.array([rng.choice(classes[number], settings.views) for number in drawn], int).ravel()
        chosen = {"objects": objects, "seabed": rng.choice(seabed, _SEABED) if len(seabed) else objects[:0]}
        patches = {name: torch.from_numpy(self.training_set.patches[rows]) for name, rows in chosen.items()}
        if self.lessons is not None:
            rows = torch.from_numpy(rng.integers(len(self.lessons[0]), size=_LESSONS_A_GROUP * len(indices)))
            patches |= {"lessons": self.lessons[0][rows].float(), "answers": self.lessons[1][rows].float()}
        return patches | {"classes": torch.from_numpy(drawn)}

    @torch.no_grad()
    def take_lessons(self, teacher_name: str) -> None:
        """Have a teacher describe views like those of training, and mostly of objects."""
        augmentation, rng = self.config.augmentation, np.random.default_rng(self.config.training.seed)
        assert augmentation is not None

        def some_views() -> Tensor:
            batch = self.load(rng.integers(self.examples, size=64)) | {"noise": torch.zeros(64)}
            clean, is_object, _, seabed = self._views(batch, augmentation)
            is_object = is_object.repeat_interleave(self.config.groups.views)
            return restyle(clean, augmentation, seabed)[torch.rand(len(clean)) < 0.15 + 0.35 * is_object]

        views = torch.cat([some_views() for _ in range(-(-self.config.groups.lessons // 100))])
        teacher, chunks = Teacher(teacher_name, views[:1000]), views.split(256)
        answers = [teacher(chunk).half() for chunk in tracked(chunks, "Asking the teacher", len(chunks))]
        self.lessons = views.half(), torch.cat(answers)

    def _views(self, batch: Batch, augmentation: AugmentationSettings) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """All groups' views in a row; which groups are objects; which are too alike to tell apart; and the seabed."""
        settings, groups, classes = self.config.groups, len(batch["noise"]), batch["classes"]
        objects, seabed = (halved(batch[name][:, None].float()) / 255 for name in ("objects", "seabed"))
        if not len(seabed):  # crops come without any
            seabed = (0.25 + 0.04 * grain(objects.new_empty(_SEABED, *objects.shape[1:]))).clamp(min=DARKEST)

        def some_seabed(count: int) -> Tensor:
            return seabed[torch.randint(len(seabed), (count,), device=seabed.device)]

        made_up = min(round(settings.synthetic_share * groups), groups - len(classes))
        sizes = settings.rescale * (signed(seabed, len(classes), 1) + 0.45 * signed(seabed, len(classes), 2) + 0.2)
        flips = signed(seabed, len(objects)).sign() if augmentation.flip else None
        places = some_seabed(groups - len(classes) - made_up).repeat_interleave(settings.views, 0)
        affines = (
            random_affines(objects, augmentation, sizes.repeat_interleave(settings.views, 0), flips),
            random_affines(places, augmentation),
        )
        views = [warp(torch.cat([objects, places]), torch.cat(affines))]
        if made_up:
            views.append(synthetic_objects(some_seabed(made_up * settings.views), settings.views))
        alike = torch.eye(groups, dtype=torch.bool, device=seabed.device)
        alike[: len(classes), : len(classes)] = (classes[:, None] == classes) & (
            (sizes[:, None] - sizes).abs().amax(2) < _SAME_SIZE
        )
        is_object = torch.ones(groups, device=seabed.device)
        is_object[len(classes) : groups - made_up] = 0
        return torch.cat(views), is_object, alike, seabed

    def losses(self, batch: Batch, position: Position) -> dict[str, Tensor]:
        augmentation, settings = self.config.augmentation, self.config.groups
        assert augmentation is not None
        with torch.no_grad(), full_precision(batch["noise"]):
            clean, is_object, alike, seabed = self._views(batch, augmentation)
            views = restyle(clean, augmentation, seabed)
        group = torch.arange(len(views), device=views.device) // settings.views
        matches = (group[:, None] == group).fill_diagonal_(False)
        differs = ~alike[group][:, group]
        terms = {"place": place_loss(self.network.places, clean[:: 5 * settings.views], seabed)}
        lessons = batch.get("lessons", views[:0])  # the teacher's answer is the same for a mirror image
        lessons = torch.where(signed(lessons, len(lessons), 1, 1, 1) > 0, lessons, lessons.flip(3))
        parts, objectness = self.network.descriptors(torch.cat([views, lessons]))
        with full_precision(views):
            if len(lessons):
                answers = unit(batch["answers"] * self.network.descriptors.taught_weights)
                agreement = (parts.pop("taught")[len(views) :] * answers).sum(1).mean()
                terms["teacher"] = settings.teacher_weight * (1 - agreement)
            target = is_object[group, None]
            balance = torch.where(target > 0, target.mean(), 1 - target.mean()).reciprocal() / 2
            terms["objectness"] = functional.binary_cross_entropy_with_logits(objectness[: len(views)], target, balance)
            for name, part in parts.items():
                likeness = part[: len(views)] @ part[: len(views)].T / settings.temperature
                rivals = likeness.masked_fill(~differs, -30).logsumexp(1, True)
                terms[name] = (functional.softplus(rivals - likeness) * matches).sum() / matches.sum()
        return terms

    def measure(self, network: nn.Module, indices: Array, device: torch.device) -> dict[str, Array]:
        assert isinstance(network, DescriptorNetwork)
        used, pairs = np.unique(self.pairs[indices], return_inverse=True)
        graph = ImageGraph(network, "descriptors")
        chunks = (torch.from_numpy(self.validation.patches[chunk]).to(device) for chunk in batched(used, 256))
        descriptors = np.concatenate([graph(chunk)[0].cpu().numpy() for chunk in chunks])
        return {"raw": part_products(descriptors, pairs.reshape(-1, 2), network.descriptors.widths)}

    def product(self, network: nn.Module, measured: dict[str, Array]) -> Product:
        assert isinstance(network, DescriptorNetwork)
        refit_objectness(network.descriptors, self.training_set)
        return super().product(network, self.measure(network, np.arange(self.validation_examples), torch.device("cpu")))

    def graphs(self, network: nn.Module, raw: Array) -> tuple[dict[str, GraphSpec], dict[str, Any]]:
        assert isinstance(network, DescriptorNetwork)
        example, graphs = torch.ones(2, PATCH, PATCH, dtype=torch.uint8), {}
        for file, output in _OUTPUTS.items():
            free = (
                {}
                if file == DESCRIPTOR_GRAPH
                else {"images": {1: "height", 2: "width"}, output: {2: "rows", 3: "columns"}}
            )
            graphs[file] = GraphSpec(ImageGraph(network, output), {"images": example}, (output,), free)
        calibrations = [Logistic.fit(part, self.labels) for part in raw.T]
        flops = count_flops(graphs[DESCRIPTOR_GRAPH].module, example) + 2 * sum(network.descriptors.widths)
        return graphs, {"part_widths": network.descriptors.widths, "part_calibrations": calibrations, "flops": flops}

    def calibrated(self, network: nn.Module, details: SonarDetails) -> SonarDetails:
        assert isinstance(network, DescriptorNetwork)
        member = DescriptorMember(
            "training", details, lambda file: torch_graph(ImageGraph(network, _OUTPUTS[file]), "cpu")
        )
        return details.model_copy(
            update={"windows": calibrate_windows(Matcher([member]), self.validation.scenes) or details.windows}
        )
