"""`linreg train`, `fit` and `sweep`, for notebooks and scripts."""

import os
import sys
import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from linreg_torch.errors import DivergedError, TrainingWarning
from linreg_torch.reading.files import user_path
from linreg_torch.runs.config import Override, fit_config, load_config
from linreg_torch.runs.destination import config_and_destination
from linreg_torch.runs.execute import execute
from linreg_torch.runs.grid import make_grid
from linreg_torch.runs.ranking import Sweep
from linreg_torch.runs.run import Run
from linreg_torch.runs.sweep import run_sweep
from linreg_torch.stats.findings import OF_TRAINING

PathLike = str | os.PathLike[str]


def train(
    config: PathLike | Mapping[str, Any],
    *overrides: Override,
    table: Any = None,
    out: PathLike | bool = True,
    overwrite: bool = False,
    resume: bool = False,
    progress: bool = False,
    **settings: Any,
) -> Run:
    """Run a config, given as a YAML file or a dict.

    Change settings with overrides, `"train.lr=0.1"`, or with keywords, `train={"lr": 0.1}`.
    `table` is a DataFrame to use in place of the config's data source. The run goes to a fresh
    folder under runs/, to the folder `out`, or with `out=False` nowhere. `resume` continues an
    interrupted run there.

    Raises `DivergedError` if training blows up, and warns if it stops short.
    """
    if isinstance(table, str | os.PathLike):
        table, overrides = None, (*overrides, {"data.path": table})
    config, destination = config_and_destination(config, _folder(out), overwrite, resume)
    settled = load_config(config, [*overrides, settings])
    if table is not None:
        settled = settled.without_source()
    run = execute(settled, table, destination, progress)
    troubles = [str(finding) for finding in run.findings if finding.code in OF_TRAINING]
    if not run.saved:
        raise DivergedError("\n".join(troubles), run.history, run)
    for trouble in troubles:
        warnings.warn(trouble, TrainingWarning, stacklevel=2)
    return run


def fit(table: Any, target: str, *overrides: Override, **arguments: Any) -> Run:
    """Solve exactly on every row of a DataFrame, a dict of columns or a file.

    It takes the same overrides and keywords as `train`.
    """
    return train(fit_config(target), *overrides, table=table, **arguments)


def sweep(
    config: PathLike | Mapping[str, Any],
    *grid: Override,
    table: Any = None,
    out: PathLike | bool = True,
    overwrite: bool = False,
    progress: bool = False,
    **settings: Any,
) -> Sweep:
    """Run every combination of `"train.lr=0.1,0.01"` or `{"model.hidden": [[], [64]]}`.

    Keywords are settings that all members share. A member that diverges raises nothing.
    """
    if isinstance(table, str | os.PathLike):
        table, settings = None, settings | {"data.path": table}
    members = make_grid(config, grid, settings, has_table=table is not None)
    tell = partial(print, file=sys.stderr) if progress else lambda note: None
    return run_sweep(members, table, _folder(out), overwrite, tell)


def _folder(out: PathLike | bool | None) -> Path | bool:
    return out if isinstance(out, bool) else out is None or user_path(out)
