"""Ground truth, as the public data sets store it."""

import io
import re
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.io.files import existing_file
from fathomer.io.images import check_size, read_pixels


@dataclass(frozen=True)
class Truth:
    """What is known of a left frame, in its own pixels; NaN where it is unknown."""

    depth_mm: Array | None = None
    disparity_px: Array | None = None
    occluded: Array | None = None


TruthReader = Callable[[int], Truth | None]


def _known(values: Array) -> Array:
    return np.where(np.isfinite(values) & (values > 0), values, np.nan).astype(np.float32)


def read_fixed_point(path: Path) -> Array:
    """A 16-bit PNG in 256ths, as KITTI and SERV-CT use; 0 is unknown."""
    pixels = read_pixels(path)
    if pixels.dtype != np.uint16 or pixels.ndim != 2:
        raise InputError(path, "ground truth must be a 16-bit grey image", "Use the data set's own file")
    return _known(pixels / 256)


def read_npy(path: Path) -> Array:
    """A NumPy file of H x W numbers. It is mapped first, so that its size is known before it is read."""
    try:
        values = np.lib.format.open_memmap(existing_file(path), "r")
        height, width = values.shape
        np.zeros(1, values.dtype).astype(np.float32, casting="same_kind")
    except (ValueError, TypeError):
        raise InputError(path, "not a whole NumPy array of H x W numbers", "Write it with numpy.save") from None
    check_size((width, height), path)
    return _known(values)


def read_pfm(path: Path) -> Array:
    """A one-channel PFM. Only the sign of the header's scale counts; OpenCV divides by its size too."""
    with existing_file(path).open("rb") as file:
        header = re.match(rb"Pf\s+(\d{1,9})\s+(\d{1,9})\s+(-?)[\d.eE+-]+\r?\s", file.read(100))
        if header is not None:
            width, height = int(header[1]), int(header[2])
            check_size((width, height), path)
            file.seek(header.end())
            data = file.read(4 * width * height)
            if data and len(data) == 4 * width * height:
                return _known(np.frombuffer(data, "<f4" if header[3] else ">f4").reshape(height, width)[::-1])
    raise InputError(path, "not a whole one-channel PFM file", "Use the data set's own file")


def read_points(source: Path | io.BytesIO, origin: Path) -> Array:
    """The Z of a TIFF of XYZ points."""
    import tifffile

    try:
        with tifffile.TiffFile(source) as file:
            height, width, _ = file.series[0].shape
            check_size((width, height), origin)
            return _known(file.asarray()[..., 2])
    except (ValueError, IndexError):
        raise InputError(origin, "not a TIFF of XYZ points", "Use the data set's own file") from None


def scene_points(archive: Path) -> TruthReader:
    """SCARED's truth for each video frame: TIFFs in an archive, with the left eye on top."""

    @cache
    def members() -> dict[int, tarfile.TarInfo]:
        with tarfile.open(archive) as file:
            return {int(n[1]): item for item in file if (n := re.search(r"(\d+)\.tiff?$", item.name)) and item.isfile()}

    reader: list[tarfile.TarFile] = []  # kept open, because a gzip file can only be read from its start

    def read(index: int) -> Truth | None:
        try:
            if index not in members():
                return None
            reader[:] = reader or [tarfile.open(archive)]  # noqa: SIM115
            content = reader[0].extractfile(members()[index])
            assert content is not None
            depth = read_points(io.BytesIO(content.read()), archive)
        except (tarfile.TarError, EOFError):
            raise InputError(archive, "the archive is damaged", "Download it again") from None
        return Truth(depth_mm=depth[: len(depth) // 2])

    return read


def serv_ct_truth(depth: Path, disparity: Path, occlusion: Path) -> Truth:
    """In the occlusion picture, blue has no reference, and yellow, red and green are hidden from one eye."""
    colours = read_pixels(occlusion)

    def painted(*colour: int) -> Array:
        return (colours == colour).all(axis=-1)

    unknown = np.where(painted(0, 0, 255), np.float32("nan"), np.float32(0))
    occluded = painted(255, 255, 0) | painted(255, 0, 0) | painted(0, 255, 0)
    return Truth(read_fixed_point(depth) + unknown, read_fixed_point(disparity) + unknown, occluded)
