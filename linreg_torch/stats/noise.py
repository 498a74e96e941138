"""Whether the errors are even, independent and bell-shaped, as the usual intervals assume."""

from collections.abc import Iterator

import numpy as np
from scipy.special import fdtrc, ndtr, ndtri

from linreg_torch.stats.case import LEVEL, Case
from linreg_torch.stats.findings import Finding, chance
from linreg_torch.stats.refit import Refit

UNEVEN = 1.5  # the largest typical error of a group of rows, over the smallest
FEWEST_IN_GROUP, SMALLEST_GROUP_SHARE = 8, 0.05
ALIKE = 0.2  # the correlation between neighbours' errors
BELL_SHAPED = 0.98  # the squared correlation of the Q-Q plot
FEWEST_ROWS = 20


def heteroscedasticity(case: Case, x: np.ndarray, refit: Refit, plain: Refit) -> Finding | None:
    """`refit` has any bend taken up, and `plain` has the model's own terms."""
    if not (found := _most_uneven(case, x, refit)):
        return None
    ratio, p, term = found
    columns, fix = [] if term is None else case.columns_of([term]), None
    along = "the prediction" if term is None else repr(columns[0])
    message = (
        f"Heteroscedasticity: the size of the errors changes {ratio:.2g}-fold with {along} "
        f"({chance(p)})."
    )
    if case.cost.is_least_squares:
        message += (
            " Go by the HC3 standard errors. Prediction intervals are too wide for some rows and "
            "too narrow for others."
        )
    if case.can_log_target and not _most_uneven(case, x, plain.logged()):
        fix = case.logging(case.target)
    return Finding("heteroscedasticity", columns, message, fix)


def _most_uneven(case: Case, x: np.ndarray, refit: Refit) -> tuple[float, float, int | None] | None:
    """Levene's test between rows grouped by the prediction, and by each column in turn."""
    size, free = np.abs(refit.standardised), refit.is_free
    terms = [term for span in case.places for term in span]
    drivers: Iterator[np.ndarray] = (x[free, term] for term in terms)
    tests = [_levene(driver, size) for driver in (*drivers, refit.fitted[free])]
    found = [
        (ratio, p, term)
        for (ratio, p), term in zip(tests, [*terms, None], strict=True)
        if ratio >= UNEVEN and p * len(tests) < LEVEL
    ]
    return max(found, key=lambda each: round(each[0], 6), default=None)


def _levene(driver: np.ndarray, size: np.ndarray) -> tuple[float, float]:
    count = 5 if len(size) >= 100 else 3
    edges = np.unique(np.quantile(driver, np.arange(1, count) / count))
    # Rows that equal an edge form a group of their own, as those of a 0/1 column must.
    group = np.sum([(driver > edge) * 1 + (driver >= edge) for edge in edges], axis=0)
    members = np.bincount(group)
    large = members >= max(FEWEST_IN_GROUP, SMALLEST_GROUP_SHARE * len(size))
    if large.sum() < 2:
        return 1.0, 1.0
    root, kept = np.sqrt(size), large[group]  # the root of a size is nearly bell-shaped
    means, typical = (np.bincount(group, each) / members.clip(min=1) for each in (root, size))
    within = np.sum((root - means[group])[kept] ** 2)
    between = members[large] @ (means[large] - root[kept].mean()) ** 2
    df = large.sum() - 1, kept.sum() - large.sum()
    ratio = typical[large].max() / max(typical[large].min(), 1e-3 * typical[large].max())
    return float(ratio), float(fdtrc(*df, between / df[0] / (within / df[1])))


def autocorrelation(case: Case, rows: np.ndarray, residual: np.ndarray) -> Finding | None:
    """Between each of the surveyed `rows` and the one before it."""
    steps, follows = np.diff(case.survey.y), np.diff(rows) == 1
    # A table sorted by its target has residuals in order, however its rows came about.
    if (pairs := follows.sum()) < FEWEST_ROWS or (steps >= 0).all() or (steps <= 0).all():
        return None
    residual = residual - residual.mean()
    r = (residual[1:] * residual[:-1])[follows].mean() / residual.var()
    p = 2 * ndtr(-abs(r) * np.sqrt(pairs))
    if not (abs(r) >= ALIKE and p < LEVEL):
        return None
    message = (
        f"Autocorrelation: each row's error has a correlation of {r:.2f} with that of the row "
        f"before ({chance(p)}). Standard errors and shuffled held-out scores assume independent "
        "rows, and mislead. Add what neighbours share, such as a season, a group or the previous "
        "target, and test on the last rows with split.shuffle=false."
    )
    return Finding("autocorrelation", [], message, None)


def non_normal(case: Case, refit: Refit, with_outliers: np.ndarray) -> Finding | None:
    """Outliers add to the size of a departure, but are not enough to show that there is one."""
    errors = refit.standardised
    if len(errors) < FEWEST_ROWS:
        return None
    straightness, p = _shapiro_francia(errors)
    if not (p < LEVEL and min(straightness, _shapiro_francia(with_outliers)[0]) < BELL_SHAPED):
        return None
    z = (errors - errors.mean()) / errors.std()
    skew, kurtosis, fix = np.mean(z**3), np.mean(z**4) - 3, None
    if abs(skew) > 0.4 and skew**2 > kurtosis / 6:
        shape = f"lean to the {'high' if skew > 0 else 'low'} side (skew {skew:.2g}"
    else:
        shape = f"have {'heavy' if kurtosis > 0 else 'short'} tails (excess kurtosis {kurtosis:.2g}"
        fix = "model.loss=huber" if kurtosis > 0 else None
    if case.can_log_target and _shapiro_francia(refit.logged().standardised)[0] > (
        (1 + max(straightness, BELL_SHAPED)) / 2
    ):
        fix = case.logging(case.target)
    message = (
        f"Non-normal errors: the residuals {shape}, {chance(p)}). Prediction intervals will miss "
        "their level. With many rows, the coefficients' intervals still hold."
    )
    return Finding("non_normal", [], message, fix)


def normal_scores(count: int) -> np.ndarray:
    """Where the values of a normal sample of this size are expected to lie, in order."""
    return ndtri((np.arange(count) + 0.625) / (count + 0.25))


def _shapiro_francia(errors: np.ndarray) -> tuple[float, float]:
    """The squared correlation of the Q-Q plot, and its p-value by Royston's approximation."""
    straightness = np.corrcoef(np.sort(errors), normal_scores(len(errors)))[0, 1] ** 2
    u = np.log(len(errors))
    centre, spread = 1.0521 * (np.log(u) - u) - 1.2725, 1.0308 - 0.26758 * (np.log(u) + 2 / u)
    return float(straightness), float(ndtr((centre - np.log1p(-straightness)) / spread))
