"""The commands that look at stereo footage."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fathomer import depth
from fathomer.cli import options as shared
from fathomer.cli.depth.arguments import Data
from fathomer.cli.options import Json, NoReport, Overwrite, ReportFolder, taking
from fathomer.cli.output import show
from fathomer.core.errors import InputError
from fathomer.depth.data.options import BoardOptions, FootageOptions

app = typer.Typer()


@app.command()
@taking(BoardOptions)
def calibrate(
    data: Data,
    board: Annotated[str, typer.Option(help="9x6:5 (inner corners, square in mm) or charuco:11x8:5:3.5:4x4_100.")],
    out: Annotated[Path, typer.Option(help="The YAML file to write.")],
    overwrite: Overwrite = False,
    json: Json = False,
    **options: Any,
) -> None:
    """Calibrate a rig from footage of a board."""
    result = depth.calibrate(data, board, out, overwrite, **options)
    show(result.to_json(), json, result.verdict, *result.tables())


@app.command()
@taking(FootageOptions)
def check(
    data: Data,
    out: ReportFolder = None,
    no_report: NoReport = False,
    overwrite: Overwrite = False,
    json: Json = False,
    **options: Any,
) -> None:
    """Say whether footage can give depth, and whether its calibration fits it."""
    out = shared.report_folder(out, no_report, "depth-check")
    try:
        result = depth.check(data, out, overwrite, **options)
    except InputError as error:
        if json:
            show({"ok": False, "problems": [str(error)], "row_error_px": None, "disparity_px": None}, json)
        raise
    show(result.to_json(), json, result.verdict, result.table(), shared.page_note(out))
    result.require_ok(data)
