"""Progress and notices, which go to stderr."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
log = logging.getLogger("fathomer")
command_line: ContextVar[str] = ContextVar("command_line", default="a call from Python")
"""What is running, as pages state it. The command sets it."""


@contextmanager
def progress_bar(label: str, total: float | None, show: bool = True) -> Iterator[Callable[[float], None]]:
    """A function that moves a bar, which is drawn on terminals only."""
    if not (show and sys.stderr.isatty()):
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)


def tracked(items: Iterable[T], label: str, total: int | None) -> Iterator[T]:
    """The same items, counted on a bar."""
    with progress_bar(label, total) as advance:
        for done, item in enumerate(items, 1):
            yield item
            advance(done)
