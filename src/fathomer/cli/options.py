"""Options that several commands share."""

import inspect
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import typer

from fathomer.core.errors import InputError

F = TypeVar("F", bound=Callable[..., None])
Group = Mapping[str, Any]
"""Options by keyword. Those that the user gives reach a command as its `**options`."""

STARTED = time.time()  # a time budget counts from here

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else, on stdout.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is at --out.")]
OutFolder = Annotated[Path, typer.Option("--out", help="Folder for the results.")]
ReportFolder = Annotated[
    Path | None, typer.Option("--out", help="Folder for the page. [default: a new one in fathomer-reports]")
]
NoReport = Annotated[bool, typer.Option("--no-report", help="Write no page.")]
Engine = Annotated[
    Literal["auto", "onnxruntime", "openvino", "torch"], typer.Option(help="auto uses a GPU when there is one.")
]


def option(kind: Any, help: str, *names: str) -> Any:
    """An option that may be left out."""
    return Annotated[kind | None, typer.Option(*names, help=help, show_default=False)]


FRAMES: Group = {"frames": option(str, "Frames by position, as a Python slice: A:B or A:B:STEP.")}
LENGTH: Group = {
    "preset": option(str, "The recipe; fast by default."),
    "config": option(Path, "A YAML, JSON or TOML file of settings, laid over the preset."),
    "minutes": option(float, "A wall-clock budget."),
    "epochs": option(float, "A length in passes over the data."),
    "steps": option(int, "A length in updates."),
    "seed": option(int, "Of the weights, the order and the augmentation."),
}
RUN: Group = {
    "devices": option(int, "GPUs, or else CPU processes, on this machine."),
    "resume": option(bool, "Go on from the checkpoint in --out.", "--resume"),
    "overwrite": option(bool, "Replace the model in --out.", "--overwrite"),
}
TRAINING: Group = {**LENGTH, **RUN, "start_from": option(str, "A model to fine-tune.", "--from")}
SEARCH: Group = {
    **LENGTH,
    "trials": option(int, "How many the study should have in all; 20 by default."),
    "sampler": option(str, "random (the default) or population."),
    "early_stopping": option(
        bool, "Stop trials that fall behind; on by default.", "--early-stopping/--no-early-stopping"
    ),
    "latency_weight": option(float, "Rank by loss x latency to this power; 0 by default."),
    "storage": option(str, "A database URL, for several workers."),
}


def taking(*groups: Group) -> Callable[[F], Any]:
    """Give a command these groups of options, in place of its `**options`."""
    shared = {name: annotation for group in groups for name, annotation in group.items()}

    def decorate(command: F) -> Any:
        def run(**values: Any) -> None:
            command(**{name: value for name, value in values.items() if value is not None or name not in shared})

        own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        extra = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=a)
            for name, a in shared.items()
        ]
        vars(run)["__signature__"] = inspect.Signature(own + extra)
        run.__name__, run.__doc__, run.__annotations__ = (
            command.__name__,
            command.__doc__,
            {p.name: p.annotation for p in own + extra},
        )
        return run

    return decorate


def report_folder(out: Path | None, no_report: bool, name: str) -> Path | None:
    """Where a command's page goes. By default there is none if the current folder is read-only."""
    if no_report or (out is None and not os.access(".", os.W_OK)):
        return None
    return out or Path("fathomer-reports", f"{name}-{time.strftime('%Y%m%d-%H%M%S')}")


def page_note(folder: Path | None) -> str | None:
    """Tells where the page is."""
    return f"Page: {folder / 'report.html'}" if folder else None


def listed(text: str | None) -> list[str] | None:
    """A comma-separated option's items."""
    return None if text is None else [item.strip() for item in text.replace(";", ",").split(",") if item.strip()]


def number_range(text: str | None) -> tuple[float, float] | None:
    """An option written LOW:HIGH."""
    try:
        low, high = map(float, (text or "0:0").split(":"))
    except ValueError:
        raise InputError(f"--range {text}", "not understood", "Write LOW:HIGH") from None
    return None if text is None else (low, high)
