"""The `fathomer` command. It parses, calls and prints, and it alone tunes the whole process."""

import gc
import logging
import os
import re
import shlex
import signal
import sys
import warnings

from fathomer.core.errors import FathomerError, InputError
from fathomer.core.hardware import keep_freed_memory
from fathomer.core.progress import command_line, log

_COMMANDS_WITH_LARGE_ARRAYS = {"demo", "train", "tune", "prune", "predict", "stereo"}
# Imports make many objects and no garbage. Python's default of 700 spends a tenth of a short command looking for some.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def _stop_as_on_ctrl_c(*_: object) -> None:
    raise KeyboardInterrupt


def _tune_process() -> None:
    """Settings of the whole process, which a library call must leave alone."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    os.environ.setdefault("OPENCV_LOG_LEVEL", "ERROR")
    # Pillow warns of huge or damaged images, which Fathomer then refuses in its own words.
    warnings.filterwarnings("ignore", module="PIL")
    signal.signal(signal.SIGTERM, _stop_as_on_ctrl_c)
    if _COMMANDS_WITH_LARGE_ARRAYS.intersection(sys.argv[1:3]):
        keep_freed_memory()


def _without_passwords(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def _exit_status(error: FathomerError | OSError) -> int:
    if isinstance(error, FathomerError):
        return error.exit_status
    return InputError.exit_status if isinstance(error, PermissionError) else FathomerError.exit_status


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and exit with its status. Without `arguments`, this process is the command and is tuned for it."""
    if arguments is None:
        arguments = sys.argv[1:]
        _tune_process()
    from fathomer.cli.commands import command_tree

    earlier_command = command_line.set(_without_passwords(shlex.join(["fathomer", *arguments])))
    handler, earlier_level = logging.StreamHandler(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        command_tree(arguments[0] if arguments else "")(arguments, prog_name="fathomer")
    except (FathomerError, OSError) as error:
        print(f"fathomer: {error}", file=sys.stderr)
        sys.exit(_exit_status(error))
    finally:
        log.removeHandler(handler)
        log.setLevel(earlier_level)
        command_line.reset(earlier_command)
