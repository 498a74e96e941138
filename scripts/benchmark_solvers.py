"""Time the exact estimators beside scikit-learn's, each through a whole `fit` on the same arrays.

The columns are correlated and not centred, a fifth of them matter (at most 50), and both keep their
default tolerances.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table
from sklearn import linear_model as theirs
from timing import take_turns

from linreg_torch import sklearn as ours

ALPHAS = np.geomspace(0.1, 1e4, 50)
FEWEST_ROWS, MOST_THAT_MATTER = 50, 50

GPU_SHAPE, GPU_REQUIRED = (10_000_000, 100), 5


@dataclass(frozen=True)
class Job:
    name: str
    rows: int
    columns: int
    required: float  # least speed-up over the faster peer
    estimator: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    same_answer: float  # how far predictions may lie apart, as a share of the noise
    outliers: float = 0.0


def _least_squares(rows: int, columns: int, required: float) -> Job:
    peers = {
        "LinearRegression": theirs.LinearRegression,
        "Ridge": partial(theirs.Ridge, alpha=1e-10, solver="cholesky"),
    }
    return Job("least squares", rows, columns, required, ours.LinearRegression, peers, 1e-8)


def _lasso(rows: int, columns: int, required: float) -> Job:
    """scikit-learn stops at its tolerance, which leaves its answer this far from the minimum."""
    return Job("LassoCV", rows, columns, required, ours.LassoCV, {"LassoCV": theirs.LassoCV}, 0.05)


JOBS = [
    _least_squares(1_000_000, 20, required=2),
    _least_squares(1_000_000, 100, required=2),
    _least_squares(50_000, 1000, required=1),
    _least_squares(1000, 10, required=1),
    _lasso(200_000, 100, required=6),
    _lasso(20_000, 1000, required=3),
    _lasso(500, 5000, required=2),
    Job(
        "RidgeCV",
        200_000,
        100,
        10,
        partial(ours.RidgeCV, ALPHAS),
        {"RidgeCV": partial(theirs.RidgeCV, ALPHAS)},
        1e-8,
    ),
    # The two estimate the scale of the residuals differently, so their thresholds differ a little.
    Job(
        "Huber",
        200_000,
        100,
        4,
        ours.RobustRegressor,
        {"HuberRegressor": theirs.HuberRegressor},
        0.05,
        outliers=0.05,
    ),
]


def make_rows(rows: int, columns: int, outliers: float) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, columns))
    x[:, 1:] += 0.3 * x[:, :-1]
    x += random.uniform(-1, 1, columns)
    weights = np.zeros(columns)
    matter = random.choice(columns, min(columns // 5, MOST_THAT_MATTER), replace=False)
    weights[matter] = random.standard_normal(len(matter))
    noise = random.standard_normal(rows) * np.where(random.random(rows) < outliers, 20, 1)
    return x, x @ weights + 1 + noise


def run(repeats: int, shrink: int) -> int:
    """Print the table, and count the rows that fall short."""
    table = Table("job", "ours, ms", "faster peer", "ms", "ratio", "required", "apart", "")
    failures = 0
    for job in JOBS:
        rows, columns = max(job.rows // shrink, FEWEST_ROWS), max(job.columns // shrink, 5)
        x, y = make_rows(rows, columns, job.outliers)
        job.estimator().fit(x[:FEWEST_ROWS, :5], y[:FEWEST_ROWS])  # imports and compiles
        makers = {"ours": job.estimator} | job.peers
        results = take_turns(
            {name: partial(_fit, make, x, y) for name, make in makers.items()}, repeats
        )
        our_time, model = results.pop("ours")
        peer = min(results, key=lambda name: results[name][0])
        ratio = results[peer][0] / our_time
        apart = max(
            np.sqrt(np.mean((model.predict(x) - other.predict(x)) ** 2))
            for _, other in results.values()
        )
        verdict = (
            "DIFFERS" if apart > job.same_answer else "ok" if ratio >= job.required else "SLOW"
        )
        failures += verdict != "ok"
        table.add_row(
            f"{job.name}, {rows:,} x {columns:,}",
            *(f"{1000 * our_time:,.2f}", peer, f"{1000 * results[peer][0]:,.2f}"),
            *(f"{ratio:.2f}", f"{job.required:g}", f"{apart:.0e}", verdict),
        )
    Console(width=130).print(table)
    return failures


def run_on_gpu(repeats: int, shrink: int, device: str) -> int:
    """Least squares on float64 rows that lie on the GPU already, for both contenders."""
    import torch

    random, (rows, columns) = torch.Generator(device).manual_seed(0), GPU_SHAPE
    x = torch.randn(
        rows // shrink, columns + 1, generator=random, device=device, dtype=torch.float64
    )
    x, y = x[:, 1:].contiguous(), x.sum(dim=1)
    fits = {
        "ours": lambda: ours.LinearRegression(fit_intercept=False).fit(x, y).coef_,
        "lstsq": lambda: torch.linalg.lstsq(x, y[:, None]).solution.numpy(force=True)[:, 0],
    }
    for fit in fits.values():
        fit()
    (our_time, found), (their_time, expected) = take_turns(fits, repeats).values()
    ratio, apart = their_time / our_time, np.abs(found - expected).max()
    verdict = "DIFFERS" if apart > 1e-10 else "ok" if ratio >= GPU_REQUIRED else "SLOW"
    print(
        f"Least squares on {device}, {len(x):,} x {columns}: {1000 * our_time:,.1f} ms against "
        f"lstsq's {1000 * their_time:,.1f}. Ratio {ratio:.1f}, required {GPU_REQUIRED}: {verdict}"
    )
    return verdict != "ok"


def _fit(make: Callable[[], Any], x: np.ndarray, y: np.ndarray) -> Any:
    return make().fit(x, y)
