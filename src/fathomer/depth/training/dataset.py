"""From users' footage to cached training and validation examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fathomer.core.arrays import Array, PathLike, Size
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.depth.config import DepthConfig
from fathomer.depth.data.check import Check, require_usable
from fathomer.depth.data.clip import Clip
from fathomer.depth.data.options import FootageOptions
from fathomer.depth.data.overlay import Overlay
from fathomer.depth.data.source import open_stereo
from fathomer.depth.details import DepthDetails, KnownRig, Scale
from fathomer.depth.training.cache import CachedPairs, Preparation, cache_pairs
from fathomer.io.frames import spread

Source = tuple[PathLike, FootageOptions]

_PAIRS_A_MINUTE = 160  # preparing this many takes about a tenth of a minute on two cores
_STRETCHES = 3  # one alone, such as the start, may be unlike all the rest
_FEWEST_PAIRS = 24
_MOST_VALIDATION_PAIRS = 48
_FINE_MATCHING_PAIRS = 0.15  # with this share of the affordable pairs, SGBM can run at twice the size


@dataclass(frozen=True)
class Examples:
    """Records from several clips, as one sequence."""

    parts: Sequence[tuple[CachedPairs, Scale]]

    def __len__(self) -> int:
        return sum(cached.count for cached, _ in self.parts)

    def read(self, indices: Sequence[int] | Array) -> dict[str, Array]:
        """The records' fields stacked, and "scale": the gain and offset to disparity as a share of the width."""
        ends = np.cumsum([cached.count for cached, _ in self.parts])
        records, scales = [], []
        for index in indices:
            part = int(np.searchsorted(ends, index, side="right"))
            cached, scale = self.parts[part]
            records.append(cached.read(int(index - ends[part]) + cached.count))
            scales.append((scale.gain_px, scale.offset_px))
        fields = {name: np.stack([record[name] for record in records]) for name in records[0].dtype.names or ()}
        return fields | {"scale": np.array(scales, np.float32)}

    def variation(self) -> float:
        """The median relative difference of a pixel's hint from that pixel's median over the footage."""
        hints = np.ma.masked_equal(
            self.read(spread(range(len(self)), 24))["hints"][:, 0, ::4, ::4].astype(np.float32), 0
        )
        return (
            float(np.ma.median(np.abs(hints / np.ma.median(hints, axis=0) - 1)))
            if hints.count() and len(self) > 2
            else np.inf
        )


@dataclass(frozen=True)
class Dataset:
    """What a run learns from."""

    training: Examples
    validation: Examples
    details: DepthDetails
    typical_parallax: float
    summary: dict[str, Any]


def _split(clips: Sequence[Clip], share: float, data: PathLike) -> list[tuple[list[int], list[int]]]:
    """Each clip's training and validation frames. Validation takes a few unbroken stretches of time."""
    total = sum(len(clip.indices) for clip in clips)
    if total == 1:
        log.warning("%s has one pair, so it is validated on the pair that it trains on.", data)
        return [(list(clips[0].indices), list(clips[0].indices))]
    count = min(max(1, round(share * total)), total - 1)
    stretches, held_out = min(count, _STRETCHES), np.zeros(total, bool)
    for stretch in range(stretches):
        length = count // stretches
        held_out[int((stretch + 0.5) * total / stretches - length / 2) :][:length] = True
    masks = np.split(held_out, np.cumsum([len(clip.indices) for clip in clips])[:-1])
    return [
        (np.compress(~mask, clip.indices).tolist(), np.compress(mask, clip.indices).tolist())
        for clip, mask in zip(clips, masks, strict=True)
    ]


def _reference_baseline(clips: Sequence[Clip], sources: Sequence[Source], inherited: float | None) -> float | None:
    calibrations = [clip.calibration for clip in clips if clip.calibration is not None]
    if len(calibrations) == len(clips):
        return inherited or calibrations[0].rig.baseline_mm
    if calibrations or len(sources) > 1:
        remedy = "Give every source its calibration, or put one rig's pairs in one folder"
        raise InputError(
            ", ".join(str(data) for data, _ in sources),
            "footage without a calibration cannot mix with other footage",
            remedy,
        )
    return None


