"""The `fathomer` command. It parses, calls and prints, and loads nothing heavy until a command runs."""

import logging
import os
import re
import shlex
import signal
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

import fathomer
from fathomer.cli import depth, sonar
from fathomer.cli.options import Json, Overwrite
from fathomer.cli.output import show
from fathomer.core.errors import FathomerError, InputError
from fathomer.core.hardware import keep_freed_memory
from fathomer.core.progress import command_line, log

_TRAINING_COMMANDS = {"demo", "train", "tune", "prune"}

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
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Run both jobs on simulated data."""
    from fathomer.demo import OWN_DATA

    result = fathomer.run_demo(out, minutes, overwrite)
    show(
        result.to_json(),
        json,
        *result.tables,
        f"All of this data is simulated. Open {result.page}",
        f"\nOn your own data:\n{OWN_DATA}",
    )


@app.command()
def info(
    model: Annotated[str, typer.Argument(help="A model folder, bundled or bundled-stereo.")],
    wiring: Annotated[Path | None, typer.Option(help="Draw the wired blocks to this PNG file.")] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Describe a model."""
    show(fathomer.info(model, wiring, overwrite), json)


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


def _stop_as_on_ctrl_c(*_: object) -> None:
    raise KeyboardInterrupt


def _tune_process() -> None:
    """Settings of the whole process, which a library call must leave alone."""
    os.environ.setdefault("OPENCV_LOG_LEVEL", "ERROR")
    # Pillow warns of huge or damaged images, which Fathomer then refuses in its own words.
    warnings.filterwarnings("ignore", module="PIL")
    signal.signal(signal.SIGTERM, _stop_as_on_ctrl_c)
    if _TRAINING_COMMANDS.intersection(sys.argv[1:3]):
        keep_freed_memory()


def _without_passwords(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def _exit_status(error: FathomerError | OSError) -> int:
    if isinstance(error, FathomerError):
        return error.exit_status
    return InputError.exit_status if isinstance(error, PermissionError) else FathomerError.exit_status


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and exit with its status. Without `arguments`, this process is the command and is tuned for it."""
    if arguments is None:
        arguments = sys.argv[1:]
        _tune_process()
    earlier_command = command_line.set(_without_passwords(shlex.join(["fathomer", *arguments])))
    handler, earlier_level = logging.StreamHandler(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="fathomer")
    except (FathomerError, OSError) as error:
        print(f"fathomer: {error}", file=sys.stderr)
        sys.exit(_exit_status(error))
    finally:
        log.removeHandler(handler)
        log.setLevel(earlier_level)
        command_line.reset(earlier_command)
