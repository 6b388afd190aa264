"""The one search over configurations, on Optuna. It sees validation losses only."""

import math
import shutil
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic

import numpy as np
from filelock import FileLock

from fathomer.core.arrays import PathLike
from fathomer.core.errors import FathomerError, InputError, Interrupted, TrainingError
from fathomer.core.guest import ignoring_warnings, only_errors_logged
from fathomer.core.interrupts import StopRequest
from fathomer.core.progress import log
from fathomer.core.settings import merged
from fathomer.io.files import output_folder
from fathomer.io.ledger import LEDGER
from fathomer.io.results import Results
from fathomer.runtime.model_folder import ModelFolder
from fathomer.training.config import LENGTHS
from fathomer.training.options import SearchOptions, TrainOptions
from fathomer.training.run import C, Pipeline
from fathomer.training.study import BEST_CONFIG, PICTURE, TABLE, Study, write_study

if TYPE_CHECKING:
    import optuna
    from optuna.trial import FrozenTrial

_DATABASE = "study.db"
_DEFAULT_TRIAL_MINUTES = 1
_MOST_REPEATS = 200  # in a row, before the space counts as used up
_HEARTBEAT_S = 20  # a trial whose worker has been silent for twice this long counts as failed
_POPULATION = 8
_STATES = {"COMPLETE": "complete", "PRUNED": "stopped early", "RUNNING": "running"}


@dataclass(frozen=True)
class SearchSpace(Generic[C]):
    """What a task varies, and how it trains and times one candidate."""

    pipeline: Pipeline[C]
    suggest: Callable[["optuna.Trial", C], dict[str, Any]]
    own: Callable[[C], dict[str, Any]]  # a configuration's own values of what `suggest` varies: the first trial
    train: Callable[[Path, TrainOptions], ModelFolder]
    latency_ms: Callable[[ModelFolder], float]
    identity: Callable[[C], Hashable] = lambda config: repr(config.to_store())  # equal for candidates that are the same


def time_ms(call: Callable[[], object], repeats: int = 15) -> float:
    """The median time of a call, after one to warm up."""
    call()
    seconds = []
    for _ in range(repeats):
        begun = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - begun)
    return 1000 * float(np.median(seconds))


def search(space: SearchSpace[C], out: PathLike, options: SearchOptions, inputs: Sequence[object] = ()) -> Study:
    """Run trials until the study has enough. Each trains for the given length, or else one minute.

    `inputs` are the data's files and folders, which the search must not replace.
    """
    import optuna

    searching = _Search(space, Path(out).expanduser(), options, inputs)
    with only_errors_logged("optuna"), ignoring_warnings(category=optuna.exceptions.ExperimentalWarning):
        return searching.run()


