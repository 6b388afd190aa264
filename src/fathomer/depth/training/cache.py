"""Pairs that were decoded, rectified and matched once, in a file of fixed-size records."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from filelock import FileLock

from fathomer.core.arrays import Array, Size, size_of
from fathomer.core.concurrency import threaded_map
from fathomer.core.progress import tracked
from fathomer.depth.data.clip import Clip, Pair
from fathomer.depth.details import Scale
from fathomer.depth.two_eyes.matcher import match_eyes, working_size
from fathomer.depth.two_eyes.settings import bundled_settings
from fathomer.io.files import output_folder, replacing
from fathomer.io.images import resize

_VERSION = 2  # of what a record holds
_LEAST_MATCHED_SHARE = 0.03  # of the picture; with less, as in smoke, the filled-in rest is only a guess
_LARGEST_DEVIATION = 10.0  # relative, and well within a float16


@dataclass(frozen=True)
class Preparation:
    """How one clip's pairs become records."""

    size: Size  # of the images; the other maps have half of it
    with_hints: bool
    reference_baseline_mm: float | None

    @property
    def record(self) -> np.dtype:
        """Each field but the position holds the left and the right eye."""
        width, height = self.size
        fields: list[tuple[str, str, tuple[int, ...]]] = [
            ("position", "<i8", ()),
            ("images", "u1", (2, height, width, 3)),
        ]
        if self.with_hints:
            half_size_maps = 2, height // 2, width // 2
            fields += [
                ("hints", "<f2", half_size_maps),  # the parallax from both eyes, and 0 outside the picture
                ("deviations", "<f2", half_size_maps),  # one standard deviation of a hint, as a share of it
                ("matched", "?", half_size_maps),  # found in both eyes; other hints are filled from around them
            ]
        return np.dtype(fields)

    def prepare(self, clip: Clip, pair: Pair) -> Array:
        """One record."""
        record = np.zeros((), self.record)
        record["position"], record["images"] = pair.position, clip.rectified(pair, self.size)
        if self.with_hints:
            left, right = clip.rectified(pair, working_size(clip.size, bundled_settings()))
            scale = Scale.of(clip.calibration, self.reference_baseline_mm, size_of(left)[0])
            of_left = self._hints(left, right, scale)
            of_mirrored_right = self._hints(cv2.flip(right, 1), cv2.flip(left, 1), scale)
            for name in of_left:
                record[name] = of_left[name], of_mirrored_right[name][:, ::-1]
        return record

    def _hints(self, left: Array, right: Array, scale: Scale) -> dict[str, Array]:
        match, half_size = match_eyes(left, right, bundled_settings()), (self.size[0] // 2, self.size[1] // 2)
        parallax = resize(scale.parallax(match.disparity), half_size)
        deviation = resize(match.deviation / scale.gain_px, half_size) / parallax.clip(min=1e-6)
        known = (resize(match.picture.astype(np.float32), half_size) > 0.99) & (parallax > 0)
        if match.matched_share < _LEAST_MATCHED_SHARE:
            known[:] = False
        return {
            "hints": np.where(known, parallax, 0),
            "deviations": deviation.clip(max=_LARGEST_DEVIATION),
            "matched": known & (resize(match.matched.astype(np.float32), half_size) > 0.5),
        }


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
