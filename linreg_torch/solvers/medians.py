"""Where values lie and how far they spread, in ways that outliers do not move."""

import numpy as np

NORMAL_MEDIAN_DEVIATION = 0.6744897501960817  # in standard deviations


def median(values: np.ndarray, weight: np.ndarray | None) -> float:
    """A whole weight counts as that many repeats."""
    if weight is None:
        return float(np.median(values))
    order = np.argsort(values)
    below = np.cumsum(weight[order])
    middle = np.searchsorted(below, below[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(values[order[middle]].mean())


def robust_spread(errors: np.ndarray, weight: np.ndarray | None) -> float:
    """An estimate of the standard deviation about 0. It is 0 if most of the errors are."""
    return median(np.abs(errors), weight) / NORMAL_MEDIAN_DEVIATION