class _Search(Generic[C]):
    """One worker's part in a study."""

    def __init__(self, space: SearchSpace[C], out: Path, options: SearchOptions, inputs: Sequence[object]) -> None:
        self.space, self.out, self.options = space, out, options
        self.usual = space.pipeline.configure(options.updated(**dict.fromkeys(LENGTHS)))  # at its full length
        has_length = any(name in options.given() for name in LENGTHS)
        self.base = space.pipeline.configure(options if has_length else options.updated(minutes=_DEFAULT_TRIAL_MINUTES))
        self.inputs = [*inputs, *self.base.inputs(), options.config_file]
        self.name = f"fathomer-{space.pipeline.task}"
        self.stop = StopRequest()
        self.repeats = 0  # candidates in a row that had been tried before

    def run(self) -> Study:
        self.space.identity(self.base)  # which refuses settings that have nothing to search
        overwrite = self.options.overwrite or self._holds_study_without_ledger()
        self._results(overwrite)  # which refuses an unusable folder before the work
        self.study = self._open_study()
        self._require_same_settings()
        if not self._tried():
            self.study.enqueue_trial(self.space.own(self.base))
        interrupted = True
        with self.stop, suppress(Interrupted):
            while len(self._tried()) < self.options.trials and self.repeats < _MOST_REPEATS:
                self._heed_stop()
                self.study.optimize(self._objective, n_trials=1)
            interrupted = False
        # Other workers may have written here since the check, so the folder is looked at again.
        with self._lock(), self._results(overwrite) as results:
            study = self._write(results)
            if interrupted:
                raise Interrupted("Stopped. The same command goes on with the study.")
        if study is None:
            raise FathomerError("No trial has finished. Run more of them, or lower training.learning_rate.")
        return study

    def _results(self, overwrite: bool) -> Results:
        return Results(self.out, "tune", inputs=self.inputs, files=[TABLE, PICTURE, BEST_CONFIG], overwrite=overwrite)

    def _lock(self) -> FileLock:
        return FileLock(output_folder(self.out) / ".lock")

    def _heed_stop(self) -> None:
        if self.stop.received:
            raise Interrupted

    def _own_database_url(self) -> str:
        return f"sqlite:///{(self.out / _DATABASE).resolve()}"

    def _holds_study_without_ledger(self) -> bool:
        """Fathomer 0.1 kept no list of its files, so its study in the folder vouches for them."""
        database = self.out / _DATABASE
        return database.is_file() and not (self.out / LEDGER).exists() and self.name.encode() in database.read_bytes()

    def _open_study(self) -> "optuna.Study":
        import optuna
        from sqlalchemy.exc import SQLAlchemyError

        pruner: optuna.pruners.BasePruner = optuna.pruners.NopPruner()
        if self.options.early_stopping:
            pruner = optuna.pruners.MedianPruner(n_startup_trials=4, n_warmup_steps=2)
        url = self.options.storage or self._own_database_url()
        try:
            with self._lock():
                storage = optuna.storages.RDBStorage(url, heartbeat_interval=_HEARTBEAT_S)
                study = optuna.create_study(study_name=self.name, storage=storage, pruner=pruner, load_if_exists=True)
        except (SQLAlchemyError, ImportError) as error:  # the URL may hold a password, so it is not repeated
            subject = "--storage" if self.options.storage else self.out / _DATABASE
            cause = f"the database cannot be opened ({type(error).__name__})"
            raise InputError(subject, cause, "Check the URL and its driver, or choose another --out") from None
        study.sampler = self._sampler(earlier_trials=len(study.get_trials(deepcopy=False)))
        return study

    def _sampler(self, earlier_trials: int) -> "optuna.samplers.BaseSampler":
        """With a seed, a study that goes on must not draw its first candidates over again."""
        import optuna

        seed = None
        if self.options.seed is not None:
            seed = int(np.random.SeedSequence([self.options.seed, earlier_trials]).generate_state(1)[0])
        if self.options.sampler == "population":
            return optuna.samplers.NSGAIISampler(population_size=_POPULATION, seed=seed)
        return optuna.samplers.RandomSampler(seed=seed)

    def _require_same_settings(self) -> None:
        """Trials can be ranked together only if they began from the same settings."""
        settings, weight = self.base.to_store(), self.options.latency_weight
        recorded = self.study.user_attrs.get("settings")
        if recorded:
            recorded_weight = recorded.pop("latency_weight")
            if recorded_weight != weight or self.base.parse(recorded, self.out).to_store() != settings:
                cause = f"its study was begun with other settings (preset {recorded['preset']})"
                raise InputError(self.out, cause, "Repeat them, or choose another --out")
        self.study.set_user_attr("settings", settings | {"latency_weight": weight})

    def _tried(self) -> list["FrozenTrial"]:
        """All workers' trials, without those that were repeats or whose worker died."""
        trials = self.study.get_trials(deepcopy=False)
        return [trial for trial in trials if "identity" in trial.user_attrs and trial.state.name in _STATES]

    def _changed(self, config: C, changes: dict[str, Any]) -> C:
        return config.parse(merged(config.model_dump(), changes), "the search's candidate")

    def _objective(self, trial: "optuna.Trial") -> float:
        from optuna import TrialPruned

        changes = self.space.suggest(trial, self.base)
        candidate = self._changed(self.base, changes)
        identity = str(self.space.identity(candidate))
        if any(other.user_attrs["identity"] == identity for other in self._tried()):
            self.repeats += 1
            raise TrialPruned
        self.repeats = 0
        trial.set_user_attr("identity", identity)
        trial.set_user_attr("changes", changes)
        log.info("Trial %d: %s", trial.number, trial.params)
        try:
            loss, latency_ms, fell_behind = self._train(trial, candidate)
        except TrainingError:
            raise TrialPruned from None
        trial.set_user_attr("measured", {"loss": loss, "latency_ms": latency_ms})
        if fell_behind:
            raise TrialPruned
        return loss * latency_ms**self.options.latency_weight

    def _train(self, trial: "optuna.Trial", candidate: C) -> tuple[float, float, bool]:
        """A candidate's validation loss and latency, and whether it was stopped for falling behind."""
        fell_behind = False

        def stop_early(validation: int, loss: float) -> bool:
            nonlocal fell_behind
            self._heed_stop()  # for a signal that came while the data was being prepared
            trial.report(loss, validation)
            fell_behind = validation < candidate.training.validations and trial.should_prune()
            return fell_behind

        folder = self.out / f".fathomer-trial-{trial.number}"
        options = TrainOptions(config=candidate.model_dump(), overwrite=True, stop_early=stop_early)
        try:
            model = self.space.train(folder, options)
            return model.manifest.training["validation"]["loss"], self.space.latency_ms(model), fell_behind
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _write(self, results: Results) -> Study | None:
        """Write the results, if any trial has finished."""
        trials = sorted(self._tried(), key=_rank)
        if not trials or trials[0].state.name != "COMPLETE":
            return None
        rows = [
            {"trial": trial.number, "state": _STATES[trial.state.name]}
            | trial.user_attrs.get("measured", {})
            | trial.params
            for trial in trials
        ]
        return write_study(results, rows, best=self._changed(self.usual, trials[0].user_attrs["changes"]))


def _rank(trial: "FrozenTrial") -> tuple[bool, float]:
    """Complete trials first, and the lowest value first among them."""
    return trial.state.name != "COMPLETE", math.inf if trial.value is None else trial.value
