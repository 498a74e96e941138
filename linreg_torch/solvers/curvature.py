"""How sharply the loss bends in descent's coordinates. That decides which steps are stable."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linreg_torch.data.rows import INTERCEPT, Block
from linreg_torch.errors import InputError
from linreg_torch.solvers.coordinates import Coordinates
from linreg_torch.solvers.problem import Problem


@dataclass(frozen=True)
class Curvature:
    """The Hessian of the MSE, `2 x.T x / (n k)`. Each figure is computed on first use."""

    problem: Problem
    coordinates: Coordinates
    placed: Block  # the training rows in those coordinates

    @cached_property
    def _root(self) -> np.ndarray:
        """A small matrix with the same mean cross-products as the placed rows `[x 1]`."""
        optimum = self.problem.optimum
        root = self.coordinates.stretched(optimum.root)
        if not len(root) and not self.problem.intercept:
            raise InputError(
                "Every feature is 0 and there is no intercept: nothing can be trained."
            )
        if not self.problem.intercept:
            return root
        mean = self.coordinates.stretched(optimum.x_centre - self.coordinates.x_centre)
        return np.block([[root, np.zeros((len(root), 1))], [mean, np.ones(1)]])

    @cached_property
    def _axes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if self.coordinates.scaling == "whiten":  # the root is the identity by construction
            identity = np.eye(len(self._root))
            return identity, identity.diagonal(), identity
        return np.linalg.svd(self._root, full_matrices=False)

    @cached_property
    def eigenvalues(self) -> np.ndarray:
        """Largest first. Directions in which the loss is flat are left out."""
        return 2 * self._axes[1] ** 2 / self.problem.train.n_outputs

    @property
    def largest(self) -> float:
        return float(self.eigenvalues[0])

    @property
    def smallest(self) -> float:
        return max(float(self.eigenvalues[-1]), self.largest * np.finfo(float).eps ** 2)

    @cached_property
    def _row_sizes(self) -> np.ndarray:
        x, _, weight = self.placed
        with np.errstate(over="ignore"):
            sizes = np.einsum("nd,nd->n", x, x) + self.problem.intercept
        return sizes if weight is None else sizes * weight

    @cached_property
    def sharpest_row(self) -> float:
        """The largest curvature of any one row's loss."""
        return 2 * float(self._row_sizes.max()) / self.problem.train.n_outputs

    def limit(self, momentum: float) -> float:
        """Full-batch descent converges below this rate and diverges above it."""
        return 2 * (1 + momentum) / self.largest

    def safe_rate(self, batch_size: int, momentum: float) -> float:
        """A rate that even a batch holding the most extreme row does not overshoot."""
        return (1 - momentum) / (self.largest + self.sharpest_row / batch_size)

    def sharpest_column(self) -> str | None:
        """The column that sets the limit. None after whitening, which makes all alike."""
        if self.coordinates.scaling == "whiten":
            return None
        return [*self.problem.names, INTERCEPT][np.abs(self._axes[2][0]).argmax()]

    def extreme_column(self) -> str:
        """The column that does most to make the sharpest row so sharp."""
        row = np.append(self.placed.x[self._row_sizes.argmax()], self.problem.intercept)
        names = np.array(self.problem.names, dtype=object)
        if self.coordinates.scaling == "whiten":
            names = names[self.problem.optimum.independent]
        return [*names, INTERCEPT][np.abs(row).argmax()]

    def gap_by_direction(self, parameters: np.ndarray) -> np.ndarray:
        """The optimum gap at `parameters`, shared out over the directions of `eigenvalues`."""
        optimum = self.problem.optimum
        misses = optimum.misses(self.coordinates.line(parameters))[: len(self._root)]
        return ((self._axes[0].T @ misses) ** 2 / optimum.gap_unit).max(axis=1)
