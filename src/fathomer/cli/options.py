"""Options that several commands share."""

import functools
import inspect
import os
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from fathomer.core.errors import InputError
from fathomer.core.options import Options
from fathomer.core.settings import choices_of

Command = Callable[..., None]

STARTED = time.time()  # a time budget counts from here

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else, on stdout.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace files at --out that would otherwise be kept. Never an input.")
]
OutFolder = Annotated[Path, typer.Option("--out", help="Folder for the results.")]
ReportFolder = Annotated[
    Path | None, typer.Option("--out", help="Folder for the page. [default: a new one in fathomer-reports]")
]
NoReport = Annotated[bool, typer.Option("--no-report", help="Write no page.")]
Engine = Annotated[
    Literal["auto", "onnxruntime", "openvino", "torch"], typer.Option(help="auto uses a GPU when there is one.")
]


def taking(group: type[Options], without: Collection[str] = ()) -> Callable[[Command], Command]:
    """Give a command a group's options in place of its `**options`, which receives those that the user states."""
    offered = [
        _parameter(group, name)
        for name in group.model_fields
        if name not in without and group.command_line_form(name) is not None
    ]
    optional = {parameter.name for parameter in offered}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**values: Any) -> None:
            command(**{name: value for name, value in values.items() if value is not None or name not in optional})

        own = [one for one in inspect.signature(command).parameters.values() if one.kind is not one.VAR_KEYWORD]
        run.__signature__ = inspect.Signature(own + offered)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + offered}
        return run

    return decorate


def _parameter(group: type[Options], name: str) -> inspect.Parameter:
    """One option, as Typer reads it from a signature."""
    field, form = group.model_fields[name], group.command_line_form(name)
    assert form is not None
    flag, parsed_as = form
    if parsed_as is None:  # choices are checked by the group, which takes them in any letter case
        parsed_as = str if choices_of(field.annotation) else field.annotation
    declaration = typer.Option(flag, help=field.description, show_default=False)
    annotation = Annotated[parsed_as | None, declaration]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def report_folder(out: Path | None, no_report: bool, name: str) -> Path | None:
    """Where a command's page goes. By default there is none if the current folder is read-only."""
    if no_report and out is not None:
        raise InputError("--out", "it has no effect, since --no-report writes nothing", "Leave one of them out")
    if no_report or (out is None and not os.access(".", os.W_OK)):
        return None
    # The process number keeps apart the pages of commands that start within one second.
    return out or Path("fathomer-reports", f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}")


def page_note(folder: Path | None) -> str | None:
    """Tells where the page is."""
    return f"Page: {folder / 'report.html'}" if folder else None


def listed(text: str | None) -> list[str] | None:
    """A comma-separated option's items."""
    return None if text is None else [item.strip() for item in text.replace(";", ",").split(",") if item.strip()]


def number_range(text: str | None) -> tuple[float, float] | None:
    """An option written LOW:HIGH."""
    if text is None:
        return None
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise InputError(f"--range {text}", "not understood", "Write LOW:HIGH") from None
    return low, high
