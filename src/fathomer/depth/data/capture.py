"""How a recorder stored the picture: packing, interlacing and padding."""

from collections.abc import Sequence
from typing import get_args

import cv2
import numpy as np

from fathomer.core.arrays import Array, Size, size_of
from fathomer.core.errors import InputError
from fathomer.core.settings import Settings, integers
from fathomer.depth.data.options import Packing
from fathomer.depth.geometry.rig import Box
from fathomer.depth.matching import find_features, is_dark, match_features
from fathomer.io.images import resize

SQUEEZE: dict[Packing, tuple[int, int]] = {"mono": (1, 1), "side-by-side": (2, 1), "stacked": (1, 2), "rows": (1, 2)}
"""How many times as wide and as tall a packed frame is as one of its eyes."""
_FEWEST_MATCHES = 8


def unpack(frame: Array, packing: Packing) -> tuple[Array, Array]:
    """The first and the second eye. A mono frame is both."""
    if packing not in SQUEEZE:
        raise InputError(f"--packing {packing}", "unknown", f"Choose among {', '.join(get_args(Packing))}")
    height, width = frame.shape[0] // 2, frame.shape[1] // 2
    if packing == "side-by-side":
        return frame[:, :width], frame[:, -width:]
    if packing == "stacked":
        return frame[:height], frame[-height:]
    if packing == "rows":
        return frame[: 2 * height : 2], frame[1::2]
    return frame, frame


def find_packing(frames: Sequence[Array], among: Sequence[Packing] = ("side-by-side", "stacked", "rows")) -> Packing:
    """The packing under which the halves of these frames show the same scene."""
    votes: dict[Packing, float] = {}
    for packing in among:
        if packing == "rows" and max(votes.values(), default=0) >= _FEWEST_MATCHES:
            break
        counts = []
        for frame in frames:
            eyes = unpack(frame, packing)
            shifts = match_features(*(find_features(eye, 80_000) for eye in eyes))[:, 2:]
            level = np.abs(shifts[:, 1] - np.median(shifts[:, 1]) if len(shifts) else []) < 0.02 * len(eyes[0])
            level &= np.abs(shifts[:, 1]) < 0.15 * len(eyes[0])
            # Neighbouring rows always look alike, so there only a shift counts.
            shifted = np.mean(np.abs(shifts[level, 0]) > 2) > 0.6 if level.any() else False
            counts.append(level.sum() if packing != "rows" or shifted else 0)
        votes[packing] = float(np.median(counts))
    best = max(votes, key=lambda packing: votes[packing])
    return best if votes[best] >= _FEWEST_MATCHES else "mono"


def halves_look_alike(frame: Array) -> bool:
    """A quick look at a thumbnail, which spares most mono frames the search in `find_packing`."""
    grey = cv2.cvtColor(resize(frame, (96, 96)), cv2.COLOR_RGB2GRAY).astype(np.float32)
    detail = grey - cv2.blur(grey, (9, 9))
    for first, second in (unpack(detail, "side-by-side"), unpack(detail, "stacked")):
        y, x = len(first) // 8, first.shape[1] // 3
        if cv2.matchTemplate(second, first[y:-y, x:-x], cv2.TM_CCOEFF_NORMED).max() > 0.35:
            return True
    return False


def is_combed(image: Array) -> bool:
    """Whether neighbouring rows differ more than rows two apart do, as they do in interlaced motion."""
    rows = image[:, ::4, 1].astype(np.float32)
    near, far = (
        np.abs(2 * rows[2:-2] - rows[2 - gap : -2 - gap] - rows[2 + gap :][: len(rows) - 4]).mean() for gap in (1, 2)
    )
    return bool(near > 1.1 * far)


def find_crop(option: str | Sequence[int] | None, eyes: Sequence[Array]) -> Box | None:
    """The box that a --crop option names; for "auto", the one around all that is not black."""
    if option is None:
        return None
    if isinstance(option, str) and option.lower() == "auto":
        lit = np.any([cv2.medianBlur(is_dark(eye), 5) == 0 for eye in eyes], axis=0)
        columns, rows = (np.flatnonzero(lit.mean(axis) > 0.3) for axis in (0, 1))
        if not (len(columns) and len(rows)):
            return None
        return int(columns[0]), int(rows[0]), int(np.ptp(columns)) + 1, int(np.ptp(rows)) + 1
    x, y, width, height = integers(option, "--crop", "X,Y,W,H")
    if x + width > eyes[0].shape[1] or y + height > eyes[0].shape[0]:
        raise InputError(
            f"--crop {option}", "it reaches outside an eye's {}x{} pixels".format(*size_of(eyes[0])), "Correct it"
        )
    return x, y, width, height


class Capture(Settings):
    """The steps from a stored frame to one eye's picture."""

    packing: Packing = "mono"
    eye_size: Size  # after unpacking and before cropping
    crop: Box | None = None
    interlaced: bool = False
    swapped: bool = False

    @property
    def picture_size(self) -> Size:
        """After cropping."""
        return self.eye_size if self.crop is None else self.crop[2:]

    def resized(self, eye_size: Size) -> "Capture":
        """For the same capture at another resolution."""
        crop = None
        if self.crop is not None:
            x, y, width, height = (
                round(value * eye_size[i % 2] / self.eye_size[i % 2]) for i, value in enumerate(self.crop)
            )
            crop = x, y, min(width, eye_size[0] - x), min(height, eye_size[1] - y)
        return self.model_copy(update={"eye_size": eye_size, "crop": crop})

    def eye(self, frame: Array, eye: int) -> Array:
        """The left (0) or right (1) eye's whole frame."""
        return unpack(frame, self.packing)[eye ^ self.swapped]

    def picture(self, eye: Array) -> Array:
        """An eye cropped, and with one field only if it is interlaced."""
        if self.interlaced:
            eye = eye.copy()
            above, below = eye[:-2:2], eye[2::2]
            eye[1:-1:2] = cv2.addWeighted(above, 0.5, below, 0.5, 0)
        return np.ascontiguousarray(self.cropped(eye))

    def cropped(self, values: Array) -> Array:
        """The picture's part of any map over an eye."""
        x, y, width, height = self.crop or (0, 0, *self.eye_size)
        return values[y : y + height, x : x + width]
