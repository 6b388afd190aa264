"""Scoring a depth model by the protocol that suits the data, beside two eyes, a constant disparity and SGBM."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fathomer.core.arrays import PathLike, size_of
from fathomer.core.concurrency import threaded_map
from fathomer.core.errors import InputError
from fathomer.core.progress import log, tracked
from fathomer.depth.data.check import require_usable
from fathomer.depth.data.clip import Clip, Pair
from fathomer.depth.data.options import FootageOptions
from fathomer.depth.data.source import open_stereo, with_known_rig
from fathomer.depth.data.truth import Truth
from fathomer.depth.evaluation.metrics import RunningMedian
from fathomer.depth.evaluation.page import Example, evaluation_page
from fathomer.depth.evaluation.result import GROUPS, Evaluation
from fathomer.depth.evaluation.scoring import Figures, Key, ScoredPair, Scorer
from fathomer.depth.inference.loading import Model, load_model
from fathomer.depth.inference.one_eye.model import DepthModel
from fathomer.depth.inference.two_eyes.model import StereoModel, load_stereo
from fathomer.io.frames import spread
from fathomer.io.results import Results
from fathomer.runtime.engine import EngineName

_PAGE = "report.html"
_EXAMPLES = 3
_LEAST_SCARED_COVERAGE = 0.1  # the challenge skips frames of which less has a truth


def evaluate(
    model: "Model | PathLike",
    data: PathLike,
    out: PathLike | None = None,
    overwrite: bool = False,
    engine: EngineName = "auto",
    **options: Any,
) -> Evaluation:
    """Score a model on stereo footage, and on its ground truth if it has any. With `out`, write a page.

    >>> from fathomer.depth import simulate_stereo
    >>> scores = evaluate("bundled-stereo", simulate_stereo("footage", 1, 2, (240, 192))).metrics["depth"]
    >>> scores["model"]["mae_mm"] < scores["constant"]["mae_mm"] / 2
    True
    """
    reading = FootageOptions.of(options)
    loaded = load_model(model, engine)
    models: dict[str, Model] = {"model": loaded}
    if isinstance(loaded, DepthModel):
        models["stereo"] = load_stereo()
    clips = _open_clips(loaded, data, reading)
    inputs = [loaded.folder.path, data, [clip.files for clip in clips]]
    with Results(out, "depth evaluation", inputs=inputs, files=[_PAGE], overwrite=overwrite) as results:
        scorers = [Scorer(models, clip, require_usable(clip, data, timing=False)) for clip in clips]
        total = sum(len(clip.indices) for clip in clips)
        illustrated = spread(range(total), _EXAMPLES) if results.wanted else []
        tally, examples = _Tally(), []
        for take, scored in results.until_stopped(tracked(_scored_pairs(scorers), "Scoring", total)):
            if tally.frames in illustrated:
                examples.append(Example.of(scored))
            tally.add(take, scored)
        result = tally.evaluation(clips[0].take.protocol, eyes=2 if isinstance(loaded, StereoModel) else 1)
        if result.warning is not None:
            log.warning("%s", result.warning)
        if results.wanted:
            with results.file(_PAGE) as path:
                evaluation_page(data, result, examples, results.partial).write(path)
    return result


def _open_clips(model: Model, data: PathLike, reading: FootageOptions) -> list[Clip]:
    """Footage without a calibration takes that of a one-eye model's rig, if only one has its shape."""
    rigs = model.details.rigs if isinstance(model, DepthModel) else ()
    known = [rig.calibration for rig in rigs if rig.calibration is not None]
    clips = [with_known_rig(clip, known, reading.raw) for clip in open_stereo(data, reading, "test")]
    if known and any(clip.calibration is None for clip in clips):
        cause = "it has no calibration, and is not from one rig that the model knows"
        raise InputError(data, cause, "Give its --calibration")
    return clips


