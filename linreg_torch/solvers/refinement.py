"""Win back the digits that a least-squares solve lost.

The residuals, and their products with the columns, are formed in extra precision. What they show
of the error is solved for with the factor at hand, and taken off.
"""

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from linreg_torch.data.rows import Block, Rows
from linreg_torch.solvers import precise
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.optimum import Optimum
from linreg_torch.solvers.threads import reduced

MOST_PASSES = 8
SETTLED = 1e-12  # after a correction this small, the next would be about its square

Sums = tuple[precise.Pair, np.ndarray, float]  # of pulls, of squared residuals and of weights


def refined(optimum: Optimum, rows: Rows, intercept: bool) -> Optimum:
    whitener, centre = optimum.whitener, optimum.x_centre
    reach = np.append(np.hypot(optimum.x_spread, centre), 1)[:, None]
    high = np.vstack([optimum.line.coefficients.T, optimum.line.intercept])  # (d + 1, k)
    low, last_change = np.zeros_like(high), np.inf
    checked, lowest = optimum, np.full(rows.n_outputs, np.inf)
    for _ in range(MOST_PASSES):
        pulls, squares = _residual_moments(rows, high, low)
        if not (squares <= lowest * (1 + 1e-9) + (1e-14 * optimum.y_spread) ** 2).all():
            return checked  # the factor is too far off to be a guide
        checked, lowest = replace(optimum, losses=squares), squares
        lift = pulls[-1] * intercept
        tilt = whitener.T @ (pulls[:-1] - centre[:, None] * lift)
        step = np.vstack([whitener @ tilt, lift - centre @ whitener @ tilt])
        size = np.abs(reach * high).max(axis=0) + optimum.y_spread
        change = (np.abs(reach * step) / np.where(size > 0, size, 1)).max()
        if not change < last_change:  # the extra precision is used up
            return checked
        high, low = precise.add(high, low + step)
        losses, last_change = (squares - (tilt**2).sum(axis=0) - lift**2).clip(min=0), change
        line, remainder = (Line(part[:-1].T, part[-1]) for part in (high, low))
        optimum = replace(optimum, losses=losses, line=line, remainder=remainder)
        if change < SETTLED:
            return optimum
    return checked


def _residual_moments(rows: Rows, high: np.ndarray, low: np.ndarray) -> precise.Pair:
    """The mean products of the residuals with `[x 1]`, (d + 1, k), and with themselves, (k,)."""
    identity = np.eye(rows.n_outputs)
    to_residual = np.vstack([-high, identity]), np.vstack([-low, 0 * identity])
    of_block = partial(_of_block, to_residual)
    (pulls, lost), squares, total = reduced(of_block, rows, partial(reduce, _added))
    return (pulls + lost)[: len(high)] / total, squares / total


def _added(first: Sums, second: Sums) -> Sums:
    ((pulls, lost), squares, total), ((pull, rest), square, weight) = first, second
    pulls, rounding = precise.add(pulls, pull)
    return (pulls, lost + (rounding + rest)), squares + square, total + weight


def _of_block(to_residual: precise.Pair, block: Block) -> Sums:
    x, y, _ = block = block.counting()
    if not len(x):
        return (0 * to_residual[0],) * 2, np.zeros(y.shape[1]), 0.0
    joint = np.ones((len(to_residual[0]), len(x)))
    joint[: x.shape[1]], joint[x.shape[1] + 1 :] = x.T, y.T
    columns, weight = precise.PreciseMatrix(joint), block.weights
    high, low = columns.transposed_times(*to_residual)
    pulls = columns.times(high * weight[:, None], low * weight[:, None])
    return pulls, weight @ high**2, weight.sum()
