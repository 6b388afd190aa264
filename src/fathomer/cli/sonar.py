"""`fathomer sonar`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import fathomer
from fathomer import sonar
from fathomer.cli import options as shared
from fathomer.cli.options import Engine, Group, Json, NoReport, OutFolder, Overwrite, ReportFolder, option, taking
from fathomer.cli.output import show
from fathomer.reports.table import Table

app = typer.Typer(
    no_args_is_help=True, help="Match sonar patches, and search, register and blend recordings.", rich_markup_mode=None
)

Recording = Annotated[Path, typer.Argument(help="An ARIS or Oculus file, a ROS bag, a video or a folder of images.")]
Sources = Annotated[list[Path], typer.Argument(help="Pairs files, labelled frames, crops, pair lists or recordings.")]
Models = Annotated[
    list[str] | None,
    typer.Option(
        "--model",
        help="A model folder, bundled (the default), correlation, band-pass, sift or orb. Repeat it for an ensemble.",
    ),
]
Passes = Annotated[int, typer.Option(help="Of Monte Carlo dropout; 0 skips it.")]
Seed = Annotated[int, typer.Option(min=0, help="Of the random draws.")]
GEOMETRY: Group = {
    **shared.FRAMES,
    "geometry": option(Path, "A file of the options below; by default sonar.yaml or sonar.json beside the frames."),
    "fov_deg": option(float, "The field of view in degrees, which says that the images are polar.", "--fov"),
    "range_direction": option(str, "In which range grows in a polar image: down (the default), up, right or left."),
    "near_m": option(float, "The nearest range of polar images, in metres.", "--near"),
    "far_m": option(float, "The farthest range of polar images, in metres.", "--far"),
    "mirror": option(bool, "The first beam is to starboard.", "--mirror"),
    "altitude_m": option(float, "Metres above a flat bed, to project onto it.", "--altitude"),
    "metres_per_px": option(float, "Of fan images; for polar frames, the resolution to draw them at."),
    "topic": option(str, "The image topic of a ROS bag."),
}
KEYS: Group = {
    "pairs_key": option(str, "The pairs array in someone else's HDF5 file."),
    "labels_key": option(str, "The labels array in someone else's HDF5 file."),
}


def _matcher(models: list[str] | None, engine: Any) -> "sonar.Matcher":
    return fathomer.load_matcher(models or [], engine=engine)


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


@app.command()
@taking(shared.TRAINING, KEYS, GEOMETRY)
def train(
    data: Sources,
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    json: Json = False,
    **options: Any,
) -> None:
    """Learn a matcher. --from bundled fine-tunes the one that ships."""
    model = sonar.train(data, out, started=shared.STARTED, **options)
    show(fathomer.info(model.path), json, f"Model: {out}", shared.page_note(out))


@app.command()
@taking(KEYS)
def evaluate(
    pairs: Annotated[Path, typer.Argument(help="A pairs file, a CSV pair list or HDF5 pair arrays.")],
    models: Models = None,
    part: Annotated[str, typer.Option(help="Of a pairs file: test, validation or train.")] = "test",
    passes: Passes = 20,
    seed: Seed = 0,
    out: ReportFolder = None,
    no_report: NoReport = False,
    engine: Engine = "auto",
    json: Json = False,
    **options: Any,
) -> None:
    """Score a matcher, beside band-pass correlation."""
    out = shared.report_folder(out, no_report, "sonar-evaluate")
    result = sonar.evaluate(pairs, _matcher(models, engine), out, part, passes, seed, **options)
    show(result.to_json(), json, result.table(), shared.page_note(out))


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
    scores = _matcher(models, engine).score([a], [b], passes, seed)
    show({name: None if v is None else float(v[0]) for name, v in vars(scores).items() if raw or name != "raw"}, json)


@app.command()
@taking(GEOMETRY)
def convert(
    recording: Recording,
    out: OutFolder,
    video: Annotated[bool, typer.Option("--video", help="Write one H.264 file in place of PNGs.")] = False,
    json: Json = False,
    **options: Any,
) -> None:
    """Write a recording's frames as fans."""
    show(vars(sonar.convert(recording, out, video, **options)), json)


@app.command()
@taking(GEOMETRY)
def find(
    patch: Annotated[
        str, typer.Argument(help="A patch; or, with --box, an image or the number of one of the recording's frames.")
    ],
    recording: Recording,
    out: OutFolder,
    box: Annotated[str | None, typer.Option(help="X,Y,W,H of the object, in pixels of the fan.")] = None,
    width_m: Annotated[
        float | None, typer.Option(help="The query's true width, if its scale is not the recording's.")
    ] = None,
    top: Annotated[int, typer.Option(help="How many places to list.")] = 100,
    models: Models = None,
    engine: Engine = "auto",
    json: Json = False,
    **options: Any,
) -> None:
    """Rank the places where a patch appears."""
    query = int(patch) if patch.isdecimal() else patch
    result = sonar.find(query, recording, out, _matcher(models, engine), box, width_m, top, **options)
    show(result.to_json(), json, result.table(), f"All hits and a contact sheet: {out}")


@app.command()
@taking(GEOMETRY)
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
    result = sonar.register(a, b, out, _matcher(models, engine), **options)
    show(result.to_json() | {"picture": out and out / "registration.png"}, json)


@app.command()
@taking(GEOMETRY)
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
    result = sonar.mosaic(recording, out, _matcher(models, engine), navigation, navigation_sigma, **options)
    show(result.to_json(), json, result.table(), shared.page_note(out))


@app.command()
@taking(shared.SEARCH, KEYS, GEOMETRY)
def tune(data: Sources, out: OutFolder, json: Json = False, **options: Any) -> None:
    """Search a preset's hyper-parameters. The length is each trial's, one minute by default."""
    study = sonar.tune(data, out, **options)
    show(study.to_json(), json, study.table(), f"Train the best with --config {study.best_config}")
