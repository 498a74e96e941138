"""Check the intervals and the findings on generated tables whose truth is known.

The exit status is 1 if any row misses what it requires.
"""

import argparse
import shlex
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

import linreg_torch
from linreg_torch.sklearn import LinearRegression

Random = np.random.Generator
Columns = dict[str, np.ndarray]
Maker = Callable[[Random, int], Columns]

COVERAGE, MOST_FALSE_ALARMS, FEWEST_FOUND, FEWEST_FIXED = (0.94, 0.96), 0.1, 0.9, 0.9
SOUND_ROWS, DEFECT_ROWS, NEW_ROWS = (50, 1000, 100_000), 1000, 5000


def coverage(replicates: int, seed: int = 0) -> dict[str, float]:
    """How often each kind of 95% interval holds its truth."""
    random, hits = np.random.default_rng(seed), Counter[str]()
    for _ in range(replicates):
        x = random.normal(5, 2, (13, 2)) @ [[1, 0.6], [0, 1]]
        mean, weight = 3 + x @ [2, -1], random.uniform(0.2, 5, 13)
        for kind, w in (("", np.ones(13)), (", weighted", weight)):
            y = mean + 2 * random.standard_normal(13) / np.sqrt(w)
            it: Any = LinearRegression().fit(x[1:], y[1:], w[1:]).summary().inference
            bounds = it.confidence_intervals()
            each = {
                "intercept": (bounds["(intercept)"], 3),
                "slope": (bounds["x0"], 2),
                "mean of a new row": (it.bounds_at(x[:1], "confidence")[:, 0], mean[0]),
                "new row": (
                    it.bounds_at(x[:1], "prediction", weight=w[0] / w[1:].mean())[:, 0],
                    y[0],
                ),
            }
            hits.update(
                {name + kind: int(a <= truth <= b) for name, ((a, b), truth) in each.items()}
            )

        x = random.standard_normal((200, 1))
        y = 2 * x[:, 0] + np.abs(x[:, 0]) * random.standard_normal(200)
        it = LinearRegression().fit(x, y).summary(x, y).inference
        lower, upper = it.confidence_intervals(robust=True)["x0"]
        hits["slope by HC3, uneven errors"] += lower <= 2 <= upper
    return {name: count / replicates for name, count in hits.items()}


def _table(x: np.ndarray, error: np.ndarray) -> Columns:
    slopes = np.resize([2, -1.5, 1, 0.5, -1], len(x))
    return {f"x{i}": column for i, column in enumerate(x, 1)} | {"y": 3 + slopes @ x + error}


def _normal(random: Random, n: int, d: int = 3) -> tuple[np.ndarray, np.ndarray]:
    return random.standard_normal((d, n)), random.standard_normal(n)


def _skewed(random: Random, n: int) -> Columns:
    return _table(random.lognormal(0, 0.7, (3, n)), random.standard_normal(n))


def _correlated(random: Random, n: int) -> Columns:
    x, error = _normal(random, n, 8)
    return _table(x + random.standard_normal(n), 2 * error)


def _with_category(random: Random, n: int) -> Columns:
    kind, (x, error) = random.choice(3, n, p=[0.5, 0.3, 0.2]), _normal(random, n)
    return _table(x, error + 2 * kind + 50) | {"kind": np.array(["a", "b", "c"])[kind]}


SOUND: dict[str, Maker] = {
    "1 uniform feature": lambda r, n: _table(r.uniform(0, 3, (1, n)), r.standard_normal(n)),
    "3 normal features": lambda r, n: _table(*_normal(r, n)),
    "3 skewed features": _skewed,
    "8 correlated features": _correlated,
    "a category": _with_category,
    "two groups": lambda r, n: _table(1.0 * r.integers(0, 2, (1, n)), r.standard_normal(n) - 3),
    "3 whole numbers": lambda r, n: _table(1.0 * r.integers(0, 5, (3, n)), r.standard_normal(n)),
}


