"""How much of a run's length has been used."""

import math
import time

from fathomer.training.config import TrainSettings

_EXIT_SECONDS = 2.5  # kept back from a time budget for the report and for leaving Python


class Budget:
    """Turns steps or time into the share of the run that is done, which drives every schedule."""

    def __init__(self, settings: TrainSettings, started: float) -> None:
        """`started` is the `time.time()` from which this process's time counts."""
        self.settings, self.started = settings, started
        self.earlier_s = 0.0  # spent before this process resumed the run
        self.earlier_share = 1.0  # that the run had reached by then, where its checkpoint says
        self._first_step_at: float | None = None

    def spent_s(self) -> float:
        """By all processes that have worked on the run."""
        return self.earlier_s + time.time() - self.started

    def begin_steps(self) -> None:
        """Note that start-up is over. A time budget spreads its schedule over what is left."""
        self._first_step_at = time.time()

    def share(self, step: int, examples_a_step: int, examples: int, finishing_s: float) -> float:
        """From 0 to 1. A time budget keeps back `finishing_s` for the last validation and for saving."""
        if self.settings.minutes is not None:
            return self._share_of_time(60 * self.settings.minutes, finishing_s)
        steps = self.settings.steps or math.ceil((self.settings.epochs or 0) * examples / examples_a_step)
        return min(1.0, step / steps)

    def _share_of_time(self, budget_s: float, finishing_s: float) -> float:
        # A resumed run takes up its schedule where the earlier process left it, or earlier if it has been extended.
        first_share = min(self.earlier_share, self.earlier_s / budget_s)
        if self._first_step_at is None:
            return first_share
        last_step_at = self.started + budget_s - self.earlier_s - finishing_s - _EXIT_SECONDS
        now = time.time()
        if now >= last_step_at:
            return 1.0
        used = (now - self._first_step_at) / (last_step_at - self._first_step_at)
        return first_share + (1 - first_share) * used
