"""From users' footage to cached training and validation examples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from fathomer.core.arrays import PathLike, Size
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.depth.config import DepthConfig
from fathomer.depth.data.check import Check, require_usable
from fathomer.depth.data.clip import Clip
from fathomer.depth.data.options import FootageOptions
from fathomer.depth.data.overlay import Overlay
from fathomer.depth.data.source import open_stereo
from fathomer.depth.details import DepthDetails, KnownRig, Scale
from fathomer.depth.training.cache import Preparation, cache_pairs
from fathomer.depth.training.examples import ClipExamples, Examples
from fathomer.training.config import TrainSettings

_HELD_OUT_STRETCHES = 3  # one alone, such as the start, may be unlike all the rest
_PAIRS_A_MINUTE = 160  # of the budget; preparing this many takes about a tenth of a minute on two cores
_FEWEST_TRAINING_PAIRS = 24  # that a time budget allows
_PAIRS_A_DRAW = 8  # a run of few steps prepares at most this many times the pairs that it will draw
_TRAINING_PAIRS_A_VALIDATION_PAIR = 12
_FEWEST_VALIDATION_PAIRS, _MOST_VALIDATION_PAIRS = 4, 48
_FINE_MATCHING_SHARE = 0.15  # with this share of the affordable pairs, SGBM can run at twice the size
_MOST_MATCHING_MINUTES = 10  # a longer budget buys no finer matching
_LEAST_PARALLAX = 1e-3


class Source(NamedTuple):
    """Some footage, and how to read it."""

    data: PathLike
    options: FootageOptions


@dataclass(frozen=True)
class Dataset:
    """What a run learns from."""

    training: Examples
    validation: Examples
    details: DepthDetails
    typical_parallax: float
    summary: dict[str, Any]
    validates_on_training_pair: bool  # as a source of one pair must


@dataclass(frozen=True)
class _SplitClip:
    """A clip that has passed its check, and the positions of its pairs."""

    clip: Clip
    check: Check
    training: list[int]
    validation: list[int]


@dataclass(frozen=True)
class _Allowance:
    """How much preparation a run's length affords."""

    training_pairs: float
    validation_pairs: float
    matching_zoom: float  # SGBM runs at 1 to 2 times the network's size

    @classmethod
    def of(cls, settings: TrainSettings, available: int) -> Self:
        affordable = (settings.minutes or math.inf) * _PAIRS_A_MINUTE
        useful = (settings.steps or math.inf) * settings.batch_size * _PAIRS_A_DRAW
        training = min(max(affordable, _FEWEST_TRAINING_PAIRS), useful, available)
        validation = training / _TRAINING_PAIRS_A_VALIDATION_PAIR
        finely_matched = _FINE_MATCHING_SHARE * min(affordable, _MOST_MATCHING_MINUTES * _PAIRS_A_MINUTE)
        zoom = 2 * (finely_matched / training) ** (1 / 3)  # SGBM's cost grows with the cube of the size
        return cls(
            training_pairs=training,
            validation_pairs=float(np.clip(validation, _FEWEST_VALIDATION_PAIRS, _MOST_VALIDATION_PAIRS)),
            matching_zoom=float(np.clip(zoom, 1, 2)),
        )


@dataclass(frozen=True)
class _Preparer:
    """Caches some of a clip's pairs as examples."""

    cache: Path
    size: Size
    matching_zoom: float
    reference_baseline_mm: float | None

    def examples(self, split: _SplitClip, positions: list[int], most: float, with_hints: bool) -> ClipExamples:
        clip, width = split.clip, split.clip.size[0]
        offset_px = Scale.of(clip.calibration, self.reference_baseline_mm, width).offset_px
        low_px, high_px = split.check.search_range_px(offset_px)
        preparation = Preparation(
            size=self.size,
            matching_size=self._matching_size(clip) if with_hints else None,
            search=(float(low_px / width), float(high_px / width)),
            reference_baseline_mm=self.reference_baseline_mm,
        )
        pairs = cache_pairs(clip, clip.take.left.spread(positions, math.ceil(most)), preparation, self.cache)
        scale = Scale.of(clip.calibration, self.reference_baseline_mm, width=1)
        return ClipExamples(pairs, scale, self._depth_times_parallax_mm(clip))

    def _matching_size(self, clip: Clip) -> Size:
        """No coarser than the network's input, and otherwise no finer than the footage."""
        width, height = (
            max(side, min(round(side * self.matching_zoom), own_side))
            for side, own_side in zip(self.size, clip.size, strict=True)
        )
        return width, height

    def _depth_times_parallax_mm(self, clip: Clip) -> float | None:
        if clip.calibration is None or self.reference_baseline_mm is None:
            return None
        return clip.calibration.rig.focal_px / clip.calibration.size[0] * self.reference_baseline_mm


