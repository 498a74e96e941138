"""The squared error as a quadratic in the coefficients, once the intercept is taken care of."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linreg_torch.data.rows import Rows
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.summary import Summary, require_finite


@dataclass(frozen=True)
class Moments:
    """Mean products of the joint columns `[x y]` about their centre.

    A tall table holds them all in `products`. A wide one holds its `columns`, which are smaller.
    A column that varies by no more than its rounding counts as constant.
    """

    d: int
    is_centred: bool
    centre: np.ndarray  # (d + k,)  the mean, or 0 without an intercept
    spread: np.ndarray  # (d + k,)  about the centre
    deviation: np.ndarray  # (d,)  about the mean, which is what a penalty goes by
    products: np.ndarray | None  # (d + k, d + k)
    columns: np.ndarray | None  # (d + k, n)  products = columns @ columns.T

    @classmethod
    def of_summary(cls, summary: Summary, rows: Rows, intercept: bool) -> "Moments":
        products, mean = summary.cross / summary.weight, summary.mean
        deviation = _beyond_noise(products.diagonal(), mean, rows)
        products[deviation == 0] = products[:, deviation == 0] = 0
        if not intercept:
            products += np.outer(mean, mean)
        d, spread = rows.n_features, np.sqrt(products.diagonal())
        return cls(d, intercept, mean * intercept, spread, deviation[:d], products, None)

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def of_rows(cls, rows: Rows, intercept: bool) -> "Moments":
        block, d = rows.gathered().counting(), rows.n_features
        share = block.weights / block.weights.sum()
        mean = np.append(share @ block.x, share @ block.y)
        columns = block.about(mean).T
        columns *= np.sqrt(share)
        deviation = _beyond_noise(np.einsum("dn,dn->d", columns, columns), mean, rows)
        columns[deviation == 0] = 0
        if not intercept:
            columns += mean[:, None] * (np.sqrt(share) if np.ptp(share) else np.sqrt(share[0]))
        spread = np.hypot(deviation, mean * (not intercept))
        return cls(d, intercept, mean * intercept, spread, deviation[:d], None, columns)

    @cached_property
    def xy(self) -> np.ndarray:
        """(d, k)"""
        if self.products is not None:
            return self.products[: self.d, self.d :]
        assert self.columns is not None
        return self.columns[: self.d] @ self.columns[self.d :].T

    def row_products(self, scale: np.ndarray) -> np.ndarray:
        """(n, n): a wide table's products between rows, with each column multiplied by `scale`."""
        if (scale == 1).all():
            return self._raw_row_products
        assert self.columns is not None
        x = self.columns[: self.d] * scale[:, None]
        return x.T @ x

    @cached_property
    def _raw_row_products(self) -> np.ndarray:
        assert self.columns is not None
        return self.columns[: self.d].T @ self.columns[: self.d]

    def among(self, kept: np.ndarray) -> np.ndarray:
        """A tall table's products among the `kept` columns of x. It may be a view."""
        assert self.products is not None
        products = self.products[: self.d, : self.d]
        return products if kept.all() else products[np.ix_(kept, kept)]

    def line(self, coefficients: np.ndarray) -> Line:
        """Add the best intercept to coefficients of shape (..., k, d)."""
        return Line(coefficients, self.centre[self.d :] - coefficients @ self.centre[: self.d])


def _beyond_noise(variance: np.ndarray, mean: np.ndarray, rows: Rows) -> np.ndarray:
    require_finite(variance)
    deviation = np.sqrt(variance.clip(min=0))
    return np.where(deviation > rows.blur * np.hypot(deviation, mean), deviation, 0)
