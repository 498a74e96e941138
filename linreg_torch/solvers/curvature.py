"""How sharply the loss bends in descent's coordinates. That decides which steps are stable."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linreg_torch.data.rows import INTERCEPT, Block
from linreg_torch.errors import InputError
from linreg_torch.solvers.coordinates import Coordinates
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.placed import Placed
from linreg_torch.solvers.problem import Problem

MOST_STACKED = 1000  # columns of a wide table; beyond them, the L2 penalty is bounded, not solved


@dataclass(frozen=True)
class Curvature:
    """The Hessian of the MSE and the L2 penalty. Each figure is computed on first use.

    Huber's loss bends no more than the MSE does.
    """

    objective: Objective
    coordinates: Coordinates
    placed: Placed  # the training rows in those coordinates

    @property
    def problem(self) -> Problem:
        return self.objective.problem

    @cached_property
    def _root(self) -> np.ndarray:
        """A small matrix with the same mean cross-products as the placed rows `[x 1]`."""
        optimum = self.problem.optimum
        root = self.coordinates.stretched(optimum.root)
        if not len(root) and not self.problem.intercept:
            raise InputError(
                "Every feature is 0 and there is no intercept: nothing can be trained."
            )
        if self.stiffness and not self._is_too_wide_to_stack:
            root = np.vstack([root, np.diag(np.sqrt(self.coordinates.penalty.l2.max(axis=0)))])
        if not self.problem.intercept:
            return root
        mean = self.coordinates.stretched(optimum.x_centre - self.coordinates.x_centre)
        return np.block([[root, np.zeros((len(root), 1))], [mean, np.ones(1)]])

    @property
    def _is_too_wide_to_stack(self) -> bool:
        return self.coordinates.width > max(MOST_STACKED, self.problem.train.count)

    @cached_property
    def stiffness(self) -> float:
        """The largest curvature of the L2 penalty alone."""
        l2 = self.coordinates.penalty.l2
        return 2 * float(l2.max(initial=0)) / len(l2)

    @cached_property
    def _axes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        coordinates = self.coordinates
        if coordinates.scaling == "whiten":  # the root is diagonal by construction
            identity, squares = np.eye(self._root.shape[1]), np.ones(self._root.shape[1])
            squares[: coordinates.width] = coordinates.mean_squares + coordinates.penalty.l2.max(0)
            return identity, np.sqrt(np.sort(squares)[::-1]), identity
        return np.linalg.svd(self._root, full_matrices=False)

    @cached_property
    def eigenvalues(self) -> np.ndarray:
        """Largest first. Directions in which the loss is flat are left out."""
        unstacked = self.stiffness * self._is_too_wide_to_stack
        return 2 * self._axes[1] ** 2 / self.problem.train.n_outputs + unstacked

    @property
    def largest(self) -> float:
        return float(self.eigenvalues[0])

    @property
    def smallest(self) -> float:
        return max(float(self.eigenvalues[-1]), self.largest * np.finfo(float).eps ** 2)

    @cached_property
    def _largest_row(self) -> tuple[float, np.ndarray]:
        @np.errstate(over="ignore")
        def of(block: Block) -> tuple[float, np.ndarray]:
            sizes = np.einsum("nd,nd->n", block.x, block.x) + self.problem.intercept
            sizes = sizes if block.weight is None else sizes * block.weight
            return float(sizes.max()), block.x[sizes.argmax()].copy()

        return max(self.placed.over(of), key=lambda found: found[0])

    @property
    def sharpest_row(self) -> float:
        """The largest curvature of any one row's loss."""
        return 2 * self._largest_row[0] / self.problem.train.n_outputs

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
        row = np.append(self._largest_row[1], self.problem.intercept)
        names = np.array(self.problem.names, dtype=object)
        if self.coordinates.scaling == "whiten" and self.stiffness:
            pulls = self.coordinates.stretch * self.problem.optimum.x_spread[:, None]
            names = names[np.abs(pulls).argmax(axis=0)]
        elif self.coordinates.scaling == "whiten":
            names = names[self.problem.optimum.independent]
        return [*names, INTERCEPT][np.abs(row).argmax()]

    def gap_by_direction(self, parameters: np.ndarray) -> np.ndarray:
        """The gap to least squares at `parameters`, shared over the directions of `eigenvalues`."""
        optimum = self.problem.optimum
        misses = optimum.misses(self.coordinates.line(parameters))[: len(self._root)]
        return ((self._axes[0].T @ misses) ** 2 / self.objective.gap_unit).max(axis=1)
