"""Image files of any depth and channel count, as 8-bit RGB or grey arrays."""

import io
import os
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image

from fathomer.core import limits
from fathomer.core.arrays import Array, PathLike, Size, size_of
from fathomer.core.errors import InputError
from fathomer.io.files import existing_file
from fathomer.io.intensity import to_uint8, white_level

_MOST_MEGAPIXELS = limits.IMAGE_PIXELS // 10**6
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def check_size(size: Size, origin: object) -> None:
    """Refuse an image past the pixel limit, before it is decoded."""
    if size[0] * size[1] > limits.IMAGE_PIXELS:
        cause = f"{size[0]}x{size[1]} is past the limit of {_MOST_MEGAPIXELS} megapixels"
        raise InputError(origin, cause, "Scale it down")


def _damaged(origin: object) -> InputError:
    return InputError(origin, "not a readable image", "Use an undamaged PNG, JPEG, TIFF or BMP file")


def stored_size(file: BinaryIO, origin: object) -> Size:
    """The size in an image's header, which is checked against the limit."""
    try:
        size = _tiff_size(file) if file.read(4) in _TIFF_SIGNATURES else Image.open(file).size
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(origin, f"past the limit of {_MOST_MEGAPIXELS} megapixels", "Scale it down") from None
    except (OSError, ValueError, IndexError, struct.error):
        raise _damaged(origin) from None
    check_size(size, origin)
    return size


def _tiff_size(file: BinaryIO) -> Size:
    """Pillow refuses the headers of TIFFs that OpenCV can decode, such as those of float64 or of XYZ points."""
    import tifffile

    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        return tiff.pages[0].imagewidth, tiff.pages[0].imagelength


def _checked_file(path: PathLike) -> Path:
    """A file whose header shows an image within the limit. Any other is refused before it is read."""
    path = existing_file(path)
    with path.open("rb") as file:
        stored_size(file, path)
    return path


def image_size(path: PathLike) -> Size:
    """The size at which a file is shown and read, which is after any turn that its EXIF data asks for."""
    path = existing_file(path)
    with path.open("rb") as file:
        size = stored_size(file, path)
        file.seek(0)
        may_be_turned = file.read(4) in _TIFF_SIGNATURES or "exif" in Image.open(file).info
    return size_of(read_pixels(path)) if may_be_turned else size


def decode_pixels(data: bytes, origin: object) -> Array:
    """An encoded image's stored values, as H x W or H x W x 3 (RGB), the right way up."""
    stored_size(io.BytesIO(data), origin)
    return _decoded(data, origin)


def read_pixels(path: PathLike) -> Array:
    """As `decode_pixels`, from a file."""
    return _decoded(_checked_file(path).read_bytes(), path)


def _decoded(data: bytes, origin: object) -> Array:
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if pixels is None:
        raise _damaged(origin)
    if pixels.ndim == 2:
        return pixels
    # OpenCV's conversion is much the faster, but takes few types.
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if pixels.dtype == np.uint8 else pixels[..., 2::-1].copy()


def image_pixels(image: PathLike | Array) -> Array:
    """The values of a path or an array, unscaled and without alpha: H x W, or H x W x 3."""
    pixels = read_pixels(image) if isinstance(image, str | os.PathLike) else np.asarray(image)
    is_shaped = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)
    if not is_shaped or pixels.size == 0 or pixels.dtype.kind not in "buif":
        subject = f"an array of shape {pixels.shape} and type {pixels.dtype}"
        raise InputError(subject, "this is not an image", "Pass H x W or H x W x 3 numbers")
    check_size(size_of(pixels), "the array")
    if pixels.ndim == 2:
        return pixels
    return pixels[..., 0] if pixels.shape[2] <= 2 else pixels[..., :3]


def as_image(image: PathLike | Array, grey: bool = False, white: float | None = None) -> Array:
    """A path or an array as uint8: H x W x 3 RGB, or H x W when `grey`. `white` is its source's white level.

    >>> as_image(np.full((2, 2), 0.5), grey=True).tolist()
    [[128, 128], [128, 128]]
    """
    pixels = np.ascontiguousarray(to_uint8(image_pixels(image), white))
    if grey:
        return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def as_images(images: Iterable[PathLike | Array], grey: bool = False) -> list[Array]:
    """Several images of one source, such as a batch or a stereo pair, on one intensity scale."""
    stored = [image_pixels(image) for image in images]
    white = white_level(pixels for pixels in stored if pixels.dtype != np.uint8)
    return [as_image(pixels, grey, white) for pixels in stored]


def resize(image: Array, size: Size) -> Array:
    """Resample without aliasing; pixel edges, not centres, map onto each other."""
    # Halving has a fast path; area averaging by other factors is several times slower than this.
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        half = image.shape[1] // 2, image.shape[0] // 2
        image = cv2.resize(image, half, interpolation=cv2.INTER_LINEAR)
    if size_of(image) == size:
        return image
    squeezed = image.shape[1] > 2 * size[0] or image.shape[0] > 2 * size[1]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if squeezed else cv2.INTER_LINEAR)


def gradients(values: Array) -> tuple[Array, Array]:
    """The change from each pixel to the next, rightwards and downwards, by Sobel's filter."""
    return (
        cv2.Sobel(values, cv2.CV_32F, dx=1, dy=0, scale=1 / 8, borderType=cv2.BORDER_REPLICATE),
        cv2.Sobel(values, cv2.CV_32F, dx=0, dy=1, scale=1 / 8, borderType=cv2.BORDER_REPLICATE),
    )


def encode_image(image: Array, suffix: str = ".png") -> bytes:
    """An RGB or grey array as the bytes of a file."""
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return cv2.imencode(suffix, pixels)[1].tobytes()


def write_image(path: Path, image: Array) -> None:
    """Write an RGB or grey array in the format that the suffix names."""
    path.write_bytes(encode_image(image, path.suffix))
