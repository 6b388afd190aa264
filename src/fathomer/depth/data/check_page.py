"""The picture and the page of a data check."""

import cv2

from fathomer.core.arrays import Array
from fathomer.depth.data.clip import Clip
from fathomer.depth.matching import sgbm
from fathomer.io.images import write_image
from fathomer.io.results import Results
from fathomer.reports.colour_maps import colourise
from fathomer.reports.page import Report
from fathomer.reports.pictures import captioned, grid
from fathomer.reports.table import Table

_PICTURE, _PAGE = FILES = ("check.png", "report.html")
_PANEL_WIDTH_PX = 480
_GUIDE_LINES = 8
_GUIDE_COLOUR = (80, 255, 160)


def draw(clip: Clip, disparity_px: tuple[float, float] | None) -> Array:
    """A rectified pair with lines that should cross the same things in both, and its SGBM disparity."""
    scale = min(1.0, _PANEL_WIDTH_PX / clip.size[0])
    width, height = round(clip.size[0] * scale), round(clip.size[1] * scale)
    left, right = (eye.copy() for eye in clip.rectified(clip.samples[len(clip.samples) // 2], (width, height)))
    low, high = disparity_px or (0.0, 1.0)
    margin = 0.3 * (high - low) + 4  # the matched points miss the nearest and the farthest parts
    search = max((low - margin) * scale, -width), min((high + margin) * scale, width)
    disparity = sgbm(left, right, *search) / scale
    for line in range(_GUIDE_LINES):
        row = round((line + 0.5) * height / _GUIDE_LINES)
        for eye in (left, right):
            cv2.line(eye, (0, row), (width, row), _GUIDE_COLOUR)
    coloured = colourise(disparity, low, max(high, low + 1), "px")
    return grid([captioned(left, "left eye"), captioned(right, "right eye"), coloured], columns=3)


def write(results: Results, title: str, verdict: str, is_good: bool | None, table: Table, picture: Array) -> None:
    """The page opens with the verdict, which is green if `is_good`, red if not, and grey for None."""
    report = Report(title).verdict(verdict, is_good)
    report.picture("One pair as Fathomer sees it, and its disparity", picture)
    report.text(
        "Each green line should cross the same things in both eyes. Disparity is how far a point shifts between the "
        "eyes. It is larger and redder where the scene is nearer, and black where simple stereo matching finds nothing."
    )
    report.tables(table)
    with results.file(_PICTURE) as path:
        write_image(path, picture)
    with results.file(_PAGE) as path:
        report.write(path)
