"""Cached pairs from several clips, as one sequence of examples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fathomer.core.arrays import Array
from fathomer.depth.details import Scale
from fathomer.depth.training.cache import CachedPairs
from fathomer.io.frames import spread

Indices = Sequence[int] | Array

_SPARSE_STEP = 3
_SUMMARISED_PAIRS = 24  # enough for a median
_VARIATION_STEP = 4  # between the pixels whose variation is measured


def sparse(maps: Array) -> Array:
    """The pixels of N x H x W maps that validation looks at."""
    return maps[:, ::_SPARSE_STEP, ::_SPARSE_STEP]


@dataclass(frozen=True)
class ClipExamples:
    """One clip's pairs, and what their parallax means."""

    pairs: CachedPairs
    scale: Scale  # for an image one unit wide
    depth_times_parallax_mm: float | None  # None without a calibration


@dataclass(frozen=True)
class Examples:
    """The examples of all clips, numbered in a row."""

    clips: Sequence[ClipExamples]

    def __len__(self) -> int:
        return sum(clip.pairs.count for clip in self.clips)

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of what `read` gives. Each holds both eyes."""
        return self.clips[0].pairs.record.names or ()

    def read(self, indices: Indices) -> dict[str, Array]:
        """Each field of these examples' records, stacked."""
        records = [clip.pairs.read(position) for clip, position in self._locate(indices)]
        return {name: np.stack([record[name] for record in records]) for name in self.fields}

    def scales(self, indices: Indices) -> Array:
        """N x 2: the gain and the offset from parallax to disparity as a share of the width."""
        return np.array([(clip.scale.gain_px, clip.scale.offset_px) for clip, _ in self._locate(indices)], np.float32)

    def depth_times_parallax_mm(self) -> Array | None:
        """For each example, what its parallax divides to give depth. None without a calibration."""
        products = [clip.depth_times_parallax_mm for clip, _ in self._locate(range(len(self)))]
        return None if None in products else np.array(products)

    def _locate(self, indices: Indices) -> list[tuple[ClipExamples, int]]:
        """Each example's clip, and its position there."""
        starts = np.cumsum([0] + [clip.pairs.count for clip in self.clips])
        numbers = np.searchsorted(starts, indices, side="right") - 1
        return [(self.clips[n], int(index - starts[n])) for n, index in zip(numbers, indices, strict=True)]

    def have_hints(self) -> bool:
        """Whether SGBM matched any of the pixels that validation looks at."""
        return any(sparse(self.read([index])["hints"][:, 0]).any() for index in range(len(self)))

    def sampled_hints(self) -> np.ma.MaskedArray:
        """N x H x W: the left eye's hints in pairs from all over the footage, masked where there is none."""
        hints = self.read(spread(range(len(self)), _SUMMARISED_PAIRS))["hints"][:, 0]
        return np.ma.masked_equal(hints.astype(np.float32), 0)

    def variation(self) -> float:
        """The median relative difference of a pixel's hint from that pixel's median over the footage."""
        hints = self.sampled_hints()[:, ::_VARIATION_STEP, ::_VARIATION_STEP]
        if len(self) <= 2 or not hints.count():  # too little to tell, so the footage counts as varied
            return np.inf
        return float(np.ma.median(np.abs(hints / np.ma.median(hints, axis=0) - 1)))