def _true_shape(clip: Clip) -> tuple[float, float]:
    """The picture's size with square pixels."""
    stretch = 1.0 if clip.calibration is None else clip.calibration.rig.focal_y_px / clip.calibration.rig.focal_px
    return clip.size[0] * max(stretch, 1), clip.size[1] / min(stretch, 1)


def _matching_size(clip: Clip, size: Size, fineness: float) -> Size:
    """Between the network's size and twice that, and no finer than the footage."""
    width, height = (max(side, min(round(side * fineness), own)) for side, own in zip(size, clip.size, strict=True))
    return width, height


def _known_rig(clip: Clip) -> KnownRig:
    overlay = None if clip.overlays[0] is None else Overlay.of(clip.overlays[0], clip.samples[0][1])
    return KnownRig(capture=clip.capture, calibration=clip.calibration, overlay=overlay)


def build_dataset(sources: Sequence[Source], config: DepthConfig, cache: Path, parent: DepthDetails | None) -> Dataset:
    """Check, split and cache the footage."""
    clips: list[Clip] = []
    checks: list[Check] = []
    splits: list[tuple[list[int], list[int]]] = []
    for data, options in sources:
        opened = open_stereo(data, options)
        checks += [require_usable(clip, data) for clip in opened]
        splits += _split(opened, config.validation_share, data)
        clips += opened
    baseline_mm = _reference_baseline(clips, sources, parent.reference_baseline_mm if parent else None)
    size = config.input_size(_true_shape(clips[0]))
    available = [sum(len(split[part]) for split in splits) for part in (0, 1)]
    settings = config.training
    affordable = (settings.minutes or np.inf) * _PAIRS_A_MINUTE
    most = min(max(affordable, _FEWEST_PAIRS), (settings.steps or np.inf) * settings.batch_size * 8, available[0])
    quota = most, min(max(most / 12, 4), _MOST_VALIDATION_PAIRS)
    fineness = float(np.clip(2 * (_FINE_MATCHING_PAIRS * min(affordable, 1600) / most) ** (1 / 3), 1, 2))
    parts: tuple[list[tuple[CachedPairs, Scale]], ...] = [], []
    ranges = []
    for clip, check, split in zip(clips, checks, splits, strict=True):
        scale = Scale.of(clip.calibration, baseline_mm, clip.size[0])
        assert check.disparity_px is not None
        ranges.append(scale.parallax(np.array([*check.disparity_px, check.median_disparity_px])).clip(min=1e-3))
        low, high = np.divide(check.search_range_px(scale.offset_px), clip.size[0]).tolist()
        for part, indices in enumerate(split):
            if indices:
                hinted = part == 1 or config.network.output == "uncertainty"
                preparation = Preparation(
                    size, _matching_size(clip, size, fineness) if hinted else None, (low, high), baseline_mm
                )
                chosen = clip.take.left.spread(indices, int(np.ceil(quota[part] * len(indices) / available[part])))
                parts[part].append(
                    (cache_pairs(clip, chosen, preparation, cache), Scale.of(clip.calibration, baseline_mm, 1))
                )
    training, validation = Examples(parts[0]), Examples(parts[1])
    if not (len(training) and len(validation)):
        raise InputError(sources[0][0], "too few pairs can be read", "Check the files named above")
    lows, highs, medians = np.transpose(ranges)
    details = DepthDetails(
        input_size=size,
        rigs=tuple(dict.fromkeys(map(_known_rig, clips))),
        reference_baseline_mm=baseline_mm,
        parallax_range=(lows.min(), highs.max()),
    )
    summary = {"pairs": sum(available), "training_pairs": len(training), "validation_pairs": len(validation)}
    log.info("Training on %d pairs at %dx%d, with %d held out.", len(training), *size, len(validation))
    return Dataset(training, validation, details, float(np.median(medians)), summary)
