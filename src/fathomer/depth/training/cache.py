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

_VERSION = 1  # of what a record holds
_HIGHLIGHT_LEVEL = 235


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
        half = 2, height // 2, width // 2
        fields = [("images", "u1", (2, height, width, 3))]
        return np.dtype(
            fields
            + [("hints", "<f2", half), ("contrast", "i1", half), ("usable", "u1", half)] * bool(self.matching_size)
        )

    def prepare(self, clip: Clip, pair: Pair) -> Array:
        """One record."""
        record = np.zeros((), self.record)
        eyes = clip.rectified(pair, self.matching_size or self.size)
        record["images"] = [resize(eye, self.size) for eye in eyes]
        if self.matching_size is None:
            return record
        half, width = (self.size[0] // 2, self.size[1] // 2), self.matching_size[0]
        scale = Scale.of(clip.calibration, self.reference_baseline_mm, width)
        for eye, disparity in enumerate(checked_sgbm(*eyes, self.search[0] * width, self.search[1] * width)):
            image = record["images"][eye]
            dark = cv2.dilate(is_dark(image), np.ones((5, 5), np.uint8))
            spoiled = dark | cv2.dilate(
                cv2.inRange(image, (_HIGHLIGHT_LEVEL,) * 3, (255,) * 3), np.ones((5, 5), np.uint8)
            )
            record["usable"][eye] = resize(spoiled, half) == 0
            hints = np.nan_to_num(resize(scale.parallax(disparity), half)).clip(min=0)
            record["hints"][eye] = np.where(resize(dark, half) == 0, hints, 0)
            record["contrast"][eye] = _local_contrast(resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), half))
        return record


def _local_contrast(grey: Array) -> Array:
    """Each pixel against its neighbourhood's mean and spread, in 40ths; blind to the eye's gain and offset."""
    detail = grey - cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 2)
    return np.clip(40 * detail / np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 3) + 2), -127, 127)


@dataclass(frozen=True)
class CachedPairs:
    """A cache file. Records are read one at a time, so memory does not grow with it."""

    path: Path
    record: np.dtype
    count: int

    def read(self, position: int) -> Array:
        """One record."""
        return np.fromfile(self.path, self.record, 1, offset=position * self.record.itemsize)[0]


def cache_pairs(clip: Clip, indices: Sequence[int], preparation: Preparation, folder: Path) -> CachedPairs:
    """These pairs' records. Of several processes that ask at once, one makes them and the others wait."""
    files = clip.take.left.files + (clip.take.right.files if clip.take.right else [])
    stamps = [(str(file.resolve()), (s := file.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for file in files]
    recipe = repr((_VERSION, preparation, clip.capture, clip.calibration, clip.time_offset))
    key = hashlib.sha256(json.dumps([stamps, list(indices), recipe]).encode()).hexdigest()[:24]
    path = output_folder(folder) / f"{key}.pairs"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            for leftover in folder.glob(f".partial-*-{path.name}"):
                leftover.unlink()
            records = threaded_map(lambda pair: preparation.prepare(clip, pair), clip.pairs(indices))
            with replacing(path) as scratch, scratch.open("wb") as file:
                for record in tracked(records, "Preparing frames", len(indices)):
                    file.write(record.tobytes())
    return CachedPairs(path, preparation.record, path.stat().st_size // preparation.record.itemsize)
