"""What each job contributes to the demo."""

from dataclasses import dataclass

import numpy as np

from fathomer.core.arrays import Array, size_of
from fathomer.io.images import as_image, resize
from fathomer.reports.page import Report
from fathomer.reports.pictures import BACKGROUND, captioned
from fathomer.reports.table import Table

PANEL_SIZE = 320, 282  # a simulated frame of 320 x 256 above its colour scale


@dataclass(frozen=True)
class Part:
    """One job's figures, its row of the overview picture, and its section of the page."""

    table: Table
    panels: list[Array]
    section: Report


def panel(image: Array, caption: str) -> Array:
    """An image that is shrunk to fit a panel, above its caption."""
    scale = min(np.divide(PANEL_SIZE, size_of(image)))
    width, height = (int(side * scale) for side in size_of(image))
    picture = np.full((PANEL_SIZE[1], PANEL_SIZE[0], 3), BACKGROUND, np.uint8)
    left = (PANEL_SIZE[0] - width) // 2
    picture[:height, left : left + width] = resize(as_image(image), (width, height))
    return captioned(picture, caption)
