"""The commands that train matchers."""

from pathlib import Path
from typing import Annotated, Any

import typer

import fathomer
from fathomer import sonar
from fathomer.cli import options as shared
from fathomer.cli.options import Json, OutFolder, taking
from fathomer.cli.output import show
from fathomer.cli.sonar.arguments import Sources
from fathomer.sonar.training.options import SonarTrainOptions, SonarTuneOptions

app = typer.Typer()


@app.command()
@taking(SonarTrainOptions)
def train(
    data: Sources,
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    json: Json = False,
    **options: Any,
) -> None:
    """Learn a matcher. --from bundled fine-tunes the one that ships."""
    model = sonar.train(data, out, started=shared.STARTED, **options)
    verdict = model.manifest.training.get("verdict")
    show(fathomer.info(model.path), json, verdict, f"Model: {out}", shared.page_note(out))


@app.command()
@taking(SonarTuneOptions)
def tune(data: Sources, out: OutFolder, json: Json = False, **options: Any) -> None:
    """Search a preset's hyper-parameters. The length is each trial's, one minute by default."""
    study = sonar.tune(data, out, **options)
    show(study.to_json(), json, study.table(), f"Train the best with --config {study.best_config}")
