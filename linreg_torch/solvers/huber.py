"""Huber's loss by Newton's method, which can find its threshold on the way."""

import numpy as np

from linreg_torch.solvers.interior_point import weighted_products
from linreg_torch.solvers.medians import robust_spread

DEVIATIONS = 1.345  # on normal errors, the fit then keeps 95% of the efficiency of least squares
SMALLEST_DELTA = 1e-9  # of the target's spread, for when most rows are fitted exactly
MOST_STEPS, MOST_DELTA_STEPS = 100, 70
SETTLED = 1e-10  # a step this small, as a share of delta or of the target's spread, is the last
LEAST_DAMPING, SEARCH_STEPS = 1e-9, 40


def newton(
    x: np.ndarray,
    y: np.ndarray,
    share: np.ndarray,
    l2: np.ndarray,
    curvature: np.ndarray,
    delta: float | None,
) -> tuple[np.ndarray | None, float]:
    """The coefficients, or None if they did not settle, and delta, which is found if it is None.

    The columns are uncorrelated, with the mean squares `curvature`, and y has a size of about 1.
    The rows' weights `share` add up to 1.
    """
    weight = share if np.ptp(share) else None  # the plain median is quicker
    w = (share * y.clip(-10, 10)) @ x / (curvature + l2)
    error, damping, last_size, hessian = x @ w - y, 0.01, np.inf, None
    threshold = delta or np.inf
    for step in range(MOST_STEPS):
        earlier = threshold
        if delta is None and step < MOST_DELTA_STEPS:
            threshold = max(DEVIATIONS * robust_spread(error, weight), SMALLEST_DELTA)
        gradient = (share * error.clip(-threshold, threshold)) @ x + l2 * w
        if hessian is None:
            # Rows beyond delta do not bend the loss. Damping pretends that they bend it a little.
            outer = np.flatnonzero(np.abs(error) > threshold)
            lost = share[outer] * (1 - damping * threshold / np.abs(error[outer]))
            hessian = np.diag(curvature * (1 + 1e-12) + l2) - weighted_products(x, lost, outer)
        direction = -np.linalg.solve(hessian, gradient)
        move = x @ direction
        length = _line_search(
            error, move, share, threshold, l2 @ (w * direction), l2 @ direction**2
        )
        w, error = w + length * direction, error + length * move
        size = max(np.abs(direction).max(initial=0), abs(threshold - earlier))
        if size <= SETTLED * min(threshold, 1) + 1e-15:
            return w, threshold
        if not size < last_size / 10:  # while it converges fast, the old Hessian is good enough
            hessian = None
            damping = max(damping / 30, LEAST_DAMPING) if length > 0.5 else min(damping * 30, 1)
        last_size = size
    return None, threshold


def _line_search(
    error: np.ndarray, move: np.ndarray, share: np.ndarray, delta: float, tilt: float, bend: float
) -> float:
    """Where the slope along `move` is about 0. The penalty adds `tilt + bend * length` to it."""
    pull = share * move

    def slope(length: float) -> float:
        return pull @ (error + length * move).clip(-delta, delta) + tilt + bend * length

    start, low, high, length = slope(0), 0.0, np.inf, 1.0
    for _ in range(SEARCH_STEPS if start < 0 else 0):
        if abs(here := slope(length)) <= -0.1 * start:
            return length
        low, high = (length, high) if here < 0 else (low, length)
        length = 4 * low if high == np.inf else (low + high) / 2 if low else high / 4
    return low
