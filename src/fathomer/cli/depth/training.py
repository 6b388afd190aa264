"""The commands that train depth models."""

from pathlib import Path
from typing import Annotated, Any

import typer

import fathomer
from fathomer import depth
from fathomer.cli import options as shared
from fathomer.cli.depth.arguments import Data, Model
from fathomer.cli.options import Json, OutFolder, taking
from fathomer.cli.output import show
from fathomer.depth.training.options import DepthTrainOptions, DepthTuneOptions, PruneOptions

app = typer.Typer()


@app.command()
@taking(DepthTrainOptions)
def train(
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    data: Annotated[list[Path] | None, typer.Argument(help="Stereo footage: folders or videos.")] = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Learn a model from stereo footage."""
    model = depth.train(data or [], out, started=shared.STARTED, **options)
    verdict = model.manifest.training.get("verdict")
    show(fathomer.info(model.path), json, verdict, f"Model: {out}", shared.page_note(out))


@app.command()
@taking(DepthTuneOptions)
def tune(data: Data, out: OutFolder, json: Json = False, **options: Any) -> None:
    """Search the wiring. The length is each trial's, one minute by default."""
    study = depth.tune(data, out, **options)
    show(study.to_json(), json, study.table(), f"Train the best with --config {study.best_config}")


@app.command()
@taking(PruneOptions, without=("preset", "start_from"))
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
