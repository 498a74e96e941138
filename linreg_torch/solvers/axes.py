"""The principal axes of the columns, each in the unit that a penalty prices it by.

Along them the columns are uncorrelated and an L2 penalty acts on each alone, so one decomposition
gives ridge at every strength.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linreg_torch.data.rows import Block
from linreg_torch.solvers.moments import Moments
from linreg_torch.solvers.optimum import Optimum

# A constant column that stands in for the intercept is free of penalty. This is as good as free.
FREE_UNIT = 1e-6
MOST_UNEVEN = 1e4
FLATTEST = 1e-6  # of the largest variance; products that resolve it leave about 10 digits


@dataclass(frozen=True)
class Axes:
    x_centre: np.ndarray
    spreads: np.ndarray  # (rank,)  of the rows along each axis
    explained: np.ndarray  # (rank, k)  the part of y along each
    find_directions: Callable[[], np.ndarray]
    of_rows: np.ndarray | None = None  # (n, rank)  where a wide table's own rows lie, weighted

    @classmethod
    def of(cls, moments: Moments, units: np.ndarray, optimum: Callable[[], Optimum]) -> "Axes":
        """From products if they are safe, which is several times faster than from their root."""
        d, centre = moments.d, moments.centre[: moments.d]
        units = np.where(units > 0, units, FREE_UNIT * moments.spread[:d])
        scale = 1 / np.where(moments.spread[:d] > 0, units, np.inf)
        if moments.products is not None:
            products = moments.products[:d, :d] * np.outer(scale, scale)
            if found := _resolved(products, flat=int((scale == 0).sum())):
                spreads, directions = found[0], found[1] * scale[:, None]
                return cls(
                    centre, spreads, (directions / spreads).T @ moments.xy, lambda: directions
                )
        elif moments.columns is not None:
            x, y = moments.columns[:d], moments.columns[d:]
            if found := _resolved(moments.row_products(scale), flat=int(moments.is_centred)):
                spreads, rows = found
                return cls(
                    centre,
                    spreads,
                    (y @ rows).T,
                    lambda: x @ (rows / spreads) * scale[:, None] ** 2,
                    rows,
                )
        exact = optimum()
        root, span = exact.root * scale, None
        if moments.products is not None and not exact.independent.all():
            root = root @ (span := exact.span(scale))
        left, spreads, right = _decomposed(root)
        directions = (right if span is None else span @ right) * scale[:, None]
        return cls(exact.x_centre, spreads, left.T @ exact.explained, lambda: directions)

    @cached_property
    def directions(self) -> np.ndarray:
        """(d, rank): for each axis, the coefficients whose L2 penalty is 1."""
        return self.find_directions()

    def along(self, block: Block) -> np.ndarray:
        """(n, rank): training rows on the axes, each axis in units of its spread."""
        weights = block.weights
        if self.of_rows is not None and len(weights) == len(self.of_rows) and weights.all():
            return self.of_rows * np.sqrt(weights.sum() / weights)[:, None]
        return (block.x - self.x_centre) @ (self.directions / self.spreads)


def _resolved(products: np.ndarray, flat: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Spreads and eigenvectors, without the `flat` ones. None if any other is nearly flat too."""
    variances, vectors = np.linalg.eigh(products)
    if not (variances[flat:] > FLATTEST * variances[-1]).all():
        return None
    return np.sqrt(variances[flat:]), vectors[:, flat:]


def _decomposed(root: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The SVD. The usual one loses small columns beside large ones, and Jacobi's does not."""
    sizes = np.linalg.norm(root, axis=0)
    if sizes.max(initial=0) <= MOST_UNEVEN * sizes[sizes > 0].min(initial=np.inf):
        right, spreads, left = np.linalg.svd(root.T, full_matrices=False)
        return left.T, spreads, right
    from scipy.linalg.lapack import dgejsv

    is_square, with_both_pivots = len(root) == root.shape[1], 2
    spreads, u, v, work, _, _ = dgejsv(
        root if is_square else root.T, joba=with_both_pivots, jobr=0, jobp=0
    )
    spreads *= work[0] / work[1]
    return (u, spreads, v) if is_square else (v, spreads, u)
