"""A sequence with one frame in each file."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from fathomer.core.arrays import Array, Size
from fathomer.core.concurrency import threaded_map
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.io.frames import Frames, spread
from fathomer.io.images import as_image, image_size, read_pixels
from fathomer.io.intensity import SCALE_SAMPLES, white_level

_LOSSY_SUFFIXES = (".jpg", ".jpeg", ".webp")


class ImageFiles(Frames):
    """Frames that are named after their files."""

    def __init__(self, files: Sequence[Path], grey: bool = False) -> None:
        self.files = list(files)
        self.lossy = any(file.suffix.lower() in _LOSSY_SUFFIXES for file in files)
        self._grey = grey
        self._stems_differ = len({file.stem.lower() for file in files}) == len(files)

    def __len__(self) -> int:
        return len(self.files)

    def name(self, index: int) -> str:
        return self.files[index].stem if self._stems_differ else self.files[index].name

    def read(self, indices: Sequence[int]) -> Iterator[Array | None]:
        return threaded_map(self._read, indices)

    def sizes(self, indices: Sequence[int]) -> Iterator[Size | None]:
        """The size of each of these frames, without decoding it; None for a damaged one."""
        for index in indices:
            try:
                yield image_size(self.files[index])
            except InputError:  # it is reported when it is read
                yield None

    @cached_property
    def white(self) -> float:
        """Deep files do not say how many of their bits they use, so a sample of them decides for all."""
        return white_level(self._samples())

    def _samples(self) -> Iterator[Array]:
        for index in spread(range(len(self)), SCALE_SAMPLES):
            with suppress(InputError):
                yield read_pixels(self.files[index])

    def _read(self, index: int) -> Array | None:
        try:
            pixels = read_pixels(self.files[index])
        except InputError as error:
            if len(self) == 1:
                raise
            log.warning("Skipped %s", error)
            return None
        return as_image(pixels, self._grey, None if pixels.dtype == np.uint8 or len(self) == 1 else self.white)
