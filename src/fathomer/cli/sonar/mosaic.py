"""The command that makes a map."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fathomer import sonar
from fathomer.cli import options as shared
from fathomer.cli.options import Engine, Json, OutFolder, taking
from fathomer.cli.output import show
from fathomer.cli.sonar.arguments import Models, Recording, named_matcher
from fathomer.sonar.recordings.options import RecordingOptions

app = typer.Typer()


@app.command()
@taking(RecordingOptions)
def mosaic(
    recording: Recording,
    out: OutFolder,
    navigation: Annotated[Path | None, typer.Option(help="A CSV of each frame's position and heading.")] = None,
    navigation_sigma: Annotated[float, typer.Option(help="The error of those positions, in metres.")] = 0.5,
    models: Models = None,
    engine: Engine = "auto",
    json: Json = False,
    **options: Any,
) -> None:
    """Register a sequence and blend it into one picture."""
    result = sonar.mosaic(recording, out, named_matcher(models, engine), navigation, navigation_sigma, **options)
    show(result.to_json(), json, result.table(), shared.page_note(out))
