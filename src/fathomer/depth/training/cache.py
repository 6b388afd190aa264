"""Pairs that were decoded, rectified and matched once, in a file of fixed-size records."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from filelock import FileLock

from fathomer.core.arrays import Array, Size
from fathomer.core.concurrency import threaded_map
from fathomer.core.progress import tracked
from fathomer.depth.data.clip import Clip, Pair
from fathomer.depth.details import Scale
from fathomer.depth.matching import checked_sgbm, is_dark
from fathomer.io.files import output_folder, replacing
from fathomer.io.images import resize

CONTRAST_STEPS = 40  # of an int8, to one deviation of a pixel's neighbourhood
_VERSION = 1  # of what a record holds
_HIGHLIGHT_LEVEL = 235  # in all three channels
_MARGIN = np.ones((5, 5), np.uint8)  # around dark pixels and highlights
_DETAIL_SIGMA_PX, _SPREAD_SIGMA_PX = 2, 3
_NOISE_VARIANCE = 2  # in grey levels squared, so that a flat area's noise is not raised to full contrast


@dataclass(frozen=True)
class Preparation:
    """How one clip's pairs become records."""

    size: Size  # of the images; the other maps have half of it
    matching_size: Size | None  # at which SGBM runs; None makes no hints
    search: tuple[float, float]  # disparity, as a share of the width
    reference_baseline_mm: float | None

    @property
    def record(self) -> np.dtype:
        """Each field holds the left and the right eye."""
        width, height = self.size
        fields: list[tuple[str, str, tuple[int, ...]]] = [("images", "u1", (2, height, width, 3))]
        if self.matching_size is not None:
            half_size_maps = 2, height // 2, width // 2
            fields += [
                ("hints", "<f2", half_size_maps),  # SGBM's parallax, and 0 where it has none
                ("contrast", "i1", half_size_maps),
                ("usable", "u1", half_size_maps),  # 1 away from dark borders and highlights
            ]
        return np.dtype(fields)

    def prepare(self, clip: Clip, pair: Pair) -> Array:
        """One record."""
        record = np.zeros((), self.record)
        left, right = clip.rectified(pair, self.matching_size or self.size)
        record["images"] = [resize(left, self.size), resize(right, self.size)]
        if self.matching_size is None:
            return record
        width = self.matching_size[0]
        scale = Scale.of(clip.calibration, self.reference_baseline_mm, width)
        disparities = checked_sgbm(left, right, self.search[0] * width, self.search[1] * width)
        for eye, disparity in enumerate(disparities):
            for name, values in self._half_size_maps(record["images"][eye], scale.parallax(disparity)).items():
                record[name][eye] = values
        return record

    def _half_size_maps(self, image: Array, parallax: Array) -> dict[str, Array]:
        half_size = self.size[0] // 2, self.size[1] // 2
        dark = cv2.dilate(is_dark(image), _MARGIN)
        highlights = cv2.dilate(cv2.inRange(image, (_HIGHLIGHT_LEVEL,) * 3, (255,) * 3), _MARGIN)
        hints = np.nan_to_num(resize(parallax, half_size)).clip(min=0)
        return {
            "hints": np.where(resize(dark, half_size) == 0, hints, 0),
            "contrast": _local_contrast(resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), half_size)),
            "usable": resize(dark | highlights, half_size) == 0,
        }


def _local_contrast(grey: Array) -> Array:
    """Each pixel against its neighbourhood's mean and spread, which is blind to the eye's gain and offset."""
    detail = grey - cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigmaX=_DETAIL_SIGMA_PX)
    variance = cv2.GaussianBlur(detail * detail, (0, 0), sigmaX=_SPREAD_SIGMA_PX)
    return np.clip(CONTRAST_STEPS * detail / np.sqrt(variance + _NOISE_VARIANCE), -127, 127)


@dataclass(frozen=True)
class CachedPairs:
    """A cache file. Records are read one at a time, so memory does not grow with it."""

    path: Path
    record: np.dtype
    count: int

    def read(self, position: int) -> Array:
        """One record."""
        return np.fromfile(self.path, self.record, count=1, offset=position * self.record.itemsize)[0]


def cache_pairs(clip: Clip, indices: Sequence[int], preparation: Preparation, folder: Path) -> CachedPairs:
    """These pairs' records. Of several processes that ask at once, one makes them and the others wait."""
    path = output_folder(folder) / f"{_cache_key(clip, indices, preparation)}.pairs"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            for leftover in path.parent.glob(f".partial-*-{path.name}"):  # of a process that was killed
                leftover.unlink()
            records = threaded_map(lambda pair: preparation.prepare(clip, pair), clip.pairs(indices))
            with replacing(path) as scratch, scratch.open("wb") as file:
                for record in tracked(records, "Preparing frames", len(indices)):
                    file.write(record.tobytes())
    return CachedPairs(path, preparation.record, path.stat().st_size // preparation.record.itemsize)


def _cache_key(clip: Clip, indices: Sequence[int], preparation: Preparation) -> str:
    """A digest of all that the records depend on. If a source file changes, its pairs are prepared again."""
    stamps = []
    for file in clip.take.files:
        status = file.stat()
        stamps.append((str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    topics = [getattr(eye, "topic", None) for eye in (clip.take.left, clip.take.right)]  # they share a bag's file
    settings = repr((_VERSION, preparation, topics, clip.capture, clip.calibration, clip.time_offset))
    return hashlib.sha256(json.dumps([stamps, list(indices), settings]).encode()).hexdigest()[:24]
