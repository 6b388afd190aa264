"""The command that registers two frames."""

from pathlib import Path
from typing import Annotated, Any

import typer

import fathomer
from fathomer import sonar
from fathomer.cli import options as shared
from fathomer.cli.options import Engine, Json, NoReport, Overwrite, ReportFolder, taking
from fathomer.cli.output import show
from fathomer.core.errors import InputError
from fathomer.sonar.recordings.options import RecordingOptions

app = typer.Typer()

PlaceModels = Annotated[
    list[str] | None,
    typer.Option(
        "--model", help="A model of the preset fast, or bundled, whose place descriptors propose motions too."
    ),
]


def place_matcher(models: list[str] | None, engine: Any) -> "sonar.Matcher | None":
    """The matcher that --model names. Registration needs none."""
    if not models and engine != "auto":
        raise InputError("--engine", "it has no effect, since no model is used", "Leave it out, or give --model")
    return fathomer.load_matcher(models, engine=engine) if models else None


@app.command()
@taking(RecordingOptions)
def register(
    a: Path,
    b: Path,
    out: ReportFolder = None,
    no_report: NoReport = False,
    models: PlaceModels = None,
    engine: Engine = "auto",
    json: Json = False,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Find the sonar's motion from one frame to another."""
    out = shared.report_folder(out, no_report, "sonar-register")
    result = sonar.register(a, b, out, place_matcher(models, engine), overwrite=overwrite, **options)
    picture = out and out / "registration.png"
    note = f"Picture: {picture}" if picture else None
    show(result.to_json() | {"picture": picture}, json, result.verdict, result.table(), note)
