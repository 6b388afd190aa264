"""The Lightning module: the optimiser, its schedule and one step."""

import copy
import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn, update_bn

from fathomer.core.concurrency import prefetched
from fathomer.core.errors import InputError
from fathomer.training.batches import batches, torch_seed
from fathomer.training.config import TrainSettings
from fathomer.training.job import Batch, Job, Position
from fathomer.training.muon import Muon

_WARM_UP_SHARE = 0.04
_FIRST_RATE, _LAST_RATE = 0.05, 0.01  # of the cosine schedule, as shares of the learning rate
_ADADELTA_DECAY = 0.95  # Keras's, with which the sonar paper trained


def learning_rate_at(share: float, settings: TrainSettings) -> float:
    """The rate after a share of the run: constant, or a short warm-up into half a cosine wave.

    >>> [round(learning_rate_at(share, TrainSettings(steps=1, learning_rate=1)), 2) for share in (0, 0.04, 0.5, 1)]
    [0.05, 1.0, 0.51, 0.01]
    """
    if settings.schedule == "constant":
        return settings.learning_rate
    warm_up = min(1.0, _FIRST_RATE + share / _WARM_UP_SHARE)
    wave = (1 + math.cos(math.pi * share)) / 2
    return settings.learning_rate * warm_up * (_LAST_RATE + (1 - _LAST_RATE) * wave)


class TrainingModule(LightningModule):
    """Optimises a job's losses."""

    def __init__(self, job: Job, settings: TrainSettings) -> None:
        super().__init__()
        self.job: Job = job.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.settings = settings
        self.averaged = copy.deepcopy(job.network).requires_grad_(False) if settings.average else None
        self.position = Position(step=0, epoch=0.0, share=0.0)  # the supervisor moves it
        self.refit_step: int | None = None  # from which the held-out examples are trained on; the supervisor sets it
        self.norms = [layer for layer in job.network.modules() if isinstance(layer, nn.BatchNorm2d)]

    @property
    def kept_network(self) -> nn.Module:
        """The weights that are validated and saved."""
        return self.job.network if self.averaged is None else self.averaged

    @property
    def examples_a_step(self) -> int:
        """Of all processes together."""
        return self.settings.batch_size * self.trainer.world_size

    @property
    def statistics_are_frozen(self) -> bool:
        """Whether BatchNorm now trains with fixed statistics, as it predicts."""
        return self.job.has_fixed_statistics or self.position.share >= self.settings.freeze_statistics

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        stored_shapes = {name: values.shape for name, values in checkpoint["state_dict"].items()}
        if stored_shapes != {name: values.shape for name, values in self.state_dict().items()}:
            raise InputError("--resume", "the checkpoint is of another network", "Repeat the command that began it")

    def on_fit_start(self) -> None:
        if self.settings.compile:
            for part in self.job.network.children():
                part.compile()

    def train_dataloader(self) -> Iterator[Batch]:
        # A thread reads ahead of a GPU. Worker processes would die of a scheduler's SIGTERM, and take the run with
        # them before it has saved. On a CPU, either would only take a core from the network.
        return self._coming_batches() if self.device.type == "cpu" else prefetched(self._coming_batches())

    def _coming_batches(self) -> Iterator[Batch]:
        rank, processes = self.global_rank, self.trainer.world_size
        return batches(self.job, self.settings, self.position.step, rank, processes, self._refits_at)

    def _refits_at(self, step: int) -> bool:
        return self.refit_step is not None and step >= self.refit_step

    def configure_optimizers(self) -> torch.optim.Optimizer:
        settings = self.settings
        parameters = [parameter for parameter in self.job.parameters() if parameter.requires_grad]
        shared: dict[str, Any] = {"lr": settings.learning_rate, "weight_decay": settings.weight_decay}
        foreach = self.device.type != "mps"  # which has no kernels for whole lists of tensors
        if settings.optimizer == "adadelta":
            return torch.optim.Adadelta(parameters, rho=_ADADELTA_DECAY, foreach=foreach, **shared)
        if settings.optimizer == "nadam":
            return torch.optim.NAdam(parameters, foreach=foreach, **shared)
        # Under float16 loss scaling, a fused optimiser's gradients are still scaled when they would be clipped.
        shared["fused"] = self.trainer.precision != "16-mixed"
        if settings.optimizer == "muon":
            precision = torch.bfloat16 if self.trainer.precision == "bf16-mixed" else torch.float32
            return Muon(parameters, precision, **shared)
        return (torch.optim.AdamW if settings.optimizer == "adamw" else torch.optim.Adam)(parameters, **shared)

    def training_step(self, batch: Batch) -> dict[str, Tensor]:
        torch.manual_seed(torch_seed(self.settings.seed, self.position.step, self.global_rank))
        if self.statistics_are_frozen:
            for norm in self.norms:
                norm.training = False
        terms = self.job.losses(batch, self.position)
        total = torch.stack(list(terms.values())).sum()
        return {name: term.detach() for name, term in terms.items()} | {"loss": total}

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        (group,) = optimizer.param_groups
        group["lr"] = learning_rate_at(self.position.share, self.settings)
        if self.settings.clip_norm:
            nn.utils.clip_grad_norm_(group["params"], self.settings.clip_norm)

    def optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        super().optimizer_step(*args, **kwargs)
        self.update_average()

    def update_average(self) -> None:
        """Move the averaged weights, if there are any, towards the current ones."""
        if self.averaged is None:
            return
        step = self.position.step
        decay = min(self.settings.average, (1 + step) / (10 + step))  # low at first, to forget the initial weights
        get_ema_multi_avg_fn(decay)(_float_state(self.averaged), _float_state(self.job.network), None)

    def measure_statistics(self) -> None:
        """Replace BatchNorm's running averages with the statistics of the present weights, on the coming batches.

        The averages trail the weights by about ten steps. At a high learning rate that puts each layer's mean off by
        part of a deviation, and the layers multiply each other's errors: a prediction can be several times too large,
        while the training loss, which uses each batch's own statistics, shows nothing.
        """
        count = min(self.settings.statistics_batches, self.position.step)  # a very short run stays short
        if count:
            update_bn(islice(self._coming_batches(), count), _TrainingPass(self))


def _float_state(network: nn.Module) -> list[Tensor]:
    """The weights and BatchNorm's statistics, without its counters."""
    return [values for values in network.state_dict().values() if values.is_floating_point()]


class _TrainingPass(nn.Module):
    """A job's network as `update_bn` calls it: on a batch, with the augmentation of training."""

    def __init__(self, module: TrainingModule) -> None:
        super().__init__()
        self.network = module.job.network
        self.losses, self.position, self.device = module.job.losses, module.position, module.device
        self.training_precision = module.trainer.precision_plugin.forward_context

    def forward(self, batch: Batch) -> None:
        on_device = {name: values.to(self.device) for name, values in batch.items()}
        with self.training_precision():
            self.losses(on_device, self.position)
