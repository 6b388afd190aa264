"""Ground truth, as the public data sets store it."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.core.errors import InputError
from fathomer.io.files import existing_file
from fathomer.io.images import check_size, read_pixels

_PFM_HEADER = re.compile(rb"Pf\s+(?P<width>\d{1,9})\s+(?P<height>\d{1,9})\s+(?P<minus>-?)[\d.eE+-]+\r?\s")


@dataclass(frozen=True)
class Truth:
    """What is known of a left frame, in its own pixels; NaN where it is unknown."""

    depth_mm: Array | None = None
    disparity_px: Array | None = None
    occluded: Array | None = None


def _known(values: Array) -> Array:
    """As float32, with NaN for the zeros and infinities that data sets use for unknown values."""
    return np.where(np.isfinite(values) & (values > 0), values, np.nan).astype(np.float32)


def read_fixed_point(path: Path) -> Array:
    """A 16-bit PNG in 256ths, as KITTI and SERV-CT use; 0 is unknown."""
    pixels = read_pixels(path)
    if pixels.dtype != np.uint16 or pixels.ndim != 2:
        raise InputError(path, "ground truth must be a 16-bit grey image", "Use the data set's own file")
    return _known(pixels / 256)


def read_npy(path: Path) -> Array:
    """A NumPy file of H x W numbers. It is mapped first, so that its size is known before it is read."""
    not_a_map = InputError(path, "not a whole NumPy array of H x W numbers", "Write it with numpy.save")
    file = existing_file(path)
    try:
        values = np.lib.format.open_memmap(file, "r")
    except ValueError:
        raise not_a_map from None
    if values.ndim != 2 or values.dtype.kind not in "uif":
        raise not_a_map
    check_size(size_of(values), path)
    return _known(values)


def read_pfm(path: Path) -> Array:
    """A one-channel PFM. Only the sign of the header's scale counts; OpenCV divides by its size too."""
    damaged = InputError(path, "not a whole one-channel PFM file", "Use the data set's own file")
    with existing_file(path).open("rb") as file:
        header = _PFM_HEADER.match(file.read(100))
        if header is None:
            raise damaged
        width, height = int(header["width"]), int(header["height"])
        check_size((width, height), path)
        sample = np.dtype("<f4" if header["minus"] else ">f4")
        expected_bytes = sample.itemsize * width * height
        file.seek(header.end())
        data = file.read(expected_bytes)
    if not data or len(data) != expected_bytes:
        raise damaged
    bottom_row_first = np.frombuffer(data, sample).reshape(height, width)
    return _known(bottom_row_first[::-1])


def points_depth(points: Array, origin: Path) -> Array:
    """The Z of an image of XYZ points."""
    if points.ndim != 3 or points.dtype.kind != "f":
        raise InputError(origin, "not a TIFF of XYZ points", "Use the data set's own file")
    return _known(points[..., 2])
