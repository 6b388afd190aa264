"""The commands that give depth, and score it."""

from typing import Annotated, Any

import typer

import fathomer
from fathomer import depth
from fathomer.cli import options as shared
from fathomer.cli.depth.arguments import Data, Model
from fathomer.cli.options import Engine, Json, NoReport, OutFolder, ReportFolder, taking
from fathomer.cli.output import show
from fathomer.depth.data.options import FootageOptions, OneEyeOptions

app = typer.Typer()


@app.command()
@taking(OneEyeOptions)
def predict(
    model: Model,
    source: Annotated[str, typer.Argument(metavar="INPUT", help="An image, a folder, a video or a camera's number.")],
    out: OutFolder,
    save: Annotated[str | None, typer.Option(help="Any of npy,uncertainty,png,preview,video,ply,page.")] = None,
    steady: Annotated[float, typer.Option(help="From 0 to below 1: how much to damp flicker.")] = 0.0,
    colour_range: Annotated[str | None, typer.Option("--range", help="LOW:HIGH of the colour scale.")] = None,
    engine: Engine = "auto",
    json: Json = False,
    **options: Any,
) -> None:
    """Turn one camera's frames into depth."""
    loaded = fathomer.load_depth(model, engine)
    result = depth.predict(
        loaded, source, out, shared.listed(save), steady, shared.number_range(colour_range), **options
    )
    show(result.to_json(), json, f"Wrote {result.quantity} in {result.unit} for {result.frames} frames to {out}")


@app.command()
@taking(FootageOptions)
def evaluate(
    model: Model,
    data: Data,
    out: ReportFolder = None,
    no_report: NoReport = False,
    engine: Engine = "auto",
    json: Json = False,
    **options: Any,
) -> None:
    """Score a model, beside a constant disparity and SGBM."""
    out = shared.report_folder(out, no_report, "depth-evaluate")
    result = depth.evaluate(fathomer.load_depth(model, engine), data, out, **options)
    show(result.to_json(), json, *result.tables(), shared.page_note(out))
