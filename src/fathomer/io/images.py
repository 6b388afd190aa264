"""Image files of any depth and channel count, as 8-bit RGB or grey arrays."""

import io
import os
import warnings
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from fathomer.core import limits
from fathomer.core.arrays import Array, PathLike, Size, size_of
from fathomer.core.errors import InputError
from fathomer.io.files import existing_file
from fathomer.io.intensity import to_uint8, white_level


def check_size(size: Size, origin: object) -> None:
    """Refuse an image past the pixel limit, before it is decoded."""
    if size[0] * size[1] > limits.IMAGE_PIXELS:
        cause = f"{size[0]}x{size[1]} is past the limit of {limits.IMAGE_PIXELS // 10**6} megapixels"
        raise InputError(origin, cause, "Scale it down")


def _damaged(origin: object) -> InputError:
    return InputError(origin, "not a readable image", "Use an undamaged PNG, JPEG, TIFF or BMP file")


def _header_size(file: Path | io.BytesIO, origin: object) -> Size:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file) as header:
            size = header.size
    except Image.DecompressionBombError:
        raise InputError(
            origin, f"past the limit of {limits.IMAGE_PIXELS // 10**6} megapixels", "Scale it down"
        ) from None
    except (OSError, ValueError):
        raise _damaged(origin) from None
    check_size(size, origin)
    return size


def image_size(path: PathLike) -> Size:
    """The size in an image file's header, if it is within the limit."""
    return _header_size(existing_file(path), path)


def decode_pixels(data: bytes, origin: object) -> Array:
    """An encoded image's stored values, as H x W or H x W x 3 (RGB), the right way up."""
    _header_size(io.BytesIO(data), origin)
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if pixels is None:
        raise _damaged(origin)
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if pixels.ndim == 3 else pixels


def read_pixels(path: PathLike) -> Array:
    """As `decode_pixels`, from a file. One that is no image is refused before it is read."""
    image_size(path)
    return decode_pixels(existing_file(path).read_bytes(), path)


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


def encode_image(image: Array, suffix: str = ".png") -> bytes:
    """An RGB or grey array as the bytes of a file."""
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return cv2.imencode(suffix, pixels)[1].tobytes()


def write_image(path: Path, image: Array) -> None:
    """Write an RGB or grey array in the format that the suffix names."""
    path.write_bytes(encode_image(image, path.suffix))
