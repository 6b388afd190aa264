"""The command that makes a map."""

from typing import Any

import typer

from fathomer import sonar
from fathomer.cli import options as shared
from fathomer.cli.options import Engine, Json, OutFolder, Overwrite, taking
from fathomer.cli.output import show
from fathomer.cli.sonar.arguments import Recording
from fathomer.cli.sonar.registration import PlaceModels, place_matcher
from fathomer.sonar.mapping.options import MosaicOptions

app = typer.Typer()


@app.command()
@taking(MosaicOptions)
def mosaic(
    recording: Recording,
    out: OutFolder,
    models: PlaceModels = None,
    engine: Engine = "auto",
    overwrite: Overwrite = False,
    json: Json = False,
    **options: Any,
) -> None:
    """Make a map from a recording, with navigation if there is any."""
    result = sonar.mosaic(recording, out, place_matcher(models, engine), overwrite=overwrite, **options)
    show(result.to_json(), json, result.verdict, result.table(), shared.page_note(out))
