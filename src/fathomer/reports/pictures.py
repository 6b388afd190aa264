"""Small drawing helpers for previews, contact sheets and reports."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

from fathomer.core.arrays import Array
from fathomer.io.images import as_image

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BACKGROUND = 24
WHITE = (255, 255, 255)
_LINE_PX = 17  # the height of a caption's line


def draw_text(image: Array, text: str, x: int, y: int, scale: float = 0.45, align: float = 0.0) -> None:
    """Write on an RGB image in place; `align` 0, 0.5 or 1 puts the text's start, middle or end at `x`."""
    text = text.encode("ascii", "replace").decode()
    weight = max(1, round(scale * 1.5))
    (width, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, weight)
    origin = round(x - align * width), y
    cv2.putText(image, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, WHITE, weight, cv2.LINE_AA)


def captioned(image: Array, *lines: str) -> Array:
    """An RGB copy of the image with lines of text below it."""
    below = _LINE_PX * len(lines) + 5
    result = np.pad(as_image(image), ((0, below), (0, 0), (0, 0)), constant_values=BACKGROUND)
    for row, line in enumerate(lines, 1):
        draw_text(result, line, 3, image.shape[0] + _LINE_PX * row - 2)
    return result


def grid(images: Sequence[Array], columns: int, gap: int = 4) -> Array:
    """Images in rows, each in the top left corner of a cell as large as the largest."""
    height, width = np.max([image.shape[:2] for image in images], axis=0) + gap
    columns = min(columns, len(images))
    rows = math.ceil(len(images) / columns)
    sheet = np.full((rows * height - gap, columns * width - gap, 3), BACKGROUND, np.uint8)
    for position, image in enumerate(images):
        row, column = divmod(position, columns)
        top, left = row * height, column * width
        sheet[top : top + image.shape[0], left : left + image.shape[1]] = as_image(image)
    return sheet


def new_figure(width_in: float, height_in: float) -> "Figure":
    """A Matplotlib figure that needs no screen and touches no global state."""
    from matplotlib.figure import Figure

    return Figure((width_in, height_in), dpi=100, layout="constrained")


def rendered(figure: "Figure") -> Array:
    """A figure as an RGB array."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()
