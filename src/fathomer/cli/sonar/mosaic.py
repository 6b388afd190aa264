"""The command that makes a map."""

from typing import Any

import typer

from fathomer import sonar
from fathomer.cli import options as shared
from fathomer.cli.options import Engine, Json, OutFolder, Overwrite, taking
from fathomer.cli.output import show
from fathomer.cli.sonar.arguments import Models, Recording, named_matcher
from fathomer.sonar.mapping.options import MosaicOptions

app = typer.Typer()


@app.command()
@taking(MosaicOptions)
def mosaic(
    recording: Recording,
    out: OutFolder,
    models: Models = None,
    engine: Engine = "auto",
    overwrite: Overwrite = False,
    json: Json = False,
    **options: Any,
) -> None:
    """Make a map from a recording, with navigation if there is any."""
    matcher = named_matcher(models, engine) if models else None
    result = sonar.mosaic(recording, out, matcher, overwrite=overwrite, **options)
    show(result.to_json(), json, result.verdict, result.table(), shared.page_note(out))
