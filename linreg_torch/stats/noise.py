"""Whether the errors are even, independent and bell-shaped, as the usual intervals assume."""

from collections.abc import Iterator

import numpy as np
from scipy.special import fdtrc, ndtr, ndtri

from linreg_torch.stats.case import SIGNIFICANCE
from linreg_torch.stats.findings import Finding, chance
from linreg_torch.stats.refit import Refit, Sample, is_sorted, memory, redundancy, unit_range
from linreg_torch.stats.remedies import log_that_cures

UNEVEN = 1.5  # the largest typical error of a group of rows, over the smallest
UNEVEN_FOR_FEW, COMMON_SHARE = 2.5, 0.05  # the same, if a group has less than that share of rows
FEWEST_IN_GROUP = 8
ALIKE = 0.2  # the correlation between neighbours' errors
BELL_SHAPED = 0.98  # the squared correlation of the Q-Q plot
FEWEST_ROWS = 20


def heteroscedasticity(sample: Sample, refit: Refit) -> Finding | None:
    """`refit` has any bend taken up."""
    case = sample.case
    if not (found := _most_uneven(sample, refit)):
        return None
    ratio, p, along = found
    columns = [feature.name for feature in case.encoder.features if repr(feature.name) == along]
    fold = f"{ratio:.2g}" if ratio < 99 else "over 100"
    message = (
        f"Heteroscedasticity: the size of the errors changes {fold}-fold with {along} "
        f"({chance(p)})."
    )
    if case.cost.is_least_squares:
        message += (
            " Go by the HC3 standard errors. Prediction intervals are too wide for some rows and "
            "too narrow for others."
        )
    fix = log_that_cures(sample, lambda logged: not _most_uneven(sample, logged))
    return Finding("heteroscedasticity", columns, message, fix)


def _most_uneven(sample: Sample, refit: Refit) -> tuple[float, float, str] | None:
    size, free, count = np.abs(refit.standardised), refit.is_free, len(sample.case.places) + 2
    size /= size.max(initial=0)
    alike = redundancy(memory(size))
    tests = [(*_levene(group[free], size, alike), along) for along, group in _groupings(sample)]
    found = [test for test in tests if test[0] >= UNEVEN and test[1] * count < SIGNIFICANCE]
    return max(found, key=lambda test: round(test[0], 6), default=None)


def _groupings(sample: Sample) -> Iterator[tuple[str, np.ndarray]]:
    """By each column, by the prediction, and by the order of the rows."""
    case = sample.case
    for feature, places in zip(case.encoder.features, case.places, strict=True):
        terms = sample.x[:, places.start : places.stop]
        levels = (terms @ np.arange(1, len(places) + 1)).astype(int) if len(places) != 1 else None
        yield repr(feature.name), _fifths(terms[:, 0].copy()) if levels is None else levels
    yield "the prediction", _fifths(case.survey.fitted[sample.rows])
    if not is_sorted(case.survey.y):
        yield "the order of the rows", _fifths(sample.rows)


