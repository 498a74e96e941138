"""Reading a clean CSV, with every check and every column typed, beside a bare `polars.read_csv`."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from timing import take_turns

from linreg_torch.data.choice import Choice
from linreg_torch.data.encoding import Columns
from linreg_torch.reading.kinds import kind_of
from linreg_torch.reading.options import Request
from linreg_torch.reading.reader import read_table

ROWS = (200_000, 2_000_000)
MOST_TIME, MOST_GROWTH = 1.5, 12  # of polars' time; for ten times the rows


def numbers(rows: int, width: int = 21) -> pl.DataFrame:
    random = np.random.default_rng(0)
    return pl.DataFrame({f"x{i}": random.normal(size=rows).round(6) for i in range(width)})


def mixed(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(1)
    return numbers(rows, 16).with_columns(
        count=random.integers(0, 1000, rows),
        town=random.choice(["Avon", "Bath Spa", "Cork, south"], rows),
        shop=random.choice([f"shop {i}" for i in range(50)], rows),
        day=pl.Series(random.integers(18_000, 20_000, rows), dtype=pl.Int32).cast(pl.Date),
    )


JOBS: dict[str, Callable[[int], pl.DataFrame]] = {
    "21 numbers": numbers,
    "17 numbers, 2 categories, 1 date": mixed,
}


def typed(path: Path) -> Columns:
    table, choice = read_table(path, Request(wanted=["x0"])), Choice()
    return {name: choice.read(table, name, kind_of(table, name)) for name in table.columns}


def run(repeats: int, shrink: int) -> int:
    failures = 0
    print("| Columns | Rows | MB | polars, ms | Ours, ms | Ratio |\n|---|--:|--:|--:|--:|--:|")
    for name, make in JOBS.items():
        seconds = []
        for rows in (count // shrink for count in ROWS):
            with tempfile.TemporaryDirectory() as folder:
                make(rows).write_csv(path := Path(folder, "table.csv"))
                reads: dict[str, Callable[[], Any]] = {
                    "polars": partial(pl.read_csv, path),
                    "ours": partial(typed, path),
                }
                (bare, frame), (ours, columns) = take_turns(reads, repeats).values()
                size = path.stat().st_size / 1e6
            seconds.append(ours)
            agrees = np.array_equal(frame["x0"], np.asarray(columns["x0"]))
            missed = not agrees or (shrink == 1 and ours > MOST_TIME * bare)
            failures += missed
            cells = f"{size:,.0f} | {1e3 * bare:,.0f} | {1e3 * ours:,.0f} | {ours / bare:.2f}"
            print(f"| {name} | {rows:,} | {cells}{' MISSED' * missed} |")
        failures += seconds[1] > MOST_GROWTH * seconds[0]
    return failures
