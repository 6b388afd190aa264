"""The `fathomer` command. It parses, calls and prints, and loads nothing heavy until a command runs."""

import atexit
import gc
import logging
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

import fathomer
from fathomer.cli import depth, sonar
from fathomer.cli.options import Json, Overwrite
from fathomer.cli.output import show
from fathomer.core.errors import FathomerError
from fathomer.core.progress import command_line, log

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(depth.app, name="depth")
app.add_typer(sonar.app, name="sonar")


@app.callback(invoke_without_command=True)
def root(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """3D perception inside the body and under water."""
    if version:
        print(fathomer.__version__)
        raise typer.Exit


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="Folder for the results.")] = Path("fathomer-demo"),
    minutes: Annotated[float, typer.Option(help="Roughly how long to take.")] = 2.0,
    json: Json = False,
) -> None:
    """Run both jobs on simulated data."""
    from fathomer.demo import OWN_DATA

    result = fathomer.run_demo(out, minutes)
    show(
        result.to_json(),
        json,
        *result.tables,
        f"All of this data is simulated. Open {result.page}",
        f"\nOn your own data:\n{OWN_DATA}",
    )


@app.command()
def info(
    model: Annotated[str, typer.Argument(help="A model folder, or 'bundled'.")],
    wiring: Annotated[Path | None, typer.Option(help="Draw the wired blocks to this PNG file.")] = None,
    json: Json = False,
) -> None:
    """Describe a model."""
    show(fathomer.info(model, wiring), json)


@app.command()
def export(
    models: Annotated[list[str], typer.Argument(help="A model folder or 'bundled'; several form an ensemble.")],
    out: Annotated[Path, typer.Option(help="The ONNX file to write.")],
    data: Annotated[Path | None, typer.Option(help="Frames or pairs to check the file on.")] = None,
    int8: Annotated[bool, typer.Option("--int8", help="Quantise, with ranges from --data.")] = False,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write one self-contained ONNX file."""
    show(vars(fathomer.export(models, out, data, int8, overwrite)), json)


def _skip_last_collection() -> None:
    """It takes an eighth of a short command. But Triton, in PyTorch's CUDA builds, would print a report of leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and exit with its status."""
    if arguments is None:
        arguments = sys.argv[1:]
        atexit.register(_skip_last_collection)
    os.environ.setdefault("OPENCV_LOG_LEVEL", "ERROR")
    command_line.set(re.sub(r"(?<=://)[^/\s]*@", "", shlex.join(["fathomer", *arguments])))  # without a URL's password
    handler = logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="fathomer")
    except (FathomerError, OSError) as error:
        print(f"fathomer: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 2 if isinstance(error, PermissionError) else 1))
    finally:
        log.removeHandler(handler)
