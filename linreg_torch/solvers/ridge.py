"""Ridge: least squares with an L2 penalty, at one strength or along a whole path."""

from functools import partial

import numpy as np

from linreg_torch.data.rows import Block
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.problem import Problem
from linreg_torch.solvers.threads import over_blocks
from linreg_torch.solvers.triangles import safe_cholesky

FULL_LEVERAGE = 1e-10  # a row this close to a leverage of 1 is fitted exactly, but for rounding


def ridge(problem: Problem, l2: float) -> Line:
    """By Cholesky on the columns or the rows, whichever are fewer. If that is unsafe, by SVD."""
    moments, d = problem.moments, problem.train.n_features
    kept, price = moments.spread[:d] > 0, l2 * problem.penalty_units**2
    coefficients = np.zeros((problem.train.n_outputs, d))
    if moments.products is not None:
        if factors := safe_cholesky(moments.products[:d, :d][kept][:, kept] + np.diag(price[kept])):
            coefficients[:, kept] = moments.xy[kept].T @ factors[1] @ factors[1].T
            return moments.line(coefficients)
    elif moments.columns is not None and price[kept].all():
        scale = 1 / np.sqrt(np.where(kept, price, np.inf))
        x, y = moments.columns[:d] * scale[:, None], moments.columns[d:]
        if factors := safe_cholesky(x.T @ x + np.eye(x.shape[1])):
            return moments.line(y @ factors[1] @ factors[1].T @ x.T * scale)
    return Line(*(part[0] for part in ridge_path(problem, np.array([l2]))))


def ridge_path(problem: Problem, strengths: np.ndarray) -> Line:
    """Coefficients of shape (strengths, k, d)."""
    directions, spreads, explained = problem.axes
    kept_share = spreads / (spreads**2 + strengths[:, None])
    along = (kept_share[:, None] * explained.T).reshape(len(strengths) * explained.shape[1], -1)
    return problem.moments.line((along @ directions.T).reshape(len(strengths), -1, len(directions)))


def left_out_errors(problem: Problem, strengths: np.ndarray, block: Block) -> np.ndarray:
    """(n, strengths, k): each row's residual under the ridge fit that leaves that row out.

    It is the residual over 1 minus the leverage. Both are split into the part that least squares
    has and the part that the penalty adds, so that neither cancels when a row is fitted exactly.
    """
    (directions, spreads, explained), optimum = problem.axes, problem.optimum
    share = block.weights / problem.training.weight
    along = (block.x - optimum.x_centre) @ (directions / spreads)
    residual = block.y - optimum.y_centre - along @ explained
    given_up = strengths / (spreads[:, None] ** 2 + strengths)  # (rank, strengths)
    added = along @ (given_up[:, :, None] * explained[:, None]).reshape(len(spreads), -1)
    errors = added.reshape(len(share), len(strengths), -1)
    np.square(along, out=along)
    free = 1 - share * (along.sum(axis=1) + problem.intercept)
    is_free = free > FULL_LEVERAGE
    errors += (residual * is_free[:, None])[:, None]
    rest = along @ given_up
    rest *= share[:, None]
    rest += (free * is_free)[:, None]
    errors /= rest[:, :, None]
    return errors


def leave_one_out(problem: Problem, strengths: np.ndarray) -> np.ndarray:
    """(strengths, k): the mean squared error of predicting each row from all the others."""

    def total(errors_of: partial[np.ndarray], block: Block) -> np.ndarray:
        block = block.counting()
        errors = errors_of(block).reshape(len(block.x), len(strengths) * block.y.shape[1])
        return block.weights @ np.square(errors, out=errors)

    _ = problem.axes, problem.training.weight  # before the threads all ask for them
    of_block = partial(total, partial(left_out_errors, problem, strengths))
    totals = np.sum(list(over_blocks(of_block, problem.train)), axis=0)
    return totals.reshape(len(strengths), -1) / problem.training.weight
