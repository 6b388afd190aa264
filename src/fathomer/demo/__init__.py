"""Both jobs from start to finish, on simulated data."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fathomer.core.arrays import PathLike
from fathomer.core.errors import InputError
from fathomer.core.progress import log
from fathomer.demo import endoscope, seabed
from fathomer.io.files import children, output_folder
from fathomer.io.images import write_image
from fathomer.io.results import Results
from fathomer.reports.page import Report
from fathomer.reports.pictures import grid
from fathomer.reports.table import Table

OWN_DATA = """\
fathomer depth stereo my-stereo-footage --calibration my-rig.yaml --out depth
fathomer depth train my-stereo-footage --calibration my-rig.yaml --out runs/my-rig
fathomer depth predict runs/my-rig my-one-eye-video.mp4 --out depth-one-eye
fathomer sonar find my-patch.png my-recording.aris --out found
fathomer sonar mosaic my-recording.aris --out mosaic"""
_MARK = ".fathomer-demo"  # says that the models in the folder are a demo's, which the next one may replace
_PICTURE, _PAGE = "demo.png", "report.html"
_MOST_MINUTES = 600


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


def _claim(out: Path) -> None:
    if children(output_folder(out)) and not (out / _MARK).exists():
        raise InputError(out, "the folder holds other files", "Choose a new --out")
    (out / _MARK).touch()


def run_demo(out: PathLike = "fathomer-demo", minutes: float = 2.0, overwrite: bool = False) -> Demo:
    """Simulate, train briefly and draw. The folder must be new, empty or an earlier demo's."""
    begun = time.time()
    if not 0 < minutes <= _MOST_MINUTES:
        raise InputError(f"--minutes {minutes}", f"it must be above 0, and at most {_MOST_MINUTES}", "Correct it")
    with Results(out, "demo", inputs=[], files=[_PICTURE, _PAGE], overwrite=overwrite) as results:
        folder = results.folder
        _claim(folder)
        parts = [endoscope.demonstrate(folder, minutes, overwrite), seabed.demonstrate(folder, overwrite)]
        picture = grid([panel for part in parts for panel in part.panels], columns=len(parts[0].panels))
        report = Report("Fathomer demo").verdict("Everything on this page is simulated. Real scenes are harder.")
        report.picture("At a glance", picture)
        for part in parts:
            report.blocks += part.section.blocks
        report.text("On your own data:").code(OWN_DATA)
        with results.file(_PICTURE) as path:
            write_image(path, picture)
        with results.file(_PAGE) as path:
            report.write(path)
    log.info("The demo took %.0f seconds.", time.time() - begun)
    return Demo(folder / _PAGE, folder / _PICTURE, [part.table for part in parts])
