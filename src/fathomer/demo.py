"""Both jobs from start to finish, on simulated data."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fathomer import depth, sonar
from fathomer.core.arrays import Array, PathLike
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.depth.inference.model import load_depth
from fathomer.depth.inference.page import add_prediction
from fathomer.io.files import children, output_folder
from fathomer.io.images import as_image, resize, write_image
from fathomer.reports.colour_maps import colourise
from fathomer.reports.page import Report
from fathomer.reports.pictures import captioned, grid
from fathomer.reports.table import Table
from fathomer.sonar.matching.matcher import load_matcher

OWN_DATA = """\
fathomer depth train my-stereo-footage --calibration my-rig.yaml --out runs/my-rig
fathomer depth predict runs/my-rig my-video.mp4 --out depth
fathomer sonar find my-patch.png my-recording.aris --out found
fathomer sonar mosaic my-recording.aris --out mosaic"""
_MARK = ".fathomer-demo"
_PANEL = 320, 256


@dataclass(frozen=True)
class Demo:
    """Where the demo's results are, and its figures, all on simulated data."""

    page: Path
    picture: Path
    tables: list[Table]

    def to_json(self) -> dict[str, Any]:
        """As plain values."""
        figures = {table.title: {row[0]: row[1] for row in table.rows} for table in self.tables}
        return {"simulated": True, "page": str(self.page), "picture": str(self.picture), **figures}


def _depth(out: Path, minutes: float, report: Report) -> tuple[Table, list[Array]]:
    log.info("Depth: simulating stereo endoscopy, and learning from it without the truth.")
    footage = depth.simulate_stereo(out / "stereo", max(6, round(80 * minutes)), 1, _PANEL)
    unseen = depth.simulate_stereo(out / "stereo-unseen", 6, 1, _PANEL, seed=7)
    model = load_depth(depth.train(footage, out / "depth-model", minutes=0.55 * minutes, overwrite=True).path)
    scores = depth.evaluate(model, unseen).metrics["depth"]
    names = {"model": "Fathomer, from one eye", "constant": "one constant disparity", "sgbm": "SGBM, from both eyes"}
    table = Table(
        "Depth on unseen simulated scenes",
        ["", "mean error, mm"],
        [(name, scores[m]["mae_mm"]) for m, name in names.items()],
    )
    result, truth = model.predict(unseen / "left" / "00000.png"), np.load(unseen / "depth" / "00000.npy")
    assert result.depth is not None
    near, far = np.percentile([truth, result.depth], [0.5, 99.5])
    maps = [colourise(values, near, far, "mm", near_is_low=True) for values in (result.depth, truth)]
    add_prediction(report.tables(table), result, maps[0])
    frame = np.pad(result.image, ((0, len(maps[0]) - _PANEL[1]), (0, 0), (0, 0)), constant_values=24)
    captions = "one simulated endoscope frame", "depth learned without ground truth", "true depth"
    return table, [captioned(*panel) for panel in zip([frame, *maps], captions, strict=True)]


def _fitted(image: Array) -> Array:
    scale = min(_PANEL[0] / image.shape[1], _PANEL[1] / image.shape[0])
    small = resize(as_image(image), (int(image.shape[1] * scale), int(image.shape[0] * scale)))
    return np.pad(small, [(gap // 2, gap - gap // 2) for gap in np.subtract((*_PANEL[::-1], 3), small.shape)])


def _sonar(out: Path, minutes: float, report: Report) -> tuple[Table, list[Array]]:
    log.info("Sonar: simulating a survey, fine-tuning the bundled matcher on it, and making a mosaic.")
    labelled = sonar.simulate_labelled(out / "sonar-labelled", max(24, round(25 * minutes)))
    tuned = sonar.train(labelled, out / "sonar-model", start_from="bundled", minutes=0.1 * minutes, overwrite=True)
    survey = sonar.open_recording(sonar.simulate_survey(out / "sonar-survey", 64, seed=1))
    mosaic = sonar.mosaic(survey, out / "mosaic")
    frame = survey.frame(0).image
    well_inside = cv2.erode(np.sign(frame), np.ones((97, 97), np.uint8), borderValue=0)
    x, y = cv2.minMaxLoc(cv2.GaussianBlur(np.maximum(frame, 90), (0, 0), 14), well_inside)[3]
    box = x - 48, y - 48, 96, 96
    sonar.find(0, survey, out / "found", load_matcher(tuned.path), box, top=19)
    last = mosaic.trajectory[-1]
    rows = [
        ("validation AUC of the matcher", tuned.manifest.training["validation"]["auc"]),
        ("gap in the closed loop, m", float(np.hypot(last.x, last.y))),
    ]
    table = Table("Sonar on a simulated seabed", ["", "value"], rows)
    sheet, picture = as_image(out / "found" / "contact-sheet.png"), as_image(out / "mosaic" / "mosaic.png")
    report.tables(table).picture("Mosaic", picture).picture("One object, and where else it appears", sheet)
    marked = cv2.rectangle(as_image(frame), box, (61, 255, 181), 2)
    panels = {
        "one simulated sonar frame": marked,
        "the boxed object, found again": sheet[:, :296],
        "mosaic of 64 frames": picture,
    }
    return table, [captioned(_fitted(image), caption) for caption, image in panels.items()]


def run_demo(out: PathLike = "fathomer-demo", minutes: float = 2.0) -> Demo:
    """Simulate, train briefly and draw. The folder must be new, empty or an earlier demo's."""
    begun, out = time.time(), output_folder(out)
    if children(out) and not (out / _MARK).exists():
        raise InputError(out, "the folder holds other files", "Choose a new --out")
    if not 0 < minutes <= 600:
        raise InputError(f"--minutes {minutes}", "it must be above 0, and at most 600", "Correct it")
    (out / _MARK).touch()
    report = Report("Fathomer demo").text(
        "Everything on this page is simulated, and the models were trained only briefly."
    )
    tables, panels = zip(*(job(out, minutes, report) for job in (_depth, _sonar)), strict=True)
    picture = np.vstack([grid(row, 3) for row in panels])
    write_image(out / "demo.png", picture)
    report.blocks.insert(1, Report("").picture("At a glance", picture).blocks[0])
    page = report.text("On your own data:").code(OWN_DATA).write(out / "report.html")
    log.info("The demo took %.0f seconds.", time.time() - begun)
    return Demo(page, out / "demo.png", list(tables))
