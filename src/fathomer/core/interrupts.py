"""Letting work stop at a safe point after Ctrl-C or SIGTERM."""

import signal
import threading
from typing import Any, Self

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class StopRequest:
    """Inside this block, a first Ctrl-C or SIGTERM is only noted, and a second acts as it would have outside.

    Python delivers signals to the main thread, so on any other thread nothing is ever noted.
    """

    def __init__(self) -> None:
        self._signal: int | None = None
        self._earlier_handlers: dict[int, Any] = {}

    @property
    def received(self) -> bool:
        """Whether the work has been asked to stop."""
        return self._signal is not None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in _SIGNALS:
                # None is a handler that was installed outside Python, and could not be put back.
                if signal.getsignal(number) not in (None, signal.SIG_IGN):
                    self._earlier_handlers[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        self._restore_handlers()

    def pass_on(self) -> None:
        """After the block, let a noted signal do what it would have done, such as raising KeyboardInterrupt."""
        if self._signal is not None:
            signal.raise_signal(self._signal)

    def _note(self, number: int, _: object) -> None:
        self._signal = number
        self._restore_handlers()

    def _restore_handlers(self) -> None:
        while self._earlier_handlers:
            signal.signal(*self._earlier_handlers.popitem())
