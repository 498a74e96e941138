"""The progress bar, on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

from linreg_torch.fitting.history import History, OnEpoch


@contextmanager
def progress_bar(epochs: int | str, shown: bool) -> Iterator[OnEpoch | None]:
    """Yields the function to call after each epoch."""
    if not shown:
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = ("Training", BarColumn(20), "{task.description}", TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("", total=epochs if isinstance(epochs, int) else None)

        def update(history: History) -> None:
            text = f"epoch {history.epochs}  loss {history.train_loss[-1]:.6g}"
            if history.optimum_gap:
                text += f"  gap {history.optimum_gap[-1]:.1e}"
            elif history.validation_loss:
                text += f"  validation {history.validation_loss[-1]:.6g}"
            bar.update(task, completed=history.epochs, description=text)

        yield update
        if not isinstance(epochs, int):
            bar.update(task, total=bar.tasks[0].completed)
