"""`fathomer depth`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import fathomer
from fathomer import depth
from fathomer.cli import options as shared
from fathomer.cli.options import Engine, Group, Json, NoReport, OutFolder, Overwrite, ReportFolder, option, taking
from fathomer.cli.output import show
from fathomer.core.errors import InputError

app = typer.Typer(
    no_args_is_help=True, help="Metric depth from one camera, learned from stereo footage.", rich_markup_mode=None
)

Data = Annotated[Path, typer.Argument(help="Stereo footage: a folder or a video.")]
Model = Annotated[Path, typer.Argument(help="A depth model's folder.")]
CAPTURE: Group = {
    **shared.FRAMES,
    "packing": option(str, "side-by-side, stacked, rows or mono; recognised by default."),
    "crop": option(str, "X,Y,W,H in one eye's pixels, or auto."),
    "swap_eyes": option(bool, "The first eye is the right one.", "--swap-eyes"),
}
RIG: Group = {
    "calibration": option(list[Path], "The rig's calibration; repeat it for a rig in several files."),
    "calibration_size": option(str, "WxH of the frames that were calibrated, if the file does not say."),
    "focal_px": option(float, "With --baseline-mm, a rectified rig without a file."),
    "baseline_mm": option(float, "The distance between the cameras; it overrides the file's."),
    "raw": option(bool, "Whether the frames still need rectifying.", "--raw/--rectified"),
}
TIMING: Group = {"time_offset": option(int, "Left frame n goes with right frame n plus this.")}
STEREO: Group = {**CAPTURE, **RIG, **TIMING}
CACHE: Group = {"cache": option(Path, "Keep the prepared frames here, for later runs.")}


@app.command()
@taking(CAPTURE, TIMING)
def calibrate(
    data: Data,
    board: Annotated[str, typer.Option(help="9x6:5 (inner corners, square in mm) or charuco:11x8:5:3.5:4x4_100.")],
    out: Annotated[Path, typer.Option(help="The YAML file to write.")],
    overwrite: Overwrite = False,
    json: Json = False,
    **options: Any,
) -> None:
    """Calibrate a rig from footage of a board."""
    show(vars(depth.calibrate(data, board, out, overwrite, **options)), json)


@app.command()
@taking(STEREO)
def check(
    data: Data, out: ReportFolder = None, no_report: NoReport = False, json: Json = False, **options: Any
) -> None:
    """Say whether footage can teach depth."""
    out = shared.report_folder(out, no_report, "depth-check")
    try:
        result = depth.check(data, out, **options)
    except InputError as error:
        if json:
            show({"ok": False, "problems": [str(error)], "row_error_px": None, "disparity_px": None}, json)
        raise
    show(result.to_json(), json, result.table(), shared.page_note(out))
    result.require_ok(data)


@app.command()
@taking(
    shared.TRAINING, STEREO, CACHE, {"encoder": option(str, "The accurate preset's DINOv2: a folder or a hub name.")}
)
def train(
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    data: Annotated[list[Path] | None, typer.Argument(help="Stereo footage: folders or videos.")] = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Learn a model from stereo footage."""
    model = depth.train(data or [], out, started=shared.STARTED, **options)
    show(fathomer.info(model.path), json, f"Model: {out}", shared.page_note(out))


@app.command()
@taking(CAPTURE, RIG)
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
@taking(STEREO)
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


@app.command()
@taking(shared.SEARCH, STEREO, CACHE)
def tune(data: Data, out: OutFolder, json: Json = False, **options: Any) -> None:
    """Search the wiring. The length is each trial's, one minute by default."""
    study = depth.tune(data, out, **options)
    show(study.to_json(), json, study.table(), f"Train the best with --config {study.best_config}")


@app.command()
@taking({name: kind for name, kind in shared.LENGTH.items() if name != "preset"}, shared.RUN, STEREO, CACHE)
def prune(
    model: Model,
    data: Data,
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    keep: Annotated[float, typer.Option(help="The share of each block's nodes to keep.")] = 0.5,
    json: Json = False,
    **options: Any,
) -> None:
    """Drop weak edges and nodes, and fine-tune; for two minutes by default."""
    result = depth.prune(model, data, out, keep, started=shared.STARTED, **options)
    show(result.to_json(), json, result.table())
