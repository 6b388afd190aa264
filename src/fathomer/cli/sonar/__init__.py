"""`fathomer sonar`."""

import typer

from fathomer.cli.sonar import data, matching, mosaic, registration, training

app = typer.Typer()
for commands in (data, matching, registration, mosaic, training):
    app.add_typer(commands.app)
