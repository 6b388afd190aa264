"""The callback that keeps time, validates, saves and decides when a run ends."""

import math
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from lightning.pytorch import Callback, Trainer

from fathomer.core.arrays import Array
from fathomer.core.hardware import reusing_memory
from fathomer.core.progress import log, progress_bar
from fathomer.training.job import Position
from fathomer.training.module import TrainingModule
from fathomer.training.publisher import Publisher, Snapshot

_CHECKPOINT_SECONDS = 300
_EXIT_SECONDS = 2.5  # kept back from a time budget for the report and for leaving Python


class Supervisor(Callback):
    """All processes take each decision at the same step, and only the first one writes."""

    def __init__(self, publisher: Publisher, started: float, stop_early: Callable[[int, float], bool] | None) -> None:
        self.publisher, self.started, self.stop_early = publisher, started, stop_early
        self.best: Snapshot | None = None
        self.history: list[dict[str, float]] = []
        self.step = 0
        self.earlier_s = 0.0  # spent before this process resumed the run
        self.share = 0.0
        self.signalled = False
        self.validation_s = 0.0
        self.terms: dict[str, list[float]] = defaultdict(list)

    def state_dict(self) -> dict[str, Any]:
        best = None if self.best is None else self.best.to_state()
        return {"best": best, "history": self.history, "step": self.step, "spent_s": self._spent_s()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.best = None if state["best"] is None else Snapshot.from_state(state["best"])
        self.history, self.step, self.earlier_s = state["history"], state["step"], state["spent_s"]

    def on_fit_start(self, trainer: Trainer, module: Any) -> None:
        # A resumed time budget takes up its schedule where the earlier process left it.
        self.first_share = min(self.earlier_s / (60 * (module.settings.minutes or math.inf)), 1.0)
        self.first_step_at: float | None = None
        self._move(module, self._share(module))

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self.first_step_at = self.saved_at = self.published_at = time.time()
        self.cleanup = ExitStack()
        self.cleanup.enter_context(reusing_memory())
        self.advance = self.cleanup.enter_context(progress_bar("Training", 1.0, trainer.is_global_zero))
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self.cleanup.callback(signal.signal, number, signal.signal(number, self._on_signal))

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, *_: Any) -> None:
        self.step += 1
        values = torch.stack([*outputs.values()]).tolist()
        for name, value in zip(outputs, values, strict=True):
            self.terms[name].append(value)
        now, earlier = time.time(), self.share
        mine = [self._share(module), not all(map(math.isfinite, values)), self.signalled]
        share, diverged, signalled, overdue = _largest([*mine, now - self.saved_at > _CHECKPOINT_SECONDS], module)
        self._move(module, share)
        self.advance(share)
        marks = module.settings.validations
        if diverged:
            self._finish(trainer, module, f"the loss stopped being a number at step {self.step}")
        elif int(share * marks) > int(earlier * marks) or share >= 1 or (signalled and self.best is None):
            self._validate(trainer, module, bool(signalled))
        elif signalled or overdue:
            self._checkpoint(trainer)
            if signalled:
                self._finish(trainer, module, "interrupted")

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        self.cleanup.close()

    def on_exception(self, trainer: Trainer, module: Any, exception: BaseException) -> None:
        if hasattr(self, "cleanup"):
            self.cleanup.close()

    def _on_signal(self, *_: object) -> None:
        self.signalled = True

    def _spent_s(self) -> float:
        return self.earlier_s + time.time() - self.started

    def _share(self, module: TrainingModule) -> float:
        settings = module.settings
        if settings.minutes is None:
            return min(1.0, self.step / (settings.steps or module.steps_in_epochs()))
        if self.first_step_at is None:
            return self.first_share
        reserve_s = _EXIT_SECONDS + self.validation_s + 1.5 * self.publisher.duration_s + module.job.finishing_s
        end = self.started + 60 * settings.minutes - self.earlier_s - reserve_s
        used = (time.time() - self.first_step_at) / max(end - self.first_step_at, 1e-9)
        return 1.0 if used >= 1 else max(self.share, self.first_share + (1 - self.first_share) * used)

    def _move(self, module: TrainingModule, share: float) -> None:
        seen = self.step * module.settings.batch_size * module.trainer.world_size
        self.share, module.position = share, Position(self.step, seen / module.job.examples, share)

    def _validate(self, trainer: Trainer, module: TrainingModule, signalled: bool) -> None:
        begun = time.time()
        measured = _measure(module)
        metrics = module.job.score(measured)
        failure = module.job.collapse(metrics, module.position)
        if not math.isfinite(metrics["loss"]):
            failure = f"the validation loss stopped being a number at step {self.step}"
        if failure:
            self._finish(trainer, module, failure)
            return
        means = {f"train_{name}": float(np.mean(values)) for name, values in self.terms.items()}
        self.terms.clear()
        position = {"step": self.step, "epoch": module.position.epoch, "seconds": self._spent_s()}
        self.history.append(position | means | {f"validation_{name}": value for name, value in metrics.items()})
        lowest = min(row["validation_loss"] for row in self.history)
        improved = metrics["loss"] <= lowest * (1 + module.settings.tolerance)
        if improved:
            self.best = Snapshot.of(module.kept_network, self.step, metrics, measured)
        if trainer.is_global_zero:
            figures = ", ".join(f"{name} {value:.4g}" for name, value in metrics.items())
            log.info("%3.0f%%, step %d: validation %s", 100 * self.share, self.step, figures)
        self._checkpoint(trainer)
        self.validation_s = time.time() - begun
        cut_short = self.stop_early is not None and self.stop_early(len(self.history), metrics["loss"])
        if signalled or cut_short or self.share >= 1:
            self._finish(trainer, module, "interrupted" if signalled and self.share < 1 else "complete")
        elif improved and self.best and trainer.is_global_zero and self._may_publish():
            self.publisher.publish(module.job, self.best, self.history)
            self.published_at = time.time()

    def _may_publish(self) -> bool:
        """A killed run should leave a model, but exporting may take only a small share of the time."""
        return time.time() - self.published_at > max(8.0, 100 * self.publisher.duration_s)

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


def _largest(values: list[float], module: TrainingModule) -> list[float]:
    """Each value's maximum over all processes."""
    if module.trainer.world_size == 1:
        return values
    shared = torch.tensor(values, dtype=torch.float64, device=module.device)
    dist.all_reduce(shared, dist.ReduceOp.MAX)
    return shared.tolist()


@torch.no_grad()
def _measure(module: TrainingModule) -> dict[str, Array]:
    """The whole validation set's measurements, in order, with each example measured by one process."""
    network, world = module.kept_network, module.trainer.world_size
    if world > 1:
        for buffer in network.buffers():
            dist.broadcast(buffer, 0)
    mine = np.array_split(np.arange(module.job.validation_examples), world)[module.global_rank]
    network.eval()
    with module.trainer.precision_plugin.forward_context():
        parts = [module.job.measure(network, mine, module.device) if len(mine) else {}] * world
    network.train()
    if world > 1:
        dist.all_gather_object(parts, parts[0])
    return {name: np.concatenate([part[name] for part in parts if part]) for name in parts[0]}