def _fifths(values: np.ndarray) -> np.ndarray:
    """Thirds of a small table. Rows that equal an edge are a group, as in a 0/1 column."""
    count, group = 5 if len(values) >= 100 else 3, np.zeros(len(values), np.int8)
    for edge in np.unique(np.sort(values)[len(values) * np.arange(1, count) // count]):
        group += values > edge
        group += values >= edge
    return group


def _levene(group: np.ndarray, size: np.ndarray, alike: float) -> tuple[float, float]:
    """How many times larger the errors are in one group than in another, and the p-value."""
    members = np.bincount(group := group.astype(np.intp))
    if (large := members >= FEWEST_IN_GROUP).sum() < 2:
        return 1.0, 1.0
    # The root of a size is nearly bell-shaped. Its sums give the test, and the others the ratio.
    roots, sizes, squares = (np.bincount(group, each)[large] for each in (size**0.5, size, size**2))
    members = members[large]
    fitted = roots @ (roots / members)
    between, within = fitted - roots.sum() ** 2 / members.sum(), sizes.sum() - fitted
    df = len(members) - 1, members.sum() - len(members)
    spreads = np.array([sizes / members, np.sqrt(squares / members)])
    ratio = (spreads.max(axis=1) / spreads.min(axis=1)).min()
    if ratio < UNEVEN_FOR_FEW and (common := members >= COMMON_SHARE * len(size)).any():
        ratio = (spreads[:, common].max(axis=1) / spreads[:, common].min(axis=1)).min()
    elif ratio < UNEVEN_FOR_FEW:
        ratio = 1.0
    return float(ratio), float(fdtrc(*df, between / alike / df[0] / (max(within, 0) / df[1])))


def autocorrelation(sample: Sample, residual: np.ndarray) -> Finding | None:
    """A table sorted by its target has residuals in order, however its rows came about."""
    follows = np.diff(sample.rows) == 1
    if (pairs := follows.sum()) < FEWEST_ROWS or is_sorted(sample.case.survey.y):
        return None
    residual = unit_range(residual)
    r = (residual[1:] * residual[:-1])[follows].mean() / residual.var()
    p = 2 * ndtr(-abs(r) * np.sqrt(pairs))
    if not (abs(r) >= ALIKE and p < SIGNIFICANCE):
        return None
    message = (
        f"Autocorrelation: each row's error has a correlation of {r:.2f} with that of the row "
        f"before ({chance(p)}). Standard errors and shuffled held-out scores assume independent "
        "rows, and mislead. Add what neighbours share, such as a season, a group or the previous "
        "target, and test on the last rows with split.shuffle=false."
    )
    return Finding("autocorrelation", [], message, None)


def non_normal(sample: Sample, refit: Refit, with_outliers: np.ndarray) -> Finding | None:
    """Outliers add to the size of a departure, but are not enough to show that there is one."""
    if refit.is_free.sum() < FEWEST_ROWS:
        return None
    errors = unit_range(refit.standardised)
    straightness, p = _shapiro_francia(errors)
    if not (
        p < SIGNIFICANCE and min(straightness, _shapiro_francia(with_outliers)[0]) < BELL_SHAPED
    ):
        return None
    z = (errors - errors.mean()) / errors.std()
    skew, kurtosis, fix = np.mean(z**3), np.mean(z**4) - 3, None
    if abs(skew) > 0.4 and skew**2 > kurtosis / 6:
        shape = f"lean to the {'high' if skew > 0 else 'low'} side (skew {skew:.2g}"
    else:
        shape = f"have {'heavy' if kurtosis > 0 else 'short'} tails (excess kurtosis {kurtosis:.2g}"
        fix = "model.loss=huber" if kurtosis > 0 else None
    enough = (1 + max(straightness, BELL_SHAPED)) / 2
    fix = log_that_cures(sample, lambda fit: _shapiro_francia(fit.standardised)[0] > enough) or fix
    message = (
        f"Non-normal errors: the residuals {shape}, {chance(p)}). Prediction intervals will miss "
        "their level. With many rows, the coefficients' intervals still hold."
    )
    return Finding("non_normal", [], message, fix)


def normal_scores(stands_for: np.ndarray) -> np.ndarray:
    """Where the values of a normal sample are expected to lie, in order. Each is so many rows."""
    return ndtri((stands_for.cumsum() - stands_for / 2 + 0.125) / (stands_for.sum() + 0.25))


def _shapiro_francia(errors: np.ndarray) -> tuple[float, float]:
    """The squared correlation of the Q-Q plot, and its p-value by Royston's approximation."""
    straightness = np.corrcoef(np.sort(errors), normal_scores(np.ones(len(errors))))[0, 1] ** 2
    u = np.log(len(errors))
    centre, spread = 1.0521 * (np.log(u) - u) - 1.2725, 1.0308 - 0.26758 * (np.log(u) + 2 / u)
    return float(straightness), float(ndtr((centre - np.log1p(-straightness)) / spread))
