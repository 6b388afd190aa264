"""`fathomer depth`."""

import typer

from fathomer.cli.depth import footage, inference, training

app = typer.Typer()
for commands in (inference, footage, training):
    app.add_typer(commands.app)
