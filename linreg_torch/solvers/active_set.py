"""Finish a lasso whose columns are too nearly alike for their cross-products to tell apart.

It works by QR on the root of the rows. At fixed signs the minimum is a least-squares solve. A
coefficient that would change sign on the way leaves, and the column that pulls hardest enters.
"""

import numpy as np
from scipy.linalg import solve_triangular

from linreg_torch.penalties import Penalty
from linreg_torch.solvers.optimum import Optimum

JITTER, ROUNDING = 1e-15, 1e-14  # of a column's spread, and of the largest pull that it can have


def finish(optimum: Optimum, output: int, penalty: Penalty, w: np.ndarray) -> tuple[float, bool]:
    """Improve `w` in place. Returns the duality gap, and whether it is down to rounding."""
    root, spread, signs = optimum.root, optimum.x_spread, np.sign(w)
    y, half = optimum.explained[:, output], penalty.l1 / 2
    for _ in range(100 + 10 * len(root)):
        on = np.flatnonzero(signs)
        added = np.diag(np.hypot(np.sqrt(penalty.l2[on]), JITTER * spread[on]))
        basis, triangle = np.linalg.qr(np.vstack([root[:, on], added]))
        basis = basis[: len(root)]
        fitted = y @ basis - solve_triangular(triangle, (half * signs)[on], trans="T")
        step = solve_triangular(triangle, fitted) - w[on]
        crosses = (signs[on] * (w[on] + step) < 0) & (half[on] > 0)
        if crosses.any():
            shares = np.where(crosses, -w[on] / np.where(crosses, step, 1), np.inf)
            w[on] += shares.min() * step
            w[on[shares.argmin()]] = signs[on[shares.argmin()]] = 0
            continue
        w[on] += step
        residual = y - basis @ fitted  # from the coefficients, it would cancel
        pull = residual @ root * (signs == 0)
        excess = (np.abs(pull) - half) / np.where(spread > 0, spread, np.inf)
        if excess.max() <= ROUNDING * np.linalg.norm(y):
            beyond = (excess > 0) & (half > 0)
            short = 1 - (half[beyond] / np.abs(pull[beyond])).min(initial=1)
            return short * (penalty.value(w).sum() + short * residual @ residual), True
        signs[excess.argmax()] = np.sign(pull[excess.argmax()])
    return float(penalty.value(w).sum() + np.sum((y - root @ w) ** 2)), False
