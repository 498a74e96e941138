"""Least squares in closed form, also when columns are redundant.

Everything follows from a triangular `root` of the joint columns `[x y]`: a small matrix with the
same cross-products as the rows. Cholesky finds it fastest, but squares the condition number. QR
takes over for small tables, and wherever that would cost digits.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linreg_torch.data.rows import Rows
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.summary import Summary, require_finite

SMALL_TABLE_CELLS = 100_000
TEXT_PRECISION = 1e-14  # spreadsheets save 15 digits, so a file is never exact beyond this
CHOLESKY_MARGIN = 2e-3  # a column this near the others' span still leaves about 10 digits
PERFECT_FIT_FLOOR = 1e-6  # of the mean-only loss; without it a perfect fit could never converge


@dataclass(frozen=True)
class Optimum:
    """The least-squares solution, and the shape of the loss around it."""

    x_centre: np.ndarray  # (d,)  the mean, or 0 without an intercept
    y_centre: np.ndarray  # (k,)
    root: np.ndarray  # (rank, d)  root.T @ root is the covariance of x about its centre
    explained: np.ndarray  # (rank, k)  the part of y that the columns span
    losses: np.ndarray  # (k,)  the lowest MSE of each output
    independent: np.ndarray  # (d,)  False for a column that earlier ones determine

    @cached_property
    def whitener(self) -> np.ndarray:
        """(d, rank): turns centred rows into uncorrelated columns of variance 1."""
        whitener = np.zeros(self.root.shape[::-1])
        whitener[self.independent] = np.linalg.inv(self.root[:, self.independent])
        return whitener

    @cached_property
    def relations(self) -> np.ndarray:
        """(rank, redundant): each redundant column as a sum of the independent ones, centred."""
        return self.whitener[self.independent] @ self.root[:, ~self.independent]

    @cached_property
    def line(self) -> Line:
        coefficients = np.zeros((len(self.y_centre), len(self.x_centre)))
        triangle = self.root[:, self.independent]
        coefficients[:, self.independent] = np.linalg.solve(triangle, self.explained).T
        return Line(coefficients, self.y_centre - coefficients @ self.x_centre)

    @cached_property
    def x_spread(self) -> np.ndarray:
        return np.linalg.norm(self.root, axis=0)

    @cached_property
    def y_spread(self) -> np.ndarray:
        return np.sqrt(self.losses + (self.explained**2).sum(axis=0))

    @property
    def mean_only_loss(self) -> float:
        return float(np.mean(self.y_spread**2))

    @cached_property
    def gap_unit(self) -> np.ndarray:
        """(k,): the excess loss that counts as a gap of 1."""
        mean_only = np.where(self.y_spread > 0, self.y_spread, self.y_centre) ** 2
        unit = np.maximum(self.losses, PERFECT_FIT_FLOOR * mean_only)
        return np.where(unit > 0, unit, 1.0)

    def misses(self, line: Line) -> np.ndarray:
        """(rank + 1, k): independent parts of the error, whose squares sum to the excess loss."""
        tilt = self.root @ line.coefficients.T - self.explained
        lift = line.coefficients @ self.x_centre + line.intercept - self.y_centre
        return np.concatenate([tilt, lift[None]])

    def measure(self, line: Line) -> tuple[float, float]:
        """The training MSE of `line`, and its relative gap to the optimum in its worst output."""
        excess = (self.misses(line) ** 2).sum(axis=0)
        return float(np.mean(self.losses + excess)), float(np.max(excess / self.gap_unit))

    def without_redundant(self, line: Line) -> Line:
        """The line that fits the training rows as `line` does, with 0 on redundant columns."""
        moved = line.coefficients * self.independent
        moved[:, self.independent] += line.coefficients[:, ~self.independent] @ self.relations.T
        return self._equivalent(line, moved)

    def minimum_norm(self, line: Line) -> Line:
        """The line that fits the training rows as `line` does, with the smallest coefficients."""
        if self.independent.all():
            return line
        span = np.linalg.qr(self.root.T).Q
        smallest = line.coefficients @ span @ span.T
        # Projecting mixes columns of unlike size, so put back what its rounding took from the fit.
        lost = (line.coefficients - smallest) @ self.root.T @ self.whitener.T
        return self._equivalent(line, smallest + lost)

    def _equivalent(self, line: Line, coefficients: np.ndarray) -> Line:
        lift = (line.coefficients - coefficients) @ self.x_centre
        return Line(coefficients, line.intercept + lift)


def solve(rows: Rows, intercept: bool) -> Optimum:
    # Rounding may have moved each column by this share of its size. A direction within it is none.
    blur = np.maximum(2 * np.append(rows.precision, np.zeros(rows.n_outputs)), TEXT_PRECISION)
    with np.errstate(over="ignore", invalid="ignore"):
        if rows.count * rows.n_features > SMALL_TABLE_CELLS and rows.count > rows.n_features:
            summary = Summary.of(rows)
            if optimum := _by_cholesky(summary, rows.n_features, blur, intercept):
                return optimum
            mean = summary.mean
        else:
            mean = _mean(rows)
        return _by_qr(rows, mean * intercept, blur, intercept)


def _mean(rows: Rows) -> np.ndarray:
    sums = [
        block.weights @ np.c_[block.x, block.y, np.ones(len(block.x))] for block in rows.blocks()
    ]
    total = np.sum(sums, axis=0)
    return total[:-1] / total[-1]


def _by_cholesky(summary: Summary, d: int, blur: np.ndarray, intercept: bool) -> Optimum | None:
    """None if a column is too nearly constant or redundant for cross-products to resolve."""
    centre = summary.mean * intercept
    offset = summary.mean - centre
    moments = summary.cross / summary.weight + np.outer(offset, offset)
    spread = np.sqrt(moments.diagonal())
    noise = blur * np.hypot(spread, centre)
    varies = spread > noise
    kept = np.flatnonzero(varies[:d])
    if not len(kept) or not varies[d:].all():
        return None
    try:
        triangle = np.linalg.cholesky(moments[np.ix_(kept, kept)]).T
    except np.linalg.LinAlgError:
        return None
    inverse = np.linalg.inv(triangle)
    if ((10 * noise + CHOLESKY_MARGIN * spread)[kept] @ np.abs(inverse)).max() >= 1:
        return None
    root, explained = np.zeros((len(kept), d)), inverse.T @ moments[kept, d:]
    root[:, kept] = triangle
    losses = (spread[d:] ** 2 - (explained**2).sum(axis=0)).clip(min=0)
    return Optimum(centre[:d], centre[d:], root, explained, losses, varies[:d])


def _by_qr(rows: Rows, centre: np.ndarray, blur: np.ndarray, intercept: bool) -> Optimum:
    d, total = rows.n_features, 0.0
    root: np.ndarray = np.zeros((0, intercept + len(centre)))
    for block in rows.blocks():
        # The column of ones takes up whatever rounding left in the centre.
        ones = np.ones((len(block.x), int(intercept)))
        joint = np.hstack([ones, block.x - centre[:d], block.y - centre[d:]])
        joint *= np.sqrt(block.weights)[:, None]
        total += block.weights.sum()
        root = np.asarray(np.linalg.qr(np.vstack([root, joint]), mode="r"))
    require_finite(root**2)
    if intercept:
        centre, root = centre + root[0, 1:] / root[0, 0], root[1:, 1:]
    root = root / np.sqrt(total)
    spread = np.linalg.norm(root, axis=0)
    noise = blur * np.hypot(spread, centre)
    root[:, spread <= noise] = 0

    basis, independent = _independent_columns(root[:, :d], noise[:d])
    spanned = basis @ root
    # A column depends on earlier ones alone. What it shows of later ones is rounding.
    spanned[:, :d][np.arange(len(basis))[:, None] >= independent.cumsum()] = 0
    losses = ((root[:, d:] - basis.T @ spanned[:, d:]) ** 2).sum(axis=0)
    return Optimum(centre[:d], centre[d:], spanned[:, :d], spanned[:, d:], losses, independent)


def _independent_columns(root: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Going left to right, keep each column that differs from the kept ones by more than noise.

    Returns an orthonormal basis of the kept columns, one vector per row, and which were kept.
    """
    height, d = root.shape
    basis, inverse = np.zeros((height, height)), np.zeros((height, height))
    independent, rank = np.zeros(d, bool), 0
    for column in range(d):
        if rank == height:
            break
        rest, along = root[:, column].copy(), np.zeros(rank)
        for _ in range(2):  # the second pass removes what rounding left of the first
            part = basis[:rank] @ rest
            rest -= part @ basis[:rank]
            along += part
        recipe, distance = inverse[:rank, :rank] @ along, np.linalg.norm(rest)
        if distance > noise[column] + np.abs(recipe) @ noise[independent]:
            basis[rank] = rest / distance
            inverse[: rank + 1, rank] = np.append(-recipe, 1) / distance
            independent[column] = True
            rank += 1
    return basis[:rank], independent
