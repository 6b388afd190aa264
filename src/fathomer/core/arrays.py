"""Type names shared across the package."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Size = tuple[int, int]
"""Width and height in pixels."""
PathLike = str | os.PathLike[str]


def size_of(image: Array) -> Size:
    """Width and height of an H x W or H x W x C array."""
    return image.shape[1], image.shape[0]


def as_paths(paths: PathLike | Sequence[PathLike]) -> list[Path]:
    """One path or several, as a list."""
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
