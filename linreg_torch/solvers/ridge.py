"""Ridge: least squares with an L2 penalty, at one strength or along a whole path."""

import numpy as np

from linreg_torch.data.rows import Block
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.problem import Problem
from linreg_torch.solvers.threads import added_up
from linreg_torch.solvers.triangles import unit_diagonal

LEAST_EIGENVALUE, LEAST_UNPENALISED = 1e-7, 1e-4  # of products scaled to a diagonal of 1
FULL_LEVERAGE = 1e-10  # a row this close to a leverage of 1 is fitted exactly, but for rounding


def ridge(problem: Problem, l2: float) -> Line:
    return by_cholesky(problem, l2) or ridge_path(problem, np.array([l2])).at(0)


def by_cholesky(problem: Problem, l2: float) -> Line | None:
    """On the columns or on the rows, whichever are fewer. None if that would lose too many digits.

    On the rows, `l2=0` gives the smallest coefficients that fit them exactly.
    """
    moments, d, units = problem.moments, problem.train.n_features, problem.penalty_units
    kept, coefficients = moments.spread[:d] > 0, np.zeros((problem.train.n_outputs, d))
    if moments.columns is None:
        solved = _solved(moments.among(kept), l2 * units[kept] ** 2, moments.xy[kept])
        if solved is not None:
            coefficients[:, kept] = solved.T
    elif units[kept].all():
        scale = 1 / np.where(kept, units, 1)
        products = moments.row_products(scale)
        if problem.intercept:  # centred rows leave one direction empty, and y has no part in it
            empty = np.sqrt(problem.training.whole.weights / problem.training.weight)
            products = products + np.outer(empty, empty * products.diagonal().mean())
        if (solved := _solved(products, l2, moments.columns[d:].T)) is not None:
            coefficients = (moments.columns[:d] @ solved).T * scale**2
    else:
        solved = None
    return None if solved is None else moments.line(coefficients)


def _solved(products: np.ndarray, added: np.ndarray | float, y: np.ndarray) -> np.ndarray | None:
    from scipy.linalg import lapack

    if not len(products):
        return y
    scaled, size = unit_diagonal(products, added)
    try:
        upper = np.linalg.cholesky(scaled).T
    except np.linalg.LinAlgError:
        return None
    # With 1 for the matrix's norm, the estimate is that of its smallest eigenvalue.
    if lapack.dpocon(upper, 1.0)[0] < (LEAST_EIGENVALUE if np.any(added) else LEAST_UNPENALISED):
        return None
    return lapack.dpotrs(upper, y / size[:, None])[0] / size[:, None]


def ridge_path(problem: Problem, strengths: np.ndarray) -> Line:
    """Coefficients of shape (strengths, k, d)."""
    axes = problem.axes
    directions, spreads, explained = axes.directions, axes.spreads, axes.explained
    kept_share = spreads / (spreads**2 + strengths[:, None])
    along = (kept_share[:, None] * explained.T).reshape(
        len(strengths) * explained.shape[1], len(spreads)
    )
    return problem.moments.line((along @ directions.T).reshape(len(strengths), -1, len(directions)))


def left_out_errors(problem: Problem, strengths: np.ndarray, block: Block) -> np.ndarray:
    """(n, strengths, k): each row's residual under the ridge fit that leaves that row out.

    It is the residual over 1 minus the leverage. Both are split into the part that least squares
    has and the part that the penalty adds, so that neither cancels when a row is fitted exactly.
    """
    axes = problem.axes
    spreads, explained, along = axes.spreads, axes.explained, axes.along(block)
    share = block.weights / problem.training.weight
    residual = block.y - problem.moments.centre[block.x.shape[1] :] - along @ explained
    given_up = strengths / (spreads[:, None] ** 2 + strengths)  # (rank, strengths)
    errors = np.tensordot(along, given_up[:, :, None] * explained[:, None], 1)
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

    def total(block: Block) -> np.ndarray:
        block = block.counting()
        errors = left_out_errors(problem, strengths, block).reshape(
            len(block.x), len(strengths) * block.y.shape[1]
        )
        return block.weights @ np.square(errors, out=errors)

    _ = problem.axes, problem.training.weight  # before the threads all ask for them
    totals = added_up(total, problem.train)
    return totals.reshape(len(strengths), -1) / problem.training.weight
