"""Letting work stop at a safe point after Ctrl-C or SIGTERM."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Self


@contextmanager
def on_stop_signals(handle: Callable[[int], None]) -> Iterator[None]:
    """Inside this block, pass the number of every Ctrl-C and SIGTERM to `handle`, and do nothing else about it.

    Training needs that: a launcher forwards the signal that the terminal or the scheduler has already sent, and the
    second must not cut the save short. Python delivers signals to the main thread, so on any other this does nothing.
    """
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                # None is a handler that was installed outside Python, and could not be put back.
                if signal.getsignal(number) not in (None, signal.SIG_IGN):
                    earlier_handler = signal.signal(number, lambda received, _frame: handle(received))
                    restore.callback(signal.signal, number, earlier_handler)
        yield


class StopRequest:
    """Inside this block, a first Ctrl-C or SIGTERM is only noted, and a second acts as it would have outside."""

    def __init__(self) -> None:
        self._signal: int | None = None
        self._listening = ExitStack()

    @property
    def received(self) -> bool:
        """Whether the work has been asked to stop."""
        return self._signal is not None

    def __enter__(self) -> Self:
        self._listening.enter_context(on_stop_signals(self._note))
        return self

    def __exit__(self, *_: object) -> None:
        self._listening.close()

    def pass_on(self) -> None:
        """After the block, let a noted signal do what it would have done, such as raising KeyboardInterrupt."""
        if self._signal is not None:
            signal.raise_signal(self._signal)

    def _note(self, number: int) -> None:
        self._signal = number
        self._listening.close()
