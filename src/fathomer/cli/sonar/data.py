"""The commands that prepare recordings and labelled data."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fathomer import sonar
from fathomer.cli import options as shared
from fathomer.cli.options import Json, OutFolder, Overwrite, taking
from fathomer.cli.output import show
from fathomer.cli.sonar.arguments import Recording, Seed
from fathomer.reports.table import Table
from fathomer.sonar.recordings.options import RecordingOptions

app = typer.Typer()


@app.command()
@taking(RecordingOptions)
def convert(
    recording: Recording,
    out: OutFolder,
    video: Annotated[bool, typer.Option("--video", help="Write one H.264 file in place of PNGs.")] = False,
    overwrite: Overwrite = False,
    json: Json = False,
    **options: Any,
) -> None:
    """Write a recording's frames as fans, with their geometry and times in frames.csv."""
    result = sonar.convert(recording, out, video, overwrite=overwrite, **options)
    show(vars(result), json, result.verdict)


@app.command()
def pairs(
    data: Annotated[Path, typer.Argument(help="Frames with boxes, or a folder of crops for each class.")],
    out: Annotated[Path, typer.Option(help="The HDF5 file to write.")],
    test_classes: Annotated[str | None, typer.Option(help="A,B,... to hold out for testing.")] = None,
    validation_classes: Annotated[str | None, typer.Option(help="A,B,... to hold out for validation.")] = None,
    window: Annotated[
        int, typer.Option(help="The side, in the frames' pixels, of the window around each object.")
    ] = 96,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Draw training, validation and test pairs, split by class."""
    parts = sonar.make_pairs(
        data, out, shared.listed(test_classes), shared.listed(validation_classes), window, seed, overwrite
    )
    rows = [(name, part["pairs"], part["objects"], ", ".join(part["classes"])) for name, part in parts.items()]
    show(parts, json, Table(str(out), ("", "pairs", "objects", "classes"), rows))
