"""The failures that users see as one message instead of a traceback."""


class FathomerError(Exception):
    """A failure with a message meant for the user."""

    exit_status = 1


class InputError(FathomerError, ValueError):
    """Unusable input: which one, why, and what to do about it."""

    exit_status = 2

    def __init__(self, subject: object, cause: str, remedy: str) -> None:
        super().__init__(str(subject), cause, remedy)

    def __str__(self) -> str:
        return "{}: {}. {}.".format(*self.args)


class UnknownOptionError(InputError, TypeError):
    """A keyword argument that the function does not take."""


class TrainingError(FathomerError):
    """Training diverged or collapsed."""


class Interrupted(FathomerError):
    """Training stopped on a signal, after saving."""

    exit_status = 130
