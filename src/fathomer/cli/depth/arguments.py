"""Arguments that several depth commands share."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[Path, typer.Argument(help="Stereo footage: a folder or a video.")]
Model = Annotated[Path, typer.Argument(help="A depth model's folder.")]
