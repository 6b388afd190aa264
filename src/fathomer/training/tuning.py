"""The one search over configurations, on Optuna. It sees validation losses only."""

import shutil
import time
import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic

import numpy as np
import yaml
from filelock import FileLock

from fathomer.core.arrays import PathLike
from fathomer.core.errors import FathomerError, InputError, TrainingError
from fathomer.core.progress import log
from fathomer.core.settings import merged
from fathomer.io.csv_files import write_table
from fathomer.io.files import output_folder, replacing
from fathomer.io.images import write_image
from fathomer.reports.pictures import new_figure, rendered
from fathomer.reports.table import Table
from fathomer.runtime.model_folder import ModelFolder
from fathomer.training.config import LENGTHS
from fathomer.training.options import RecipeOptions, SearchOptions, TrainOptions
from fathomer.training.run import C, Pipeline

if TYPE_CHECKING:
    import optuna

_MOST_REPEATS = 200  # in a row, before the space counts as used up
_HEARTBEAT_S = 20


@dataclass(frozen=True)
class SearchSpace(Generic[C]):
    """What a task varies, and how it trains and times one candidate."""

    pipeline: Pipeline[C]
    suggest: Callable[["optuna.Trial", C], dict[str, Any]]
    own: Callable[[C], dict[str, Any]]  # a configuration's own values of what `suggest` varies: the first trial
    train: Callable[[Path, TrainOptions], ModelFolder]
    latency_ms: Callable[[ModelFolder], float]
    identity: Callable[[C], Hashable] = repr  # candidates with equal values are the same


@dataclass(frozen=True)
class Study:
    """The trials, best first."""

    trials: list[dict[str, Any]]
    best_config: Path

    def table(self) -> Table:
        """For people."""
        header = list(dict.fromkeys(name for trial in self.trials for name in trial))
        return Table("Trials", header, [[trial.get(name) for name in header] for trial in self.trials])

    def to_json(self) -> dict[str, Any]:
        """As plain values."""
        return {"trials": self.trials, "best_config": str(self.best_config)}


def time_ms(call: Callable[[], object], repeats: int = 15) -> float:
    """The median time of a call, after one to warm up."""
    times = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times[1:]))


def _open_study(out: Path, task: str, options: SearchOptions) -> "optuna.Study":
    import optuna
    from sqlalchemy.exc import SQLAlchemyError

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    samplers: dict[str, Callable[[], Any]] = {
        "random": optuna.samplers.RandomSampler,
        "population": lambda: optuna.samplers.NSGAIISampler(population_size=8),
    }
    pruner = optuna.pruners.MedianPruner(4, 2) if options.early_stopping else optuna.pruners.NopPruner()
    url = options.storage or f"sqlite:///{(out / 'study.db').resolve()}"
    try:
        with FileLock(out / ".lock"):
            storage = optuna.storages.RDBStorage(url, heartbeat_interval=_HEARTBEAT_S)
            return optuna.create_study(
                study_name=f"fathomer-{task}",
                storage=storage,
                sampler=samplers[options.sampler](),
                pruner=pruner,
                load_if_exists=True,
            )
    except (SQLAlchemyError, ImportError) as error:  # the URL may hold a password, so it is not repeated
        raise InputError(
            "--storage", f"the database cannot be opened ({type(error).__name__})", "Check the URL and its driver"
        ) from None


def search(space: SearchSpace[C], out: PathLike, options: SearchOptions) -> Study:
    """Run trials until the study has enough. Each trains for the given length, or else one minute."""
    import optuna

    out, weight = output_folder(out), options.latency_weight
    usual = space.pipeline.configure(options.updated(**dict.fromkeys(LENGTHS)))
    has_length = options.given().keys() & LENGTHS
    base = space.pipeline.configure(options if has_length else options.updated(minutes=1))
    settings, repeats = base.model_dump(mode="json"), 0

    def tried() -> list[Any]:
        return [
            trial
            for trial in study.get_trials(deepcopy=False)
            if "identity" in trial.user_attrs and trial.state.name != "FAIL"
        ]

    def objective(trial: "optuna.Trial") -> float:
        nonlocal repeats
        changes = space.suggest(trial, base)
        config = merged(settings, changes)
        identity = str(space.identity(space.pipeline.configure(RecipeOptions(config=config))))
        repeats = repeats + 1 if any(other.user_attrs["identity"] == identity for other in tried()) else 0
        if repeats:
            raise optuna.TrialPruned
        trial.set_user_attr("identity", identity)
        trial.set_user_attr("changes", changes)
        stopped = False

        def stop_early(validation: int, loss: float) -> bool:
            nonlocal stopped
            trial.report(loss, validation)
            stopped = validation < base.training.validations and trial.should_prune()
            return stopped

        folder = out / f".fathomer-trial-{trial.number}"
        log.info("Trial %d: %s", trial.number, trial.params)
        try:
            own = TrainOptions(config=config, overwrite=True, stop_early=stop_early)
            model = space.train(folder, own)
            loss, latency_ms = model.manifest.training["validation"]["loss"], space.latency_ms(model)
        except TrainingError:
            raise optuna.TrialPruned from None
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        trial.set_user_attr("measured", {"loss": loss, "latency_ms": latency_ms})
        if stopped:
            raise optuna.TrialPruned
        return loss * latency_ms**weight

    with warnings.catch_warnings(action="ignore"):
        study = _open_study(out, space.pipeline.task, options)
        recorded = study.user_attrs.get("settings")
        if recorded and (recorded.pop("latency_weight") != weight or base.parse(recorded, out) != base):
            raise InputError(
                out,
                f"its study was begun with other settings (preset {recorded['preset']})",
                "Repeat them, or choose another --out",
            )
        study.set_user_attr("settings", settings | {"latency_weight": weight})
        if not study.get_trials(deepcopy=False):
            study.enqueue_trial(space.own(base), skip_if_exists=True)
        while len(tried()) < options.trials and repeats < _MOST_REPEATS:
            study.optimize(objective, n_trials=1)
        return _publish(out, tried(), usual.model_dump(mode="json"))


def _publish(out: Path, trials: list[Any], config: dict[str, Any]) -> Study:
    trials = sorted(
        trials, key=lambda trial: (trial.state.name != "COMPLETE", np.inf if trial.value is None else trial.value)
    )
    if not trials or trials[0].state.name != "COMPLETE":
        raise FathomerError("No trial has finished. Run more of them, or lower training.learning_rate.")
    states = {"COMPLETE": "complete", "PRUNED": "stopped early", "RUNNING": "running"}
    rows = [
        {"trial": t.number, "state": states[t.state.name], **t.user_attrs.get("measured", {}), **t.params}
        for t in trials
    ]
    study = Study(rows, out / "best.yaml")
    table = study.table()
    write_table(out / "trials.csv", table.header, table.rows)
    with replacing(study.best_config) as scratch:
        scratch.write_text(
            yaml.safe_dump(merged(config, trials[0].user_attrs["changes"]), sort_keys=False), encoding="utf-8"
        )
    figure = new_figure(9, 3.5)
    for axes, name in zip(figure.subplots(1, 2, sharey=True), ("trial", "latency_ms"), strict=True):
        for state, marker in (("complete", "o"), ("stopped early", "x")):
            shown = [row for row in rows if row["state"] == state and "loss" in row]
            axes.plot([row[name] for row in shown], [row["loss"] for row in shown], marker, label=state)
        axes.set(xlabel=name, ylabel="validation loss")
    axes.legend()
    write_image(out / "trials.png", rendered(figure))
    return study
