"""`fathomer depth`."""

import typer

from fathomer.cli.depth import footage, inference, training

app = typer.Typer(
    no_args_is_help=True, help="Metric depth from one camera, learned from stereo footage.", rich_markup_mode=None
)
for commands in (footage, inference, training):
    app.add_typer(commands.app)