def _planted(change: Callable[[Random, np.ndarray, np.ndarray], np.ndarray]) -> Maker:
    """`change` turns the features and normal errors into faulty errors."""

    def make(random: Random, n: int) -> Columns:
        x, error = _normal(random, n)
        return _table(x, change(random, x, error))

    return make


def _altered(change: Callable[[Random, Columns], Columns]) -> Maker:
    def make(random: Random, n: int) -> Columns:
        table = _table(*_normal(random, n))
        return table | change(random, table)

    return make


def _remembering(error: np.ndarray, share: float = 0.4) -> np.ndarray:
    return np.convolve(error, share ** np.arange(30))[: len(error)]


def _logarithmic(random: Random, n: int) -> Columns:
    x, error = _normal(random, n)
    return _table(x, error) | {"x1": np.exp(x[0])}


def _mistyped(random: Random, table: Columns) -> Columns:
    return {"x1": np.r_[50.0, table["x1"][1:]] if len(table["y"]) < NEW_ROWS else table["x1"]}


def _clustered(random: Random, table: Columns) -> Columns:
    count = 20 if len(table["y"]) < NEW_ROWS else 0
    return {"x1": np.r_[random.normal(6, 0.3, count), table["x1"][count:]]}


def _noise_columns(count: int) -> Maker:
    def columns(random: Random, table: Columns) -> Columns:
        return {f"z{i}": random.standard_normal(len(table["y"])) for i in range(count)}

    return _altered(columns)


def _noisy(random: Random, column: np.ndarray, size: float) -> np.ndarray:
    return column + size * random.standard_normal(len(column))


DESCENT = ("train.solver=descent", "train.scaling=none", "train.batch_size=full")
# By name: the code to expect, the table, and any overrides.
DEFECTS: dict[str, tuple[str, Maker, tuple[str, ...]]] = {
    "a square": ("nonlinearity", _planted(lambda r, x, e: e + 0.25 * x[0] ** 2), ()),
    "a wave": ("nonlinearity", _planted(lambda r, x, e: e + np.sin(2 * x[1])), ()),
    "a product": ("nonlinearity", _planted(lambda r, x, e: e + 0.3 * x[0] * x[2]), ()),
    "a logarithm": ("nonlinearity", _logarithmic, ()),
    "a growing spread": ("heteroscedasticity", _planted(lambda r, x, e: e * np.exp(x[1] / 4)), ()),
    "a spread at both ends": (
        "heteroscedasticity",
        _planted(lambda r, x, e: e * (1 + abs(x[0]))),
        (),
    ),
    "multiplied errors": (
        "heteroscedasticity",
        _altered(lambda r, t: {"y": np.exp(_noisy(r, t["y"], 3) / 10)}),
        (),
    ),
    "a spread that drifts": (
        "heteroscedasticity",
        _planted(lambda r, x, e: e * np.linspace(1, 3, len(e))),
        (),
    ),
    "errors with a memory": ("autocorrelation", _planted(lambda r, x, e: _remembering(e)), ()),
    "heavy tails": ("non_normal", _planted(lambda r, x, e: r.standard_t(3, len(e))), ()),
    "skewed errors": ("non_normal", _planted(lambda r, x, e: r.gamma(4, 0.5, len(e))), ()),
    "a near copy": ("collinearity", _altered(lambda r, t: {"x4": _noisy(r, t["x1"], 0.2)}), ()),
    "an exact sum": ("redundant_column", _altered(lambda r, t: {"x4": t["x1"] + t["x2"]}), ()),
    "3% outliers": (
        "influential_points",
        _planted(lambda r, x, e: e + 12 * (r.random(len(e)) < 0.03)),
        (),
    ),
    "a mistyped feature": ("influential_points", _altered(_mistyped), ()),
    "a cluster far out in x": ("influential_points", _altered(_clustered), ()),
    "250 useless columns": ("overfitting", _noise_columns(250), ()),
    "degree 15": ("overfitting", _planted(lambda r, x, e: e), ("terms.degree=15",)),
    "a weak ridge": ("overfitting", _noise_columns(250), ("model.l2=0.001",)),
    "a strong ridge": ("underfitting", _planted(lambda r, x, e: e), ("model.l2=2",)),
    "a random target": ("no_signal", _altered(lambda r, t: {"y": r.permutation(t["y"])}), ()),
    "the target as a feature": (
        "leakage",
        _altered(lambda r, t: {"x4": _noisy(r, 2 * t["y"], 0.2)}),
        (),
    ),
    "a yes or no": ("binary_target", _altered(lambda r, t: {"y": 1.0 * (t["y"] > 3)}), ()),
    "400 columns": ("too_few_rows", _noise_columns(400), ()),
    "a tiny rate": (
        "not_converged",
        _planted(lambda r, x, e: e),
        (*DESCENT, "train.lr=0.001", "train.epochs=10"),
    ),
    "a huge rate": ("diverged", _planted(lambda r, x, e: e), (*DESCENT, "train.lr=5")),
}


