"""`fathomer depth`."""

import typer

from fathomer.cli.depth import footage, inference, training

app = typer.Typer(
    no_args_is_help=True,
    help="Depth in millimetres: from both eyes with no training, or from one eye after it.",
    rich_markup_mode=None,
)
for commands in (inference, footage, training):
    app.add_typer(commands.app)
