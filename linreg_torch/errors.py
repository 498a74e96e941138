"""The errors that users can cause."""

from pathlib import Path
from typing import Any

START_AGAIN = "To start again, use --overwrite in place of --resume."


class InputError(ValueError):
    """Bad data, config or arguments. The message gives the cause and what to do."""


class AlreadyFinished(InputError):
    """A run that was to be resumed has nothing left to do."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.folder = folder

    def __str__(self) -> str:
        return f"{self.folder} has finished already, so there is nothing to resume."


class DivergedError(ArithmeticError):
    """Training blew up. `history` holds the curves, and `run` the run if there was one."""

    def __init__(self, message: str, history: Any = None, run: Any = None) -> None:
        super().__init__(message)
        self.history = history
        self.run = run


class TrainingWarning(UserWarning):
    """Training ended short of the optimum, or its hand-written gradient is wrong."""


def require_count(name: str, value: Any) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < 1:
        raise InputError(f"{name} is {value!r}. It must be a whole number above 0.")