def _fit(table: Columns, *overrides: str) -> Any:
    try:
        return linreg_torch.fit(table, "y", *overrides, out=False)
    except linreg_torch.DivergedError as error:
        return error.run


def _codes(run: Any) -> list[str]:
    return [finding.code for finding in run.findings]


def false_alarms(make: Maker, rows: int, tables: int, seed: int = 0) -> tuple[float, Counter[str]]:
    """The share of sound tables that get any finding, and how often each code came."""
    found = [
        _codes(_fit(make(np.random.default_rng([seed, rows, i]), rows))) for i in range(tables)
    ]
    return sum(map(bool, found)) / tables, Counter(code for codes in found for code in codes)


def detection(name: str, tables: int, seed: int = 0) -> tuple[int, int, int]:
    """How many tables got the finding, how many of those a fix, and how many fixes worked."""
    (code, make, overrides), found, offered, worked = DEFECTS[name], 0, 0, 0
    for i in range(tables):
        random = np.random.default_rng([seed, i])
        table = make(random, DEFECT_ROWS)
        run = _fit(table, *overrides)
        finding = next((finding for finding in run.findings if finding.code == code), None)
        found += finding is not None
        if finding and finding.fix:
            fixed, new = _fit(table, *overrides, *shlex.split(finding.fix)), make(random, NEW_ROWS)
            offered += 1
            worked += code not in _codes(fixed) or _error(fixed, new) < _error(run, new)
    return found, offered, worked


def _error(run: Any, rows: Columns) -> float:
    return float(np.mean((run.predict(rows) - rows["y"]) ** 2)) if run.saved else np.inf


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=10_000, help="for the intervals")
    parser.add_argument("--tables", type=int, default=200, help="for each row of findings")
    parser.add_argument("--seed", type=int, default=0)
    given, passes = parser.parse_args(), []

    def report(is_met: bool, text: str) -> None:
        passes.append(is_met)
        print(f"  {text}{'' if is_met else '  MISSED'}", flush=True)

    print(f"Coverage of 95% intervals, in {given.replicates:,} replicates")
    for name, share in coverage(given.replicates, given.seed).items():
        report(COVERAGE[0] <= share <= COVERAGE[1], f"{name:32} {share:.2%}")
    print(f"Sound tables with any finding, of {given.tables} each")
    for rows in SOUND_ROWS:
        for name, make in SOUND.items():
            share, codes = false_alarms(make, rows, given.tables, given.seed)
            report(share <= MOST_FALSE_ALARMS, f"{name:24} {rows:7,} {share:6.1%}  {dict(codes)}")
    print(f"Planted defects in {DEFECT_ROWS:,} rows: found, fixes offered, fixes that worked")
    for name, (code, _, _) in DEFECTS.items():
        found, offered, worked = detection(name, given.tables, given.seed)
        is_met = found >= FEWEST_FOUND * given.tables and worked >= FEWEST_FIXED * offered
        report(is_met, f"{name:24} {code:19} {found / given.tables:6.1%} {offered:4} {worked:4}")
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
