"""Sweeps of coordinate descent on cross-products, compiled by numba."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numba.extending import register_jitable

from linreg_torch.kernels.compiling import FLAGS, fingerprint, jit
from linreg_torch.penalties import shrink

ROUNDING = 16 * np.finfo(float).eps  # of the terms that a pull is summed from

# Where plain sweeps crawl, going past each coefficient's own minimum arrives sooner.
PLAIN_SWEEPS, OVERSHOOT = 3, 1.35


@register_jitable(**FLAGS)
def _duality_gap(
    state: np.ndarray, l1: np.ndarray, l2: np.ndarray, yy: float
) -> tuple[float, float]:
    """A bound on how far J is above its minimum, and how much of that may be rounding.

    The residuals, scaled down until no column pulls harder than its penalty, give a lower bound
    on J. L2 counts as more rows of the squared error.
    """
    w, pull, xy, spread = state[0], state[1], state[2], state[3]
    terms, smooth, price, work = math.sqrt(yy), yy, 0.0, 0.0
    for j in range(len(l1)):
        terms += spread[j] * abs(w[j])
        smooth += w[j] * (l2[j] * w[j] - xy[j] - pull[j])
        price += l1[j] * abs(w[j])
        work += w[j] * (pull[j] - l2[j] * w[j])
    scale = 1.0
    for j in range(len(l1)):
        allowed, net = l1[j] / 2 + ROUNDING * spread[j] * terms, abs(pull[j] - l2[j] * w[j])
        if scale * net > allowed:
            scale = allowed / net
    gap = (1 - scale) ** 2 * max(smooth, 0.0) + abs(price - 2 * scale * work)
    return gap, 2 * ROUNDING * terms**2


@cache
def compile_sweeps() -> Callable[..., tuple[float, bool]]:
    sources = fingerprint(_duality_gap)

    def sweep(
        gram: np.ndarray,  # mean cross-products; it may be larger than is used
        state: np.ndarray,  # rows: coefficients, pulls (x @ residual), x @ y, and each x's spread
        l1: np.ndarray,
        l2: np.ndarray,
        yy: float,
        tolerance: float,
        most: int,
    ) -> tuple[float, bool]:
        """Returns the duality gap, and whether it is within the tolerance."""
        _ = sources  # numba keys its disk cache on closure values, so an edit recompiles
        w, pull, gap = state[0], state[1], math.inf
        for done in range(most):
            reach = 1.0 if done < PLAIN_SWEEPS else OVERSHOOT
            for j in range(len(l1)):
                if gram[j, j] == 0:
                    continue
                rate = reach / (gram[j, j] + l2[j])
                best = shrink(w[j] + rate * (pull[j] - l2[j] * w[j]), rate * l1[j] / 2)
                best *= abs(best) * state[3, j] > ROUNDING * math.sqrt(yy)
                if best != w[j]:
                    change, w[j], products = best - w[j], best, gram[j]
                    for i in range(len(l1)):
                        pull[i] -= change * products[i]
            gap, rounding = _duality_gap(state, l1, l2, yy)
            if gap <= tolerance + rounding:
                return gap, True
        return gap, False

    return jit(sweep)
