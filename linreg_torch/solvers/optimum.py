"""The least-squares solution, and the shape of the loss around it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linreg_torch.solvers.line import Line

ROUNDING, SAME_FIT = 1e-13, 1e-9


@dataclass(frozen=True)
class Optimum:
    x_centre: np.ndarray  # (d,)  the mean, or 0 without an intercept
    y_centre: np.ndarray  # (k,)
    root: np.ndarray  # (rank, d)  root.T @ root is the covariance of x about its centre
    explained: np.ndarray  # (rank, k)  the part of y that the columns span
    losses: np.ndarray  # (k,)  the lowest MSE of each output
    independent: np.ndarray  # (d,)  False for a column that earlier ones determine
    inverse: np.ndarray  # (rank, rank)  of the independent columns of the root
    line: Line
    remainder: Line | None = None  # what float64 could not hold of a refined line

    @cached_property
    def whitener(self) -> np.ndarray:
        """(d, rank): turns centred rows into uncorrelated columns of variance 1."""
        whitener = np.zeros(self.root.shape[::-1])
        whitener[self.independent] = self.inverse
        return whitener

    @cached_property
    def relations(self) -> np.ndarray:
        """(rank, redundant): each redundant column as a sum of the independent ones, centred."""
        factors, spread = self.inverse @ self.root[:, ~self.independent], self.x_spread
        parts = np.abs(factors) * spread[self.independent, None]
        # A large column's rounding would otherwise seem to tie it to every small one.
        return factors * (parts > ROUNDING * spread[~self.independent])

    def span(self, scale: np.ndarray) -> np.ndarray:
        """(d, rank): an orthonormal basis of the rows, with each column multiplied by `scale`."""
        order = np.argsort(~self.independent, kind="stable")
        rows = np.vstack([np.eye(len(self.root)), self.relations.T]) * scale[order, None]
        return np.linalg.qr(rows).Q[order.argsort()]

    @cached_property
    def x_spread(self) -> np.ndarray:
        return np.sqrt(np.einsum("ij,ij->j", self.root, self.root))

    @cached_property
    def y_spread(self) -> np.ndarray:
        return np.sqrt(self.losses + (self.explained**2).sum(axis=0))

    def of_output(self, k: int) -> "Optimum":
        one = slice(k, k + 1)
        return replace(
            self,
            y_centre=self.y_centre[one],
            explained=self.explained[:, one],
            losses=self.losses[one],
            line=Line(*(part[one] for part in self.line)),
            remainder=None,
        )

    def misses(self, line: Line) -> np.ndarray:
        """(rank + 1, k): independent parts of the error, whose squares sum to the excess loss."""
        tilt = self.root @ line.coefficients.T - self.explained
        lift = line.coefficients @ self.x_centre + line.intercept - self.y_centre
        return np.concatenate([tilt, lift[None]])

    def without_redundant(self, line: Line) -> Line:
        """The line that fits the training rows as `line` does, with 0 on redundant columns."""
        if not line.coefficients[:, ~self.independent].any():
            return line
        moved = line.coefficients * self.independent
        moved[:, self.independent] += line.coefficients[:, ~self.independent] @ self.relations.T
        return self._equivalent(line, moved)

    def minimum_norm(self, line: Line) -> Line:
        """The line that fits the training rows as `line` does, with the smallest coefficients."""
        if self.independent.all():
            return line
        span = self.span(np.ones(len(self.independent)))
        smallest = line.coefficients @ span @ span.T
        # Projecting mixes columns of unlike size, so put back what its rounding took from the fit.
        lost = (line.coefficients - smallest) @ self.root.T @ self.whitener.T
        smallest += lost
        # Among wildly unlike sizes even that fails, and the fit matters more than the norm.
        blur = np.finfo(float).eps * np.abs(smallest) @ self.x_spread
        drift = np.linalg.norm((line.coefficients - smallest) @ self.root.T, axis=1) + blur
        is_same = drift <= SAME_FIT * (self.y_spread + np.abs(line.coefficients) @ self.x_spread)
        return self._equivalent(line, np.where(is_same[:, None], smallest, line.coefficients))

    def _equivalent(self, line: Line, coefficients: np.ndarray) -> Line:
        lift = (line.coefficients - coefficients) @ self.x_centre
        return Line(coefficients, line.intercept + lift)
