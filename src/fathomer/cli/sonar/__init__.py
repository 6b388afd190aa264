"""`fathomer sonar`."""

import typer

from fathomer.cli.sonar import data, matching, mosaic, registration, training

app = typer.Typer(
    no_args_is_help=True, help="Match sonar patches, and search, register and blend recordings.", rich_markup_mode=None
)
for commands in (data, matching, registration, mosaic, training):
    app.add_typer(commands.app)
