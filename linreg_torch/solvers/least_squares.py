"""Least squares in closed form, also when columns are redundant.

Everything follows from a triangular `root` of the joint columns `[x y]`: a small matrix with the
same cross-products as the rows. Cholesky finds it fastest, but squares the condition number. A
second pass takes over where that would cost digits, and refinement wins back what is still lost.
"""

import numpy as np

from linreg_torch.data.rows import Rows
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.moments import Moments
from linreg_torch.solvers.optimum import Optimum
from linreg_torch.solvers.refinement import refined
from linreg_torch.solvers.roots import joint_root
from linreg_torch.solvers.triangles import safe_cholesky

SMALL_TABLE_CELLS = 30_000  # always refined: even a mild table can lose three digits
ACCEPTED_ERROR = 1e-11  # of a coefficient, or of its standard error if that is larger
EPSILON = np.finfo(float).eps


@np.errstate(over="ignore", invalid="ignore")
def solve(rows: Rows, moments: Moments, intercept: bool) -> Optimum:
    by_cholesky = _by_cholesky(moments, rows.blur)
    optimum = by_cholesky or _by_root(rows, *joint_root(rows, moments))
    is_small = rows.count * rows.n_features <= SMALL_TABLE_CELLS
    if is_small or _is_in_doubt(optimum, rows.count, squared=by_cholesky is not None):
        return refined(optimum, rows, intercept)
    return optimum


def _is_in_doubt(optimum: Optimum, count: int, squared: bool) -> bool:
    """Whether rounding may have moved a coefficient or the intercept by more than is accepted."""
    line, kept, noise = optimum.line, optimum.independent, np.sqrt(optimum.losses)
    spread, centre = optimum.x_spread[kept], optimum.x_centre[kept]
    # How far each coefficient, and last the intercept, moves with the data.
    leverage = np.sqrt(np.einsum("ij,ij->i", optimum.inverse, optimum.inverse))
    condition = (spread * leverage).max(initial=1)
    leverage = np.append(leverage, np.linalg.norm(centre @ optimum.inverse))
    terms = np.linalg.norm(line.coefficients[:, kept] * spread, axis=1) + optimum.y_spread
    error = EPSILON * np.outer(
        leverage, terms * condition if squared else terms + noise * condition
    )
    error[-1] += EPSILON * np.linalg.norm(line.coefficients[:, kept] * centre, axis=1)
    size = np.abs(np.vstack([line.coefficients.T[kept], line.intercept]))
    standard_error = np.outer(leverage, noise) / np.sqrt(count)
    loss_has_cancelled = squared and (noise < 1e-3 * terms).any()
    return bool(loss_has_cancelled or (error > ACCEPTED_ERROR * (size + standard_error)).any())


def _by_cholesky(moments: Moments, blur: np.ndarray) -> Optimum | None:
    if moments.products is None:
        return None
    d, spread = moments.d, moments.spread
    kept, noise = spread[:d] > 0, (blur * np.hypot(spread, moments.centre))[:d]
    if not (factors := safe_cholesky(moments.among(kept), noise[kept])):
        return None
    triangle, inverse = factors
    root, explained = triangle, inverse.T @ moments.xy[kept]
    if not kept.all():
        root = np.zeros((len(triangle), d))
        root[:, kept] = triangle
    losses = (spread[d:] ** 2 - (explained**2).sum(axis=0)).clip(min=0)
    return _optimum(moments.centre, root, explained, losses, kept, inverse)


def _by_root(rows: Rows, centre: np.ndarray, root: np.ndarray) -> Optimum:
    d, spread = rows.n_features, np.linalg.norm(root, axis=0)
    noise = rows.blur * np.hypot(spread, centre)
    root[:, spread <= noise] = 0

    basis, independent = _independent_columns(root[:, :d], noise[:d])
    spanned = basis @ root
    # A column depends on earlier ones alone. What it shows of later ones is rounding.
    spanned[:, :d][np.arange(len(basis))[:, None] >= independent.cumsum()] = 0
    losses = ((root[:, d:] - basis.T @ spanned[:, d:]) ** 2).sum(axis=0)
    inverse = np.linalg.inv(np.triu(spanned[:, :d][:, independent]))
    return _optimum(centre, spanned[:, :d], spanned[:, d:], losses, independent, inverse)


def _optimum(
    centre: np.ndarray,
    root: np.ndarray,
    explained: np.ndarray,
    losses: np.ndarray,
    independent: np.ndarray,
    inverse: np.ndarray,
) -> Optimum:
    d = len(independent)
    coefficients = np.zeros((len(losses), d))
    coefficients[:, independent] = (inverse @ explained).T
    line = Line(coefficients, centre[d:] - coefficients @ centre[:d])
    return Optimum(centre[:d], centre[d:], root, explained, losses, independent, inverse, line)


def _independent_columns(root: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, ...]:
    """Going left to right, keep each column that differs from the kept ones by more than noise.

    Returns an orthonormal basis of the kept columns, one vector per row, and which were kept.
    """
    (height, d), rank = root.shape, _leading_run(root.diagonal() != 0)
    basis, inverse = np.eye(height), np.zeros((height, height))
    # Up to the first redundant column, the root is that triangle already.
    leading = np.linalg.inv(root[:rank, :rank])
    rank = _leading_run(np.linalg.norm(noise[:rank, None] * leading, axis=0) < 1)
    inverse[:rank, :rank], independent = leading[:rank, :rank], np.arange(d) < rank
    for column in range(rank, d):
        if rank == height:
            break
        rest, along = root[:, column].copy(), np.zeros(rank)
        for _ in range(2):  # the second pass removes what rounding left of the first
            part = basis[:rank] @ rest
            rest -= part @ basis[:rank]
            along += part
        recipe, distance = inverse[:rank, :rank] @ along, np.linalg.norm(rest)
        if distance > np.hypot(noise[column], np.linalg.norm(recipe * noise[independent])):
            basis[rank] = rest / distance
            inverse[: rank + 1, rank] = np.append(-recipe, 1) / distance
            independent[column] = True
            rank += 1
    return basis[:rank], independent


def _leading_run(passes: np.ndarray) -> int:
    return int(np.append(passes, False).argmin())
