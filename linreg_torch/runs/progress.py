"""Progress, on standard error."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from linreg_torch.fitting.history import History, OnEpoch
from linreg_torch.passes import watcher
from linreg_torch.wording import printable

SECONDS_UNSEEN, SECONDS_BETWEEN_LINES = 1.0, 5.0


@contextmanager
def showing_passes(shown: bool) -> Iterator[None]:
    with _watching(_PassLine() if shown else watcher.get()):
        yield


class _PassLine:
    """Says how far a pass is once it has proved long: in place, or in a log now and then."""

    def __init__(self) -> None:
        self.due: dict[str, float] = {}
        self.width, self.is_terminal = 0, sys.stderr.isatty()

    def __call__(self, label: str, share: float | None) -> None:
        now, wait = time.monotonic(), SECONDS_UNSEEN if self.is_terminal else SECONDS_BETWEEN_LINES
        if share is None:
            self.due.pop(label, None)
            self._write("")
        elif now >= self.due.setdefault(label, now + wait):
            self.due[label] = now + (0.1 if self.is_terminal else wait)
            room = shutil.get_terminal_size().columns - len(": 100% ")
            self._write(f"{printable(label)[:room]}: {share:.0%}")

    def _write(self, text: str) -> None:
        with suppress(OSError):
            if self.is_terminal and (text or self.width):
                print(f"{text:<{self.width}}", end="\r", file=sys.stderr, flush=True)
            elif text:
                print(text, file=sys.stderr, flush=True)
        self.width = len(text)


@contextmanager
def _watching(show: Callable[[str, float | None], None]) -> Iterator[None]:
    token = watcher.set(show)
    try:
        yield
    finally:
        watcher.reset(token)


@contextmanager
def progress_bar(epochs: int | str, shown: bool) -> Iterator[OnEpoch | None]:
    """Yields the function to call after each epoch."""
    if not shown:
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = (
        "Training",
        BarColumn(20),
        "{task.description}{task.fields[way]}",
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("", total=epochs if isinstance(epochs, int) else None, way="")

        def update(history: History) -> None:
            text = f"epoch {history.epochs}  loss {history.train_loss[-1]:.6g}"
            if history.optimum_gap:
                text += f"  gap {history.optimum_gap[-1]:.1e}"
            elif history.validation_loss:
                text += f"  validation {history.validation_loss[-1]:.6g}"
            bar.update(task, completed=history.epochs, description=text)

        def within_epoch(label: str, share: float | None) -> None:
            bar.update(task, way="" if share is None else f"  pass {share:.0%}")

        with _watching(within_epoch if bar.console.is_terminal else watcher.get()):
            yield update
        if not isinstance(epochs, int):
            bar.update(task, total=bar.tasks[0].completed)
