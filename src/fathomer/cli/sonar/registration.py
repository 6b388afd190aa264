"""The command that registers two frames."""

from pathlib import Path
from typing import Any

import typer

from fathomer import sonar
from fathomer.cli import options as shared
from fathomer.cli.options import Engine, Json, NoReport, ReportFolder, taking
from fathomer.cli.output import show
from fathomer.cli.sonar.arguments import Models, named_matcher
from fathomer.sonar.recordings.options import RecordingOptions

app = typer.Typer()


@app.command()
@taking(RecordingOptions)
def register(
    a: Path,
    b: Path,
    out: ReportFolder = None,
    no_report: NoReport = False,
    models: Models = None,
    engine: Engine = "auto",
    json: Json = False,
    **options: Any,
) -> None:
    """Find the rigid motion from one frame to another."""
    out = shared.report_folder(out, no_report, "sonar-register")
    result = sonar.register(a, b, out, named_matcher(models, engine), **options)
    show(result.to_json() | {"picture": out and out / "registration.png"}, json)
