"""The callback that keeps time, validates, saves and decides when a run ends."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.distributed as dist
from lightning.pytorch import Callback, Trainer
from torch import Tensor

from fathomer.core.interrupts import on_stop_signals
from fathomer.core.progress import log, progress_bar
from fathomer.training.budget import Budget
from fathomer.training.folder import COMPLETE, INTERRUPTED
from fathomer.training.job import REFITTED, Position
from fathomer.training.module import TrainingModule
from fathomer.training.publisher import Publisher
from fathomer.training.validation import Snapshot, measure_validation_set, share_statistics

_CHECKPOINT_SECONDS = 300
# A killed run should leave a model, but exporting one may take only a small share of the time.
_LEAST_SECONDS_BETWEEN_MODELS = 8.0
_LARGEST_EXPORTING_SHARE = 0.01
_LAST_SAVE_FACTOR = 1.5  # the last save writes the page too
_BATCHES_READ_AHEAD = 2  # a change to these would be seen by a resumed run and not by an unbroken one


class _Status(NamedTuple):
    """What the processes must agree on after each step."""

    share: float
    diverged: bool
    signalled: bool
    checkpoint_is_due: bool

    def agreed(self, module: TrainingModule) -> "_Status":
        """The furthest share, and each flag that any process has raised."""
        if module.trainer.world_size == 1:
            return self
        values = torch.tensor(self, dtype=torch.float64, device=module.device)
        dist.all_reduce(values, dist.ReduceOp.MAX)
        share, *flags = values.tolist()
        return _Status(share, *map(bool, flags))


class Supervisor(Callback):
    """All processes take each decision at the same step, and only the first one writes."""

    def __init__(self, publisher: Publisher, budget: Budget, stop_early: Callable[[int, float], bool] | None) -> None:
        self.publisher, self.budget, self.stop_early = publisher, budget, stop_early
        self.best: Snapshot | None = None
        self.history: list[dict[str, float]] = []  # a row for each validation
        self.terms: dict[str, list[float]] = defaultdict(list)  # of the loss, since the last validation
        self.step, self.share = 0, 0.0
        self.refit_step: int | None = None
        self.signalled = False
        self.validation_s = 0.0
        self.cleanup = ExitStack()

    def state_dict(self) -> dict[str, Any]:
        best = None if self.best is None else self.best.to_state()
        progress = {"step": self.step, "share": self.share, "spent_s": self.budget.spent_s()}
        return {"best": best, "history": self.history, "refit_step": self.refit_step} | progress

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.best = None if state["best"] is None else Snapshot.from_state(state["best"])
        self.history, self.step, self.budget.earlier_s = state["history"], state["step"], state["spent_s"]
        self.budget.earlier_share = state.get("share", 1.0)
        self.refit_step = state.get("refit_step")

    def on_fit_start(self, trainer: Trainer, module: Any) -> None:
        # A run that resumes with a shorter length must still pass, at its next step, the marks that it would skip.
        self._move(module, min(self._share(module), self.budget.earlier_share))
        module.refit_step = self.refit_step

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self.budget.begin_steps()
        self.saved_at = self.published_at = time.time()
        self.advance = self.cleanup.enter_context(progress_bar("Training", total=1.0, show=trainer.is_global_zero))
        self.cleanup.enter_context(on_stop_signals(self._note_signal))

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, *_: Any) -> None:
        self.step += 1
        status = _Status(
            share=self._share(module),
            diverged=not self._record_terms(outputs),
            signalled=self.signalled,
            checkpoint_is_due=time.time() - self.saved_at > _CHECKPOINT_SECONDS,
        ).agreed(module)
        if status.diverged:
            self._finish(trainer, module, f"the loss stopped being a number at step {self.step}")
            return
        # A run that is stopped before its first validation has one now, so that it leaves a model.
        validates = _validation_is_due(module, status.share) or (status.signalled and self.best is None)
        was_frozen = module.statistics_are_frozen
        self._move(module, status.share)
        self.advance(status.share)
        if not was_frozen and (validates or module.statistics_are_frozen):
            module.measure_statistics()
            share_statistics(module)
        if validates:
            self._validate(trainer, module, status.signalled)
        elif status.signalled or status.checkpoint_is_due:
            self._checkpoint(trainer)
            if status.signalled:
                self._finish(trainer, module, INTERRUPTED)

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        self.cleanup.close()

    def on_exception(self, trainer: Trainer, module: Any, exception: BaseException) -> None:
        self.cleanup.close()

    def _note_signal(self, _number: int) -> None:
        self.signalled = True

    def _record_terms(self, terms: dict[str, Tensor]) -> bool:
        """Note a step's terms of the loss, and say whether all are numbers."""
        values = torch.stack(list(terms.values())).tolist()  # one wait for the device, however many terms
        for name, value in zip(terms, values, strict=True):
            self.terms[name].append(value)
        return all(math.isfinite(value) for value in values)

    def _share(self, module: TrainingModule) -> float:
        finishing_s = self.validation_s + _LAST_SAVE_FACTOR * self.publisher.duration_s
        share = self.budget.share(self.step, module.examples_a_step, module.job.examples, finishing_s)
        return max(share, self.share)  # a new estimate of `finishing_s` must not turn a schedule back

    def _move(self, module: TrainingModule, share: float) -> None:
        epoch = self.step * module.examples_a_step / module.job.examples
        self.share, module.position = share, Position(self.step, epoch, share)

    def _validate(self, trainer: Trainer, module: TrainingModule, signalled: bool) -> None:
        begun = time.time()
        measured = measure_validation_set(module)
        metrics = module.job.score(measured)
        if not math.isfinite(metrics["loss"]):
            self._finish(trainer, module, f"the validation loss stopped being a number at step {self.step}")
            return
        if collapse := module.job.collapse(metrics, module.position):
            self._finish(trainer, module, collapse)
            return
        self._add_to_history(module, metrics)
        is_kept = self._keep(module, Snapshot.of(module.kept_network, self.step, metrics, measured))
        if self.refit_step is None and module.settings.hold_out_until <= module.position.share < 1:
            self.refit_step = module.refit_step = self.step + _BATCHES_READ_AHEAD
        self._checkpoint(trainer)
        self.validation_s = time.time() - begun

        stopped_early = self.stop_early is not None and self.stop_early(len(self.history), metrics["loss"])
        if module.position.share >= 1:
            self._finish(trainer, module, COMPLETE)
        elif signalled:
            self._finish(trainer, module, INTERRUPTED)
        elif stopped_early:
            self._finish(trainer, module, COMPLETE)
        elif is_kept and trainer.is_global_zero:
            self._publish_if_due(module)

    def _keep(self, module: TrainingModule, latest: Snapshot) -> bool:
        """Whether these become the weights that the model has."""
        if self.best is not None and self.refit_step is not None:
            self.best = self.best.refitted(latest)
            return True
        lowest = min(row["validation_loss"] for row in self.history)
        settings = module.settings
        if settings.hold_out_until < 1 or latest.metrics["loss"] <= lowest * (1 + settings.tolerance):
            self.best = latest
        return self.best is latest

    def _add_to_history(self, module: TrainingModule, metrics: dict[str, float]) -> None:
        row = {"step": self.step, "epoch": module.position.epoch, "seconds": self.budget.spent_s()}
        row |= {f"train_{name}": float(np.mean(values)) for name, values in self.terms.items()}
        prefix = "validation_" if self.refit_step is None else REFITTED
        row |= {prefix + name: value for name, value in metrics.items()}
        self.history.append(row)
        self.terms.clear()
        if module.trainer.is_global_zero:
            names = [module.job.metric_name(key).partition(" (")[0] for key in metrics]
            figures = "; ".join(f"{name} {value:.4g}" for name, value in zip(names, metrics.values(), strict=True))
            data = "held-out data" if self.refit_step is None else "the same data, now trained on"
            log.info("%3.0f%%, step %d, on %s: %s", 100 * module.position.share, self.step, data, figures)

    def _publish_if_due(self, module: TrainingModule) -> None:
        interval_s = max(_LEAST_SECONDS_BETWEEN_MODELS, self.publisher.duration_s / _LARGEST_EXPORTING_SHARE)
        if self.best is not None and time.time() - self.published_at > interval_s:
            self.publisher.publish(module.job, self.best, self.history)
            self.published_at = time.time()

    def _checkpoint(self, trainer: Trainer) -> None:
        trainer.save_checkpoint(self.publisher.folder.checkpoint, weights_only=False)
        self.saved_at = time.time()

    def _finish(self, trainer: Trainer, module: TrainingModule, outcome: str) -> None:
        if trainer.is_global_zero:
            if self.best is not None:
                self.publisher.publish(module.job, self.best, self.history, outcome)
            self.publisher.folder.record(outcome=outcome)
        trainer.strategy.barrier()
        trainer.should_stop = True


def _validation_is_due(module: TrainingModule, new_share: float) -> bool:
    """Whether moving on to this share ends the run, or passes one of the evenly spread validations."""
    validations = module.settings.validations
    return new_share >= 1 or int(new_share * validations) > int(module.position.share * validations)
