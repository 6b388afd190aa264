"""Arguments that several sonar commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

import fathomer
from fathomer import sonar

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


def named_matcher(models: list[str] | None, engine: Any) -> "sonar.Matcher":
    """The matcher that --model names."""
    return fathomer.load_matcher(models or [], engine=engine)
