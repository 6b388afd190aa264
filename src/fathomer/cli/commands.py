"""The tree of commands, and those that belong to neither job. Nothing heavy loads until a command runs."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

import fathomer
from fathomer.cli.options import Json, Overwrite
from fathomer.cli.output import show

_JOBS = {
    "depth": "Depth in millimetres: from both eyes with no training, or from one eye after it.",
    "sonar": "Match sonar patches, and search, register and blend recordings.",
}

app = typer.Typer()


def command_tree(first_word: str) -> typer.Typer:
    """All the commands that a command line can reach. A job's are declared only if it is named, which saves time."""
    tree = typer.Typer(
        no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    tree.callback(invoke_without_command=True)(root)
    tree.add_typer(app)
    for job, summary in _JOBS.items():
        commands = import_module(f"fathomer.cli.{job}").app if job == first_word else typer.Typer()
        tree.add_typer(commands, name=job, help=summary, no_args_is_help=True)
    return tree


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
