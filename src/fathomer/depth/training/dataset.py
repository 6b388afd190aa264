"""From users' footage to cached training and validation examples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fathomer.core.arrays import Array, PathLike
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.depth.config import DepthConfig
from fathomer.depth.data.check import Check, require_usable
from fathomer.depth.data.clip import Clip
from fathomer.depth.data.options import FootageOptions
from fathomer.depth.data.overlay import Overlay
from fathomer.depth.data.source import open_stereo
from fathomer.depth.details import DepthDetails, KnownRig, Scale
from fathomer.depth.known_views import KnownViews
from fathomer.depth.training.cache import Preparation, cache_pairs
from fathomer.depth.training.examples import ClipExamples, Examples
from fathomer.depth.training.scenes import held_out_frames
from fathomer.io.frames import spread
from fathomer.training.config import TrainSettings

_PAIRS_A_MINUTE = 160  # of the budget; preparing this many takes about a tenth of a minute on two cores
_FEWEST_PAIRS = 32  # that a run's length allows
_PAIRS_A_DRAW = 8  # a run of few steps prepares at most this many times the pairs that it will draw
_MOST_VALIDATION_PAIRS = 48
_LEAST_PARALLAX = 1e-3


class Source(NamedTuple):
    """Some footage, and how to read it."""

    data: PathLike
    options: FootageOptions


@dataclass(frozen=True)
class Dataset:
    """What a run learns from."""

    examples: Examples  # the held-out ones come last
    training_count: int
    validation: Examples  # some of the held-out ones, always with hints
    appearances: Array  # of the examples
    inherited_views: Array  # the appearances that a model which is fine-tuned has seen already
    details: DepthDetails
    typical_parallax: float
    summary: dict[str, Any]

    @property
    def training(self) -> Examples:
        """The examples that are not held out."""
        return self.examples.chosen(np.arange(self.training_count))

    def seen_views(self, with_held_out: bool) -> Array:
        """The appearances of all that the network has been trained on."""
        return np.concatenate(
            [self.appearances[: None if with_held_out else self.training_count], self.inherited_views]
        )


def build_dataset(
    sources: Sequence[Source], config: DepthConfig, cache: Path, parent: DepthDetails | None, training_hints: bool
) -> Dataset:
    """Check, cache and split the footage. Validation pairs always get hints, and training pairs if asked."""
    clips, checks = [], []
    for source in sources:
        opened = open_stereo(source.data, source.options)
        clips += opened
        checks += [require_usable(clip, source.data) for clip in opened]
    baseline_mm = _reference_baseline(clips, sources, parent.reference_baseline_mm if parent else None)
    size = config.input_size(_shape_with_square_pixels(clips[0]))

    def prepared(positions: Sequence[Sequence[int]], with_hints: bool) -> Examples:
        preparation = Preparation(size, with_hints, baseline_mm)
        chosen = [(clip, own) for clip, own in zip(clips, positions, strict=True) if own]
        return Examples.of([_clip_examples(clip, own, preparation, cache) for clip, own in chosen])

    examples = prepared(_affordable_positions(clips, config.training), training_hints)
    if not len(examples):
        raise InputError(_names(sources), "too few pairs can be read", "Check the files named above")
    appearances = examples.appearances()
    if len(examples) == 1:
        log.warning("%s has one pair, so it is validated on the pair that it trains on.", _names(sources))
        training, held_out = np.array([0]), np.array([], int)
    else:
        is_held_out = held_out_frames(appearances, config.validation_share)
        training, held_out = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)
    validation = examples.chosen(spread(held_out.tolist() or [0], _MOST_VALIDATION_PAIRS))
    if not training_hints:
        validation = prepared([validation.positions_in(clip) for clip in range(len(clips))], with_hints=True)
    _require_hints(validation, sources)

    summaries = [_parallax_summary(clip, check, baseline_mm) for clip, check in zip(clips, checks, strict=True)]
    lows, highs, medians = np.transpose(summaries)
    log.info("Training on %d pairs at %dx%d, with %d held out.", len(training), *size, len(held_out))
    order, known = np.concatenate([training, held_out]), parent.familiarity if parent else None
    return Dataset(
        examples=examples.chosen(order),
        training_count=len(training),
        validation=validation,
        appearances=appearances[order],
        inherited_views=known.array if isinstance(known, KnownViews) else appearances[:0],
        details=DepthDetails(
            input_size=size,
            rigs=tuple(dict.fromkeys(_known_rig(clip) for clip in clips)),
            reference_baseline_mm=baseline_mm,
            parallax_range=(lows.min(), highs.max()),
        ),
        typical_parallax=float(np.median(medians)),
        summary={
            "pairs": sum(len(clip.indices) for clip in clips),
            "training_pairs": len(training),
            "validation_pairs": len(validation),
        },
    )


def _affordable_positions(clips: Sequence[Clip], settings: TrainSettings) -> list[list[int]]:
    """As many pairs from all over each clip as the run's length can use."""
    affordable = (settings.minutes or math.inf) * _PAIRS_A_MINUTE
    useful = (settings.steps or math.inf) * settings.batch_size * _PAIRS_A_DRAW
    share = min(1, max(min(affordable, useful), _FEWEST_PAIRS) / sum(len(clip.indices) for clip in clips))
    return [clip.take.left.spread(clip.indices, math.ceil(share * len(clip.indices))) for clip in clips]


