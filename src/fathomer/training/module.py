"""The Lightning module: batches, the optimiser and one step, all functions of the seed and the step."""

import copy
import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from fathomer.core.arrays import Array
from fathomer.core.concurrency import cores
from fathomer.training.config import TrainSettings
from fathomer.training.job import NOISE_VALUES, Batch, Job, Position

_WARM_UP_SHARE = 0.04


@lru_cache(maxsize=4)
def _order(examples: int, seed: int, epoch: int) -> Array:
    return np.random.default_rng([seed, 0, epoch]).permutation(examples)


class Batches(IterableDataset[Batch]):
    """This process's share of each step's batch, so that N processes see what one would with N times the batch."""

    def __init__(self, job: Job, settings: TrainSettings, first_step: int, rank: int, world: int) -> None:
        self.job, self.settings, self.first_step, self.rank, self.world = (job, settings, first_step, rank, world)

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        offset, stride = (worker.id, worker.num_workers) if worker else (0, 1)
        size, seed, examples = self.settings.batch_size, self.settings.seed, self.job.examples
        mine = slice(self.rank * size, (self.rank + 1) * size)
        for step in count(self.first_step + offset, stride):
            drawn = range(step * size * self.world, (step + 1) * size * self.world)
            indices = np.array([_order(examples, seed, n // examples)[n % examples] for n in drawn[mine]])
            noise = np.random.default_rng([seed, 1, step]).random((len(drawn), NOISE_VALUES), np.float32)
            yield self.job.load(indices) | {"noise": torch.from_numpy(noise[mine])}


class TrainingModule(LightningModule):
    """Optimises a job's losses."""

    def __init__(self, job: Job, settings: TrainSettings) -> None:
        super().__init__()
        self.job, self.settings = job.to(memory_format=torch.channels_last), settings  # type: ignore[call-overload]
        self.averaged = copy.deepcopy(job.network).requires_grad_(False) if settings.average else None
        self.position = Position(0, 0.0, 0.0)
        self.norms = [layer for layer in job.network.modules() if isinstance(layer, nn.BatchNorm2d)]

    @property
    def kept_network(self) -> nn.Module:
        """The weights that are validated and saved."""
        return self.job.network if self.averaged is None else self.averaged

    def on_fit_start(self) -> None:
        if self.settings.compile:
            for part in self.job.network.children():
                part.compile()

    def steps_in_epochs(self) -> int:
        """The length of a run that is given in epochs; otherwise 0."""
        per_step = self.settings.batch_size * self.trainer.world_size
        return math.ceil((self.settings.epochs or 0) * self.job.examples / per_step)

    def train_dataloader(self) -> DataLoader[Batch]:
        batches = Batches(self.job, self.settings, self.position.step, self.global_rank, self.trainer.world_size)
        # On a CPU, workers would only take cores from the network. Forked workers share the data's memory.
        workers = min(2, cores() - 1) if self.device.type == "cuda" else 0
        context = "fork" if workers and "fork" in torch.multiprocessing.get_all_start_methods() else None
        return DataLoader(
            batches,
            None,
            num_workers=workers if context else 0,
            pin_memory=bool(workers),
            multiprocessing_context=context,
        )

    def configure_optimizers(self) -> torch.optim.Optimizer:
        settings = self.settings
        parameters = [parameter for parameter in self.job.parameters() if parameter.requires_grad]
        shared: dict[str, Any] = {"lr": settings.learning_rate, "weight_decay": settings.weight_decay}
        if settings.optimizer == "adadelta":
            return torch.optim.Adadelta(parameters, rho=0.95, foreach=True, **shared)
        if settings.optimizer == "nadam":
            return torch.optim.NAdam(parameters, foreach=True, **shared)
        kind = torch.optim.AdamW if settings.optimizer == "adamw" else torch.optim.Adam
        # Lightning cannot clip gradients for a fused optimiser under float16 loss scaling.
        return kind(parameters, fused=self.trainer.precision != "16-mixed", **shared)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        rate, share = self.settings.learning_rate, self.position.share
        if self.settings.schedule == "cosine":
            rate *= min(1.0, 0.05 + share / _WARM_UP_SHARE) * (0.505 + 0.495 * math.cos(math.pi * share))
        for group in optimizer.param_groups:
            group["lr"] = rate
        if self.settings.clip_norm:
            nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], self.settings.clip_norm, foreach=True)

    def training_step(self, batch: Batch) -> dict[str, Tensor]:
        seed = np.random.SeedSequence([self.settings.seed, 2, self.position.step, self.global_rank])
        torch.manual_seed(int(seed.generate_state(1)[0]))
        if self.position.share >= self.settings.freeze_statistics:
            for norm in self.norms:
                norm.training = False
        terms = self.job.losses(batch, self.position)
        return {name: term.detach() for name, term in terms.items()} | {"loss": torch.stack([*terms.values()]).sum()}

    @torch.no_grad()
    def optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        with torch.enable_grad():
            super().optimizer_step(*args, **kwargs)
        if self.averaged is not None:
            weight = max(1 - self.settings.average, 9 / (10 + self.position.step))
            pairs = zip(self.averaged.state_dict().values(), self.job.network.state_dict().values(), strict=True)
            for average, current in pairs:
                if average.is_floating_point():
                    average.lerp_(current, weight)
