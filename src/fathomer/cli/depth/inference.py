"""The commands that give depth, and score it."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from fathomer import depth
from fathomer.cli import options as shared
from fathomer.cli.depth.arguments import Data, Model
from fathomer.cli.options import Engine, Json, NoReport, OutFolder, Overwrite, ReportFolder, taking
from fathomer.cli.output import show
from fathomer.depth.data.options import FootageOptions
from fathomer.depth.inference.options import PredictOptions, StereoOptions

if TYPE_CHECKING:
    from fathomer.depth.inference.outputs.summary import Predictions

app = typer.Typer()

Save = Annotated[str | None, typer.Option(help="Any of npy,uncertainty,png,preview,video,ply,mesh,page.")]
Steady = Annotated[float, typer.Option(help="From 0 to below 1: how much to damp flicker.")]
ColourRange = Annotated[str | None, typer.Option("--range", help="LOW:HIGH of the colour scale.")]


def _show_written(result: "Predictions", as_json: bool) -> None:
    frames = "1 frame" if result.frames == 1 else f"{result.frames} frames"
    show(result.to_json(), as_json, f"Wrote {result.quantity} in {result.unit} for {frames} to {result.out}")


@app.command()
@taking(StereoOptions)
def stereo(
    data: Annotated[str, typer.Argument(help="Stereo footage: a folder, a video, a ROS bag or a camera's number.")],
    out: OutFolder,
    save: Save = None,
    steady: Steady = 0.0,
    colour_range: ColourRange = None,
    model: Annotated[str, typer.Option(help="A two-eye model's folder.")] = "bundled-stereo",
    overwrite: Overwrite = False,
    json: Json = False,
    **options: Any,
) -> None:
    """Turn both eyes' frames into depth, with no training."""
    result = depth.stereo(
        data,
        out,
        save=shared.listed(save),
        steady=steady,
        colour_range=shared.number_range(colour_range),
        overwrite=overwrite,
        model=model,
        **options,
    )
    _show_written(result, json)


@app.command()
@taking(PredictOptions)
def predict(
    model: Model,
    source: Annotated[str, typer.Argument(metavar="INPUT", help="An image, a folder, a video or a camera's number.")],
    out: OutFolder,
    save: Save = None,
    steady: Steady = 0.0,
    colour_range: ColourRange = None,
    engine: Engine = "auto",
    overwrite: Overwrite = False,
    json: Json = False,
    **options: Any,
) -> None:
    """Turn one camera's frames into depth, with a trained model."""
    result = depth.predict(
        model,
        source,
        out,
        save=shared.listed(save),
        steady=steady,
        colour_range=shared.number_range(colour_range),
        overwrite=overwrite,
        engine=engine,
        **options,
    )
    _show_written(result, json)


@app.command()
@taking(FootageOptions)
def evaluate(
    model: Annotated[str, typer.Argument(help="A model's folder, or bundled-stereo to score two eyes alone.")],
    data: Data,
    out: ReportFolder = None,
    no_report: NoReport = False,
    engine: Engine = "auto",
    overwrite: Overwrite = False,
    json: Json = False,
    **options: Any,
) -> None:
    """Score a model, beside two eyes, a constant disparity and SGBM."""
    out = shared.report_folder(out, no_report, "depth-evaluate")
    result = depth.evaluate(model, data, out, overwrite, engine, **options)
    verdict, _ = result.verdict()
    show(result.to_json(), json, *result.tables(), verdict, shared.page_note(out))
