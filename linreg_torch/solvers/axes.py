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
        right, spreads, left = np.linalg.svd((exact.root * scale).T, full_matrices=False)
        return cls(exact.x_centre, spreads, left @ exact.explained, lambda: right * scale[:, None])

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