def build_dataset(
    sources: Sequence[Source], config: DepthConfig, cache: Path, parent: DepthDetails | None, training_hints: bool
) -> Dataset:
    """Check, split and cache the footage. Validation pairs always get SGBM's hints, and training pairs if asked."""
    splits = [split for source in sources for split in _open_and_split(source, config.validation_share)]
    clips = [split.clip for split in splits]
    baseline_mm = _reference_baseline(clips, sources, parent.reference_baseline_mm if parent else None)
    size = config.input_size(_shape_with_square_pixels(clips[0]))
    for_training = sum(len(split.training) for split in splits)
    for_validation = sum(len(split.validation) for split in splits)
    allowance = _Allowance.of(config.training, for_training)
    preparer = _Preparer(cache, size, allowance.matching_zoom, baseline_mm)
    training_clips, validation_clips = [], []
    for split in splits:
        if split.training:
            most = allowance.training_pairs * len(split.training) / for_training
            training_clips.append(preparer.examples(split, split.training, most, with_hints=training_hints))
        if split.validation:
            most = allowance.validation_pairs * len(split.validation) / for_validation
            validation_clips.append(preparer.examples(split, split.validation, most, with_hints=True))
    training, validation = Examples(training_clips), Examples(validation_clips)
    _require_usable_examples(training, validation, sources)

    lows, highs, medians = np.transpose([_parallax_summary(split, baseline_mm) for split in splits])
    details = DepthDetails(
        input_size=size,
        rigs=tuple(dict.fromkeys(_known_rig(clip) for clip in clips)),
        reference_baseline_mm=baseline_mm,
        parallax_range=(lows.min(), highs.max()),
    )
    summary = {
        "pairs": for_training + for_validation,
        "training_pairs": len(training),
        "validation_pairs": len(validation),
    }
    log.info("Training on %d pairs at %dx%d, with %d held out.", len(training), *size, len(validation))
    nothing_held_out = all(split.training == split.validation for split in splits)
    return Dataset(training, validation, details, float(np.median(medians)), summary, nothing_held_out)


def _open_and_split(source: Source, validation_share: float) -> list[_SplitClip]:
    clips = open_stereo(source.data, source.options)
    checks = [require_usable(clip, source.data) for clip in clips]
    total = sum(len(clip.indices) for clip in clips)
    if total == 1:
        log.warning("%s has one pair, so it is validated on the pair that it trains on.", source.data)
        return [_SplitClip(clips[0], checks[0], list(clips[0].indices), list(clips[0].indices))]
    held_out = held_out_pairs(total, validation_share)
    splits, first = [], 0  # the clips' pairs are numbered in a row
    for clip, check in zip(clips, checks, strict=True):
        numbered = list(enumerate(clip.indices, start=first))
        training = [position for number, position in numbered if number not in held_out]
        validation = [position for number, position in numbered if number in held_out]
        splits.append(_SplitClip(clip, check, training, validation))
        first += len(numbered)
    return splits


def held_out_pairs(total: int, share: float) -> set[int]:
    """Which of `total` pairs validate: a few unbroken stretches of time, since neighbouring frames are near copies.

    >>> sorted(held_out_pairs(60, share=0.1))
    [9, 10, 29, 30, 49, 50]
    """
    count = min(max(1, round(share * total)), total - 1)
    stretches = min(count, _HELD_OUT_STRETCHES)
    length = count // stretches
    held_out: set[int] = set()
    for stretch in range(stretches):
        middle = (stretch + 0.5) * total / stretches
        start = int(middle - length / 2)
        held_out.update(range(start, start + length))
    return held_out


def _names(sources: Sequence[Source]) -> str:
    return ", ".join(str(source.data) for source in sources)


def _require_usable_examples(training: Examples, validation: Examples, sources: Sequence[Source]) -> None:
    if not (len(training) and len(validation)):
        raise InputError(_names(sources), "too few pairs can be read", "Check the files named above")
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


def _parallax_summary(split: _SplitClip, reference_baseline_mm: float | None) -> list[float]:
    """The low, the high and the median parallax that a clip's check found."""
    assert split.check.disparity_px is not None
    scale = Scale.of(split.clip.calibration, reference_baseline_mm, split.clip.size[0])
    disparities_px = np.array([*split.check.disparity_px, split.check.median_disparity_px])
    return scale.parallax(disparities_px).clip(min=_LEAST_PARALLAX).tolist()


def _known_rig(clip: Clip) -> KnownRig:
    left_overlay, left_picture = clip.overlays[0], clip.samples[0].left
    overlay = None if left_overlay is None else Overlay.of(left_overlay, left_picture)
    return KnownRig(capture=clip.capture, calibration=clip.calibration, overlay=overlay)
