"""Cached pairs from several clips, as one sequence of examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.concurrency import batched
from fathomer.depth.details import Scale
from fathomer.depth.training.cache import CachedPairs
from fathomer.io.frames import spread

Indices = Sequence[int] | Array

_SPARSE_STEP = 3
_SUMMARISED_PAIRS = 24  # enough for a median
_VARIATION_STEP = 4  # between the pixels whose variation is measured
_PAIRS_AT_ONCE = 8
_FEWEST_FITTED_PAIRS, _CLEAR_CORRELATION = 6, 0.8
_INVERSE_SQUARE = 2


def sparse(maps: Array) -> Array:
    """The pixels of N x H x W maps that validation looks at."""
    return maps[:, ::_SPARSE_STEP, ::_SPARSE_STEP]


def matched_hints(records: dict[str, Array]) -> Array:
    """N x H x W: the left eye's parallax where both eyes matched, and 0 elsewhere."""
    return np.where(records["matched"][:, 0], records["hints"][:, 0], 0).astype(np.float32)


@dataclass(frozen=True)
class ClipExamples:
    """One clip's pairs, and what their parallax means."""

    pairs: CachedPairs
    scale: Scale  # for an image one unit wide
    depth_times_parallax_mm: float | None  # None without a calibration


@dataclass(frozen=True)
class Examples:
    """Some of the cached pairs of several clips."""

    clips: Sequence[ClipExamples]
    places: Array  # N x 2: each example's clip, and its record there

    @classmethod
    def of(cls, clips: Sequence[ClipExamples]) -> Self:
        """All the pairs, in a row."""
        places = [(number, record) for number, clip in enumerate(clips) for record in range(clip.pairs.count)]
        return cls(clips, np.array(places, int).reshape(-1, 2))

    def __len__(self) -> int:
        return len(self.places)

    def chosen(self, indices: Indices) -> "Examples":
        """These examples, in this order."""
        return Examples(self.clips, self.places[indices])

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of what `read` gives. Each holds both eyes."""
        return tuple(name for name in self.clips[0].pairs.record.names or () if name != "position")

    def read(self, indices: Indices) -> dict[str, Array]:
        """Each field of these examples' records, stacked."""
        records = [self.clips[clip].pairs.read(record) for clip, record in self.places[list(indices)]]
        return {name: np.stack([record[name] for record in records]) for name in self.fields}

    def _sample(self) -> dict[str, Array]:
        """The records of a few pairs from all over the footage."""
        return self.read(spread(range(len(self)), _SUMMARISED_PAIRS))

    def positions_in(self, clip: int) -> list[int]:
        """Where in its footage each example from this clip is."""
        pairs = self.clips[clip].pairs
        return [int(pairs.read(record)["position"]) for record in self.places[self.places[:, 0] == clip, 1]]

    def scales(self, indices: Indices) -> Array:
        """N x 2: the gain and the offset from parallax to disparity as a share of the width."""
        scales = [self.clips[clip].scale for clip in self.places[list(indices), 0]]
        return np.array([(scale.gain_px, scale.offset_px) for scale in scales], np.float32)

    def depth_times_parallax_mm(self) -> Array | None:
        """For each example, what its parallax divides to give depth. None without a calibration."""
        products = [self.clips[clip].depth_times_parallax_mm for clip in self.places[:, 0]]
        return None if None in products else np.array(products)

    def appearances(self) -> Array:
        """N x D, of the left eyes."""
        import torch

        from fathomer.depth.networks.appearance import appearance
        from fathomer.depth.training.augmentation import as_float

        lefts = (self.read(chunk)["images"][:, 0] for chunk in batched(range(len(self)), _PAIRS_AT_ONCE))
        return np.concatenate([appearance(as_float(torch.from_numpy(images))).numpy() for images in lefts])

    def overall_log_parallax(self) -> Array:
        """Of left eyes from all over the footage, by their hints. Those without any are left out."""
        import torch

        from fathomer.depth.networks.appearance import overall_log_parallax
        from fathomer.depth.training.augmentation import as_float

        records = self._sample()
        hints, images = (torch.from_numpy(records[name][:, 0]) for name in ("hints", "images"))
        overall = overall_log_parallax(hints.float(), as_float(images)).numpy()
        return overall[overall != 0]

    def have_hints(self) -> bool:
        """Whether both eyes matched any of the pixels that validation looks at."""
        return any(sparse(matched_hints(self.read([index]))).any() for index in range(len(self)))

    def sampled_hints(self) -> np.ma.MaskedArray:
        """N x H x W: the left eye's matched hints in pairs from all over the footage, masked where there is none."""
        return np.ma.masked_equal(matched_hints(self._sample()), 0)

    def fall_off(self) -> float:
        """The power of parallax by which frames brighten: up to 2 at a fixed exposure, and 0 unless that is clear."""
        records = self._sample()
        brightness = records["images"][:, 0, ::2, ::2].mean(axis=3) + 1
        levels = [
            (np.log(hints[hints > 0]).mean(), np.log(pixels[hints > 0]).mean())
            for hints, pixels in zip(matched_hints(records), brightness, strict=True)
            if hints.any()
        ]
        if len(levels) < _FEWEST_FITTED_PAIRS:
            return 0.0
        (of_parallax, shared), (_, of_brightness) = np.cov(np.transpose(levels))
        is_clear = shared > _CLEAR_CORRELATION * np.sqrt(of_parallax * of_brightness)
        return min(float(shared / of_parallax), _INVERSE_SQUARE) if is_clear else 0.0

    def variation(self) -> float:
        """The median relative difference of a pixel's hint from that pixel's median over the footage."""
        hints = self.sampled_hints()[:, ::_VARIATION_STEP, ::_VARIATION_STEP]
        if len(self) <= 2 or not hints.count():  # too little to tell, so the footage counts as varied
            return np.inf
        return float(np.ma.median(np.abs(hints / np.ma.median(hints, axis=0) - 1)))
