"""The rows that are fitted. Their noise has a standard deviation of 1."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

FEWEST_ROWS, FEWEST_COLUMNS, MOST_THAT_MATTER = 60, 5, 50
PART_ROWS = 50_000


@dataclass(frozen=True)
class Settings:
    shrink: int  # divides every size, to try the benchmark itself
    device: str
    folder: Path  # for files

    def rows(self, count: int) -> int:
        return min(count, max(count // self.shrink, FEWEST_ROWS))

    def columns(self, count: int) -> int:
        return min(count, max(count // self.shrink, FEWEST_COLUMNS))

    def shape(self, rows: int, columns: int) -> tuple[int, int]:
        return self.rows(rows), self.columns(columns)


def named(job: str, rows: int, columns: int, *more: str) -> str:
    return ", ".join(filter(None, [job, f"{rows:,} x {columns:,}", *more]))


def correlated(rows: int, columns: int, outliers: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """The columns are not centred, and a fifth of them matter."""
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, columns))
    x[:, 1:] += 0.3 * x[:, :-1]
    x += random.uniform(-1, 1, columns)
    weights = np.zeros(columns)
    matter = random.choice(columns, min(-(-columns // 5), MOST_THAT_MATTER), replace=False)
    weights[matter] = random.standard_normal(len(matter))
    noise = random.standard_normal(rows) * np.where(random.random(rows) < outliers, 20, 1)
    return x, x @ weights + 1 + noise


def standard(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """In float32, and fit for descent as they are."""
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, columns), np.float32)
    y = x @ random.standard_normal(columns, np.float32) + 1
    return x, y + random.standard_normal(rows, np.float32)


def row_weights(rows: int) -> np.ndarray:
    weights = np.random.default_rng(1).uniform(0.5, 1.5, rows)
    return weights / weights.mean()


def frame(rows: int, columns: int, levels: tuple[int, ...] = ()) -> pd.DataFrame:
    """Numbers x0, x1, ..., a category c0, c1, ... for each count of `levels`, and the target y."""
    (x, y), random = correlated(rows, columns), np.random.default_rng(2)
    table = {f"x{i}": values for i, values in enumerate(x.T)}
    for i, count in enumerate(levels):
        codes = random.permutation(rows) % count
        table[f"c{i}"] = np.array([f"kind {level}" for level in range(count)], object)[codes]
        y += random.standard_normal(count)[codes]
    return pd.DataFrame(table | {"y": y})


def csv_file(folder: Path, rows: int, columns: int) -> Path:
    """Like `frame`, but written in parts, so that it may be larger than memory."""
    path, random = folder / f"{rows}x{columns}.csv", np.random.default_rng(0)
    weights, names = random.normal(size=columns), [f"x{i}" for i in range(columns)]
    if not path.exists():
        with path.open("wb") as file:
            for start in range(0, rows, PART_ROWS):
                x = random.normal(size=(min(PART_ROWS, rows - start), columns))
                y = x @ weights + 3 + random.normal(size=len(x))
                part = pl.DataFrame(x, names, orient="row").with_columns(y=y)
                file.write(part.write_csv(include_header=not start, float_precision=6).encode())
    return path
