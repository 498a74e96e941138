"""Points for a plot: few enough to draw, with the extreme ones kept, and a smooth through them."""

import numpy as np

MOST_POINTS = 2000
CELLS = 80  # along each axis; a cell is about as large as a drawn point
SMOOTH_POINTS, SMOOTH_SPAN, MOST_SMOOTHED = 40, 0.7, 20_000


def points_to_draw(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The numbers of the points to draw. None that is left out is far from one that is kept.

    A random share shows the density, and each occupied cell of a grid adds one of its own.
    """
    finite = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if len(finite) <= MOST_POINTS:
        return finite
    x, y = x[finite], y[finite]
    tenant = np.full(CELLS**2, -1)
    tenant[_cell(x) * CELLS + _cell(y)] = np.arange(len(x))
    ends = [x.argmin(), x.argmax(), y.argmin(), y.argmax()]
    return finite[np.unique(np.r_[_some(len(x), MOST_POINTS), tenant[tenant >= 0], ends])]


def smooth(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lines fitted locally, with tricube weights on the nearest rows. Empty for too few rows."""
    rows = _some(len(x), MOST_SMOOTHED)
    rows = rows[np.isfinite(x[rows]) & np.isfinite(y[rows])]
    x, y = x[rows], y[rows]
    if len(np.unique(x)) < 8:
        return np.empty(0), np.empty(0)
    places = np.linspace(np.quantile(x, 0.002), np.quantile(x, 0.998), SMOOTH_POINTS)
    offset = (x - places[:, None]) / np.ptp(x)
    reach = np.quantile(np.abs(offset), SMOOTH_SPAN, axis=1, keepdims=True) + 1e-9
    weight = (1 - np.abs(offset / reach) ** 3).clip(min=0) ** 3
    weight /= weight.sum(axis=1, keepdims=True)
    middle = (weight * offset).sum(axis=1)
    offset -= middle[:, None]
    slope = (weight * offset) @ y / ((weight * offset**2).sum(axis=1) + 1e-12)
    return places, weight @ y - slope * middle


def _cell(values: np.ndarray) -> np.ndarray:
    return ((values - values.min()) / (np.ptp(values) or 1) * (CELLS - 1e-6)).astype(int)


def _some(count: int, most: int) -> np.ndarray:
    if count <= most:
        return np.arange(count)
    return np.random.default_rng(0).choice(count, most, replace=False)
