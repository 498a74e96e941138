"""Time standard errors beside statsmodels', and time what the report adds to a run."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import statsmodels.api as sm
from benchmark_solvers import FEWEST_ROWS, make_rows
from rich.console import Console
from rich.table import Table
from timing import take_turns

import linreg_torch
from linreg_torch.sklearn import LinearRegression

ROWS, COLUMNS, REQUIRED, SAME_ANSWER = 1_000_000, 100, 20, 1e-8
REPORTED_COLUMNS, MOST_SECONDS, MOST_MEGABYTES = (1, 20, 100), 4, 3


def run(repeats: int, shrink: int) -> int:
    """Print the tables, and count the rows that fall short."""
    rows = max(ROWS // shrink, FEWEST_ROWS)
    return _standard_errors(rows, max(COLUMNS // shrink, 5), repeats) + _reports(
        rows, shrink, repeats
    )


def _standard_errors(rows: int, columns: int, repeats: int) -> int:
    x, y = make_rows(rows, columns, 0)
    design = sm.add_constant(x)  # outside the timing
    table = Table(f"{rows:,} x {columns}", "ours, ms", "statsmodels, ms", "ratio", "required", "")

    def ours(*given: np.ndarray) -> Any:
        inference: Any = LinearRegression().fit(x, y).summary(*given).inference
        return list(
            (inference.hc3_standard_errors if given else inference.standard_errors).values()
        )

    jobs: list[tuple[str, Any, Any, int]] = [
        ("standard errors", ours, lambda: sm.OLS(y, design).fit().bse, REQUIRED),
        ("HC3; ours with findings", partial(ours, x, y), lambda: sm.OLS(y, design).fit().HC3_se, 1),
    ]
    failures = 0
    for name, our_job, their_job, required in jobs:
        (our_time, errors), (their_time, theirs) = take_turns(
            {"ours": our_job, "theirs": their_job}, repeats
        ).values()
        ratio, is_same = their_time / our_time, np.allclose(errors, theirs, SAME_ANSWER, 0)
        verdict = "DIFFERS" if not is_same else "ok" if ratio >= required else "SLOW"
        failures += verdict != "ok"
        times = f"{1000 * our_time:,.0f}", f"{1000 * their_time:,.0f}"
        table.add_row(name, *times, f"{ratio:.1f}", str(required), verdict)
    Console(width=130).print(table)
    return failures


def _reports(rows: int, shrink: int, repeats: int) -> int:
    table, failures = Table("fit", "report=false, s", "the report adds, s", "MB", ""), 0
    for columns in sorted({max(count // shrink, 1) for count in REPORTED_COLUMNS}):
        x, y = make_rows(rows, columns, 0.001)
        frame = {f"x{i}": np.ascontiguousarray(each) for i, each in enumerate(x.T)}
        frame["y"] = y + x[:, 0]
        with tempfile.TemporaryDirectory() as folder:
            fit = partial(linreg_torch.fit, frame, "y", out=Path(folder, "run"), overwrite=True)
            fits: dict[str, Any] = {"bare": partial(fit, report=False), "whole": fit}
            (bare, _), (whole, done) = take_turns(fits, repeats).values()
            size = (done.folder / "report.html").stat().st_size / 1e6
        verdict = "ok" if whole - bare < MOST_SECONDS and size < MOST_MEGABYTES else "SLOW"
        failures += verdict != "ok"
        table.add_row(
            f"{rows:,} x {columns}", f"{bare:.2f}", f"{whole - bare:.2f}", f"{size:.2f}", verdict
        )
    Console(width=130).print(table)
    return failures
