"""Whole processes on CSV files of 400 MB and 4 GB: their time, peak memory and answers.

It needs 9 GB of temporary disk, and Linux or macOS.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

ROWS, COLUMNS, TIMES_LARGER, PART_ROWS = 2_000_000, 20, 10, 50_000
REQUIRED, MOST_MB, MOST_GROWTH, MANY_THREADS = 1.5, 1000, 12, 64
THREAD_COUNTS = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
PEER = """
import sys, pandas, statsmodels.api as sm
table = pandas.read_csv(sys.argv[1])
fit = sm.OLS(table.pop("y"), sm.add_constant(table)).fit()
fit.summary()
print(fit.params.tolist())
"""


class Process(NamedTuple):
    seconds: float
    megabytes: float
    output: bytes


def measure(arguments: list[str], threads: int | None = None) -> Process:
    """A child starts with its parent's peak, so a small process stands between them."""
    env = os.environ | dict.fromkeys(THREAD_COUNTS if threads else (), str(threads))
    between = [sys.executable, __file__, sys.executable, *arguments]
    done = subprocess.run(between, env=env, capture_output=True, check=True)
    seconds, peak = map(float, done.stderr.splitlines()[-1].split())
    return Process(seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024), done.stdout)


def write_table(path: Path, rows: int) -> None:
    import polars as pl

    random = np.random.default_rng(0)
    weights, names = random.normal(size=COLUMNS), [f"x{i}" for i in range(COLUMNS)]
    with path.open("wb") as file:
        for start in range(0, rows, PART_ROWS):
            x = random.normal(size=(min(PART_ROWS, rows - start), COLUMNS))
            y = x @ weights + 3 + random.normal(size=len(x))
            frame = pl.DataFrame(x, names, orient="row").with_columns(y=y)
            file.write(frame.write_csv(include_header=not start, float_precision=6).encode())


def run(repeats: int, shrink: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        small, large, out = (Path(folder, name) for name in ("small.csv", "large.csv", "run"))
        write_table(small, ROWS // shrink)
        write_table(large, ROWS * TIMES_LARGER // shrink)

        def fit(path: Path) -> list[str]:
            options = ["report=false", "--out", str(out), "--overwrite"]
            return ["-m", "linreg_torch", "fit", str(path), "--target", "y", *options]

        turns = [(measure(["-c", PEER, str(small)]), measure(fit(small))) for _ in range(repeats)]
        result = json.loads((out / "result.json").read_bytes())
        rows = {
            "pandas and statsmodels": [peer for peer, _ in turns],
            "linreg fit": [ours for _, ours in turns],
            f"... {TIMES_LARGER} times the rows": [measure(fit(large))],
            f"... and {MANY_THREADS} threads": [measure(fit(large), MANY_THREADS)],
        }
        print(f"| Whole process, {small.stat().st_size / 1e6:,.0f} MB | Seconds | Peak MB |")
    seconds = [statistics.median(each.seconds for each in runs) for runs in rows.values()]
    peaks = [max(each.megabytes for each in runs) for runs in rows.values()]
    print("|---|--:|--:|")
    for name, taken, peak in zip(rows, seconds, peaks, strict=True):
        print(f"| {name} | {taken:.1f} | {peak:,.0f} |")
    found = [result["intercept"], *result["coefficients"].values()]
    ratio, growth = seconds[0] / seconds[1], seconds[2] / seconds[1]
    checks = {
        "the same coefficients": np.allclose(found, json.loads(turns[0][0].output), 1e-9, 1e-9),
        f"{ratio:.2f} times as fast, required {REQUIRED}": ratio >= REQUIRED,
        f"{growth:.1f} times as long for {TIMES_LARGER} times the rows": growth <= MOST_GROWTH,
        f"under {MOST_MB:,} MB": max(peaks[1:]) < MOST_MB,
    }
    for claim, holds in checks.items():
        print(f"{claim}: {'ok' if holds else 'MISSED'}")
    return list(checks.values()).count(False)


if __name__ == "__main__":
    import resource

    began = time.perf_counter()
    subprocess.run(sys.argv[1:], check=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(time.perf_counter() - began, usage.ru_maxrss, file=sys.stderr)
