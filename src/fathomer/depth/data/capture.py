"""How a recorder stored the picture: packing, interlacing and padding."""

from collections.abc import Sequence

import cv2
import numpy as np

from fathomer.core.arrays import Array, Size, size_of
from fathomer.core.errors import InputError
from fathomer.core.settings import Settings, integers
from fathomer.depth.data.options import Packing
from fathomer.depth.geometry.cameras import Box
from fathomer.depth.matching import find_features, is_dark, match_features
from fathomer.io.images import resize

SQUEEZE: dict[Packing, tuple[int, int]] = {"mono": (1, 1), "side-by-side": (2, 1), "stacked": (1, 2), "rows": (1, 2)}
"""How many times as wide and as tall a packed frame is as one of its eyes."""

_FEWEST_MATCHES = 8
_DECISIVE_MATCHES = 60  # in one frame; the halves of a wrong packing share a handful
_PIXELS_TO_MATCH = 80_000  # of an eye; a thumbnail of this size shows whether two halves are one scene
# Two eyes' rows differ by one amount all over the frame, up to these shares of its height, even before rectifying.
_LARGEST_ROW_SHIFT = 0.15
_ROW_SHIFT_SPREAD = 0.02
_LEAST_DISPARITY_PX = 2
_SHIFTED_MAJORITY = 0.6
_ALIKE_CORRELATION = 0.35
_COMBING_RATIO = 1.1
_LIT_SHARE = 0.3  # of a row or column that counts as picture; text in the padding lights less


def unpack(frame: Array, packing: Packing) -> tuple[Array, Array]:
    """The first and the second eye. A mono frame is both.

    >>> [eye.tolist() for eye in unpack(np.array([[1, 2], [3, 4]]), "side-by-side")]
    [[[1], [3]], [[2], [4]]]
    """
    half_height, half_width = frame.shape[0] // 2, frame.shape[1] // 2
    if packing == "side-by-side":
        return frame[:, :half_width], frame[:, -half_width:]
    if packing == "stacked":
        return frame[:half_height], frame[-half_height:]
    if packing == "rows":
        return frame[: 2 * half_height : 2], frame[1::2]
    return frame, frame


def find_packing(frames: Sequence[Array], among: Sequence[Packing] = ("side-by-side", "stacked", "rows")) -> Packing:
    """The packing under which the halves of these frames show the same scene; "mono" if there is none."""
    best: Packing = "mono"
    most_matches = 0.0
    for packing in among:
        if packing == "rows" and best != "mono":  # alternate rows are rare, and the easiest to see where they are not
            break
        in_first = _stereo_matches(frames[0], packing)
        if in_first >= _DECISIVE_MATCHES:
            return packing
        matches = float(np.median([in_first, *(_stereo_matches(frame, packing) for frame in frames[1:])]))
        if matches >= _FEWEST_MATCHES and matches > most_matches:
            best, most_matches = packing, matches
    return best


def _stereo_matches(frame: Array, packing: Packing) -> int:
    """How many features match between the two halves as they would between two eyes."""
    first, second = unpack(frame, packing)
    matches = match_features(find_features(first, _PIXELS_TO_MATCH), find_features(second, _PIXELS_TO_MATCH))
    disparities, row_shifts = matches.shifts.T
    if len(row_shifts) == 0:
        return 0
    is_level = np.abs(row_shifts - np.median(row_shifts)) < _ROW_SHIFT_SPREAD * len(first)
    is_level &= np.abs(row_shifts) < _LARGEST_ROW_SHIFT * len(first)
    count = int(np.count_nonzero(is_level))
    shifted = np.count_nonzero(np.abs(disparities[is_level]) > _LEAST_DISPARITY_PX)
    if packing == "rows" and shifted <= _SHIFTED_MAJORITY * count:
        return 0  # neighbouring rows always look alike, so there only a shift counts
    return count


def halves_look_alike(frame: Array) -> bool:
    """A quick look at a thumbnail, which spares most mono frames the search in `find_packing`."""
    grey = cv2.cvtColor(resize(frame, (96, 96)), cv2.COLOR_RGB2GRAY).astype(np.float32)
    detail = grey - cv2.blur(grey, (9, 9))
    for first, second in (unpack(detail, "side-by-side"), unpack(detail, "stacked")):
        margin_y, margin_x = len(first) // 8, first.shape[1] // 3
        middle = first[margin_y:-margin_y, margin_x:-margin_x]
        if cv2.matchTemplate(second, middle, cv2.TM_CCOEFF_NORMED).max() > _ALIKE_CORRELATION:
            return True
    return False


def is_combed(image: Array) -> bool:
    """Whether neighbouring rows differ more than rows two apart do, as they do in interlaced motion."""
    green = image[:, ::4, 1].astype(np.float32)
    rows = green[2:-2]
    from_next = np.abs(2 * rows - green[1:-3] - green[3:-1]).mean()
    from_next_but_one = np.abs(2 * rows - green[:-4] - green[4:]).mean()
    return bool(from_next > _COMBING_RATIO * from_next_but_one)


def find_crop(option: str | Sequence[int] | None, eyes: Sequence[Array]) -> Box | None:
    """The box that a --crop option names; for "auto", the one around all that is not black."""
    if option is None:
        return None
    if isinstance(option, str) and option.lower() == "auto":
        return _lit_box(eyes)
    left, top, width, height = integers(option, "--crop", "X,Y,W,H")
    eye_width, eye_height = size_of(eyes[0])
    if left + width > eye_width or top + height > eye_height:
        raise InputError(
            f"--crop {option}", f"it reaches outside an eye's {eye_width}x{eye_height} pixels", "Correct it"
        )
    return left, top, width, height


def _lit_box(eyes: Sequence[Array]) -> Box | None:
    lit = np.any([cv2.medianBlur(is_dark(eye), ksize=5) == 0 for eye in eyes], axis=0)
    columns = np.flatnonzero(lit.mean(axis=0) > _LIT_SHARE).tolist()
    rows = np.flatnonzero(lit.mean(axis=1) > _LIT_SHARE).tolist()
    if not columns or not rows:
        return None
    return columns[0], rows[0], columns[-1] + 1 - columns[0], rows[-1] + 1 - rows[0]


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
            scale_x, scale_y = eye_size[0] / self.eye_size[0], eye_size[1] / self.eye_size[1]
            left, top = round(self.crop[0] * scale_x), round(self.crop[1] * scale_y)
            width, height = round(self.crop[2] * scale_x), round(self.crop[3] * scale_y)
            crop = left, top, min(width, eye_size[0] - left), min(height, eye_size[1] - top)
        return self.model_copy(update={"eye_size": eye_size, "crop": crop})

    def eye(self, frame: Array, eye: int) -> Array:
        """The left (0) or right (1) eye's whole frame."""
        return unpack(frame, self.packing)[1 - eye if self.swapped else eye]

    def picture(self, eye: Array) -> Array:
        """An eye cropped, and with one field only if it is interlaced."""
        if self.interlaced:
            eye = eye.copy()
            above, below = eye[:-2:2], eye[2::2]
            eye[1:-1:2] = cv2.addWeighted(above, 0.5, below, 0.5, gamma=0)
        return np.ascontiguousarray(self.cropped(eye))

    def cropped(self, values: Array) -> Array:
        """The picture's part of any map over an eye."""
        left, top, width, height = self.crop or (0, 0, *self.eye_size)
        return values[top : top + height, left : left + width]