def _scored_pairs(scorers: Sequence[Scorer]) -> Iterator[tuple[str, ScoredPair]]:
    """Each pair's take and scores. Pairs and truths are read in order, and scored on several threads."""

    def jobs() -> Iterator[tuple[Scorer, Pair, Truth | None]]:
        for scorer in scorers:
            for pair in scorer.clip.pairs(scorer.clip.indices):
                yield scorer, pair, _truth(scorer.clip, pair.position)

    def run(job: tuple[Scorer, Pair, Truth | None]) -> tuple[str, ScoredPair]:
        scorer, pair, truth = job
        return scorer.clip.take.name, scorer.score(pair, truth)

    return threaded_map(run, jobs())


def _truth(clip: Clip, position: int) -> Truth | None:
    """A pair's truth in the pixels of its picture, with a depth wherever the calibration gives one."""
    stored = clip.take.truth(position)
    if stored is None:
        return None
    maps = {name: values for name, values in vars(stored).items() if values is not None}
    if any(size_of(values) != clip.capture.eye_size for values in maps.values()):
        cause = "its ground truth is not the size of its frames"
        raise InputError(clip.take.name, cause, "Use the data set as it was downloaded")
    maps = {name: clip.capture.cropped(values) for name, values in maps.items()}
    if "depth_mm" not in maps and clip.calibration is not None:
        maps["depth_mm"] = clip.calibration.rig.depth_mm(maps["disparity_px"])
    if clip.take.protocol == "scared" and np.isfinite(maps["depth_mm"]).mean() < _LEAST_SCARED_COVERAGE:
        return None
    return Truth(**maps)


class _Tally:
    """The figures of the pairs so far."""

    def __init__(self) -> None:
        self.frames = 0
        self._unfamiliar_frames = 0
        self._by_take: dict[str, list[Figures]] = defaultdict(list)
        self._against_sgbm: dict[str, RunningMedian] = defaultdict(RunningMedian)

    def add(self, take: str, scored: ScoredPair) -> None:
        self.frames += 1
        if scored.unfamiliar:
            self._unfamiliar_frames += 1
        self._by_take[take].append(scored.figures)
        for method, errors in scored.errors_against_sgbm.items():
            self._against_sgbm[method].add(errors)

    def evaluation(self, protocol: str, eyes: int) -> Evaluation:
        """SCARED averages over each keyframe's frames first. Other data counts every frame alike."""
        keyframes = {}
        if protocol == "scared":
            by_keyframe = {take: _means(rows) for take, rows in self._by_take.items()}
            means = _means(by_keyframe.values())
            keyframes = {take: _depth_errors_by_method(figures) for take, figures in by_keyframe.items()}
        else:
            means = _means(row for rows in self._by_take.values() for row in rows)
        for method, median in self._against_sgbm.items():
            means[Key("view", method, "median_error")] = median.value
        return Evaluation(self.frames, protocol, _nested(means), keyframes, eyes, self._unfamiliar_frames)


def _means(rows: Iterable[Figures]) -> Figures:
    """Each figure's mean over the rows that have it."""
    found: dict[Key, list[float]] = defaultdict(list)
    for row in rows:
        for key, value in row.items():
            if np.isfinite(value):
                found[key].append(value)
    return {key: float(np.mean(values)) for key, values in found.items()}


def _depth_errors_by_method(figures: Figures) -> dict[str, float]:
    return {key.method: value for key, value in figures.items() if (key.group, key.metric) == ("depth", "mae_mm")}


def _nested(figures: Mapping[Key, float]) -> dict[str, dict[str, dict[str, float]]]:
    """By group, method and metric, with the groups in their usual order."""
    groups: dict[str, dict[str, dict[str, float]]] = {group: {} for group in GROUPS}
    for key, value in figures.items():
        groups[key.group].setdefault(key.method, {})[key.metric] = value
    return {group: methods for group, methods in groups.items() if methods}
