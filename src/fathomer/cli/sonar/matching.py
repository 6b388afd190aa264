"""The commands that match patches, search and score."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fathomer import sonar
from fathomer.cli import options as shared
from fathomer.cli.options import Engine, Json, NoReport, OutFolder, Overwrite, ReportFolder, taking
from fathomer.cli.output import show
from fathomer.cli.sonar.arguments import Models, Passes, Recording, Seed, named_matcher
from fathomer.sonar.data.options import ArrayKeys
from fathomer.sonar.search.options import FindOptions

app = typer.Typer()


@app.command()
def match(
    a: Path,
    b: Path,
    models: Models = None,
    passes: Passes = 20,
    seed: Seed = 0,
    raw: Annotated[bool, typer.Option("--raw", help="Add the model's own logit, similarity or distance.")] = False,
    engine: Engine = "auto",
    json: Json = False,
) -> None:
    """Give the probability that two patches match."""
    scores = named_matcher(models, engine).score([a], [b], passes, seed)
    values: dict[str, float | None] = {"probability": float(scores.probability[0]), "std": float(scores.std[0])}
    if raw:
        values["raw"] = None if scores.raw is None else float(scores.raw[0])  # an ensemble has none
    show(values, json)


def _example(text: str) -> str | int | tuple[int, str]:
    """A file, a frame's number, or FRAME:X,Y,W,H."""
    frame, colon, box = text.partition(":")
    if not frame.isdecimal():
        return text
    return (int(frame), box) if colon else int(frame)


@app.command()
@taking(FindOptions)
def find(
    patch: Annotated[
        str, typer.Argument(help="A patch; or, with --box, an image or the number of one of the recording's frames.")
    ],
    recording: Recording,
    out: OutFolder,
    box: Annotated[
        str | None,
        typer.Option(
            help="X,Y,W,H of the object, in pixels of the fan. Without it, a frame gets a page to draw it on."
        ),
    ] = None,
    also: Annotated[
        list[str] | None, typer.Option(help="One more example: a patch, or FRAME:X,Y,W,H. It can be repeated.")
    ] = None,
    width_m: Annotated[
        float | None, typer.Option(help="The query's true width, if its scale is not the recording's.")
    ] = None,
    top: Annotated[int, typer.Option(help="How many places to list in hits.csv.")] = 100,
    models: Models = None,
    engine: Engine = "auto",
    overwrite: Overwrite = False,
    json: Json = False,
    **options: Any,
) -> None:
    """Find the objects that look like a patch, and say where they are."""
    examples: list[Any] = [_example(text) for text in (patch, *(also or []))]
    matcher = named_matcher(models, engine)
    result = sonar.find(examples, recording, out, matcher, box, width_m, top, overwrite, **options)
    show(result.to_json(), json, result.verdict, result.table(), shared.page_note(out))


@app.command()
@taking(ArrayKeys)
def evaluate(
    pairs: Annotated[Path, typer.Argument(help="A pairs file, a CSV pair list or HDF5 pair arrays.")],
    models: Models = None,
    part: Annotated[str, typer.Option(help="Of a pairs file: test, validation or train.")] = "test",
    passes: Passes = 20,
    seed: Seed = 0,
    context: Annotated[
        bool, typer.Option("--context", help="Also score with all the patches as unlabelled context, reported apart.")
    ] = False,
    out: ReportFolder = None,
    no_report: NoReport = False,
    overwrite: Overwrite = False,
    engine: Engine = "auto",
    json: Json = False,
    **options: Any,
) -> None:
    """Score a matcher, beside band-pass correlation."""
    out = shared.report_folder(out, no_report, "sonar-evaluate")
    result = sonar.evaluate(
        pairs, named_matcher(models, engine), out, part, passes, seed, context, overwrite, **options
    )
    show(result.to_json(), json, *result.tables(), shared.page_note(out))
