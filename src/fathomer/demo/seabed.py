"""The demo of sonar: a map of a survey, and a search in it."""

from pathlib import Path

import cv2
import numpy as np

from fathomer import sonar
from fathomer.core.arrays import Array
from fathomer.core.progress import log
from fathomer.demo.part import Part, panel
from fathomer.io.images import as_image
from fathomer.reports.page import Report
from fathomer.reports.table import Table
from fathomer.sonar.patches import PATCH

_SURVEY_FRAMES, _SURVEY_SEED = 64, 1
_SEABED_LEVEL = 90  # the simulated bed is darker than this, and its objects are brighter
_OBJECT_RADIUS_PX = 14
_MARK_COLOUR = 61, 255, 181
_SHEET_CORNER = np.s_[:308, :296]  # two rows and three columns of the contact sheet


def _brightest_object(fan: Array) -> tuple[int, int, int, int]:
    """The box of one patch around the strongest echo that lies well inside the fan."""
    well_inside = cv2.erode(np.sign(fan), np.ones((PATCH + 1, PATCH + 1), np.uint8), borderValue=0)
    echoes = cv2.GaussianBlur(np.maximum(fan, _SEABED_LEVEL), (0, 0), _OBJECT_RADIUS_PX)
    *_, (x, y) = cv2.minMaxLoc(echoes, well_inside)
    return x - PATCH // 2, y - PATCH // 2, PATCH, PATCH


def demonstrate(out: Path, overwrite: bool) -> Part:
    """Simulate a closed loop, map it without navigation, and look for one of its objects."""
    log.info("Sonar: simulating a survey, making a mosaic, and searching it.")
    folder = sonar.simulate_survey(out / "sonar-survey", _SURVEY_FRAMES, seed=_SURVEY_SEED)
    survey = sonar.open_recording(folder)
    mosaic = sonar.mosaic(survey, out / "mosaic", overwrite=overwrite)
    fan = survey.frame(0).image
    box = _brightest_object(fan)
    sonar.find(0, survey, out / "found", box=box)

    end = mosaic.trajectory[-1]
    rows = [("frames mapped", mosaic.segments[0].frames), ("gap in the closed loop, m", float(np.hypot(end.x, end.y)))]
    table = Table("Sonar on a simulated seabed", ["", "value"], rows)
    sheet, picture = as_image(out / "found" / "contact-sheet.png"), as_image(out / "mosaic" / "mosaic.png")
    panels = [
        panel(cv2.rectangle(as_image(fan), box, _MARK_COLOUR, 2), "one simulated sonar frame"),
        panel(sheet[_SHEET_CORNER], "objects of the boxed kind"),
        panel(picture, f"mosaic of {_SURVEY_FRAMES} frames"),
    ]
    section = Report("Sonar").tables(table).picture("Mosaic", picture).picture("Objects of the boxed kind", sheet)
    return Part(table, panels, section)
