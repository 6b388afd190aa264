"""Taking over Ctrl-C and SIGTERM while a run trains."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def on_stop_signals(handle: Callable[[int], None]) -> Iterator[None]:
    """Pass each signal's number to `handle`. Python delivers signals to the main thread alone.

    Unlike with `StopRequest`, a second signal does not end the process: a launcher forwards the one that the terminal
    or the scheduler has already sent, and that must not cut the save short.
    """
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                earlier_handler = signal.signal(number, lambda received, _frame: handle(received))
                restore.callback(signal.signal, number, earlier_handler)
        yield