def _clip_examples(clip: Clip, positions: Sequence[int], preparation: Preparation, cache: Path) -> ClipExamples:
    calibration, baseline_mm = clip.calibration, preparation.reference_baseline_mm
    depth_times_parallax_mm = None
    if calibration is not None and baseline_mm is not None:
        depth_times_parallax_mm = calibration.rig.focal_px / calibration.size[0] * baseline_mm
    pairs = cache_pairs(clip, positions, preparation, cache)
    return ClipExamples(pairs, Scale.of(calibration, baseline_mm, width=1), depth_times_parallax_mm)


def _names(sources: Sequence[Source]) -> str:
    return ", ".join(str(source.data) for source in sources)


def _require_hints(validation: Examples, sources: Sequence[Source]) -> None:
    if not validation.have_hints():
        raise InputError(
            _names(sources),
            "no pixel of the held-out pairs could be matched between the eyes, so a model could not be validated",
            "Leave out dark or blank stretches with --frames, or hold out more with validation_share",
        )


def _reference_baseline(clips: Sequence[Clip], sources: Sequence[Source], inherited: float | None) -> float | None:
    """The baseline that the network's parallax is for. None where no clip has a calibration."""
    calibrations = [clip.calibration for clip in clips if clip.calibration is not None]
    if len(calibrations) == len(clips):
        return inherited or calibrations[0].rig.baseline_mm
    if calibrations or len(sources) > 1:
        remedy = "Give every source its calibration, or put one rig's pairs in one folder"
        raise InputError(_names(sources), "footage without a calibration cannot mix with other footage", remedy)
    return None


def _shape_with_square_pixels(clip: Clip) -> tuple[float, float]:
    """The picture's size, with its squeezed side stretched back."""
    width, height = clip.size
    if clip.calibration is None:
        return width, height
    pixel_aspect = clip.calibration.rig.focal_y_px / clip.calibration.rig.focal_px
    return (width * pixel_aspect, height) if pixel_aspect > 1 else (width, height / pixel_aspect)


def _parallax_summary(clip: Clip, check: Check, reference_baseline_mm: float | None) -> list[float]:
    """The low, the high and the median parallax that a clip's check found."""
    assert check.disparity_px is not None
    scale = Scale.of(clip.calibration, reference_baseline_mm, clip.size[0])
    disparities_px = np.array([*check.disparity_px, check.median_disparity_px])
    return scale.parallax(disparities_px).clip(min=_LEAST_PARALLAX).tolist()


def _known_rig(clip: Clip) -> KnownRig:
    left_overlay, left_picture = clip.overlays[0], clip.samples[0].left
    overlay = None if left_overlay is None else Overlay.of(left_overlay, left_picture)
    return KnownRig(capture=clip.capture, calibration=clip.calibration, overlay=overlay)
