"""Least squares on a sample of the rows, on which a change to the model can be tried at once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linreg_torch.stats.survey import NO_ROOM

FLAT = 1e-11  # a direction with less than this share of its columns' squares is rounding


@dataclass(frozen=True, eq=False)
class Refit:
    y: np.ndarray  # (m,)
    root: np.ndarray  # (m,)  of the row weights
    basis: np.ndarray  # (m, size)  orthonormal, and spans the weighted columns

    @classmethod
    def of(
        cls, x: np.ndarray, y: np.ndarray, weight: np.ndarray, intercept: bool = True
    ) -> "Refit":
        root = np.sqrt(weight)
        level = cls(y, root, (root / np.linalg.norm(root))[:, None][:, : int(intercept)])
        return level.extended(x - x[0] if intercept else x)

    @cached_property
    def residual(self) -> np.ndarray:
        """Times the root of the row's weight."""
        return self._rest(self._rest(self.y * self.root))

    @cached_property
    def leverage(self) -> np.ndarray:
        return np.einsum("mp,mp->m", self.basis, self.basis)

    @property
    def fitted(self) -> np.ndarray:
        return self.y - self.residual / self.root

    @property
    def df(self) -> int:
        return len(self.y) - self.basis.shape[1]

    @property
    def is_free(self) -> np.ndarray:
        return self.leverage < 1 - NO_ROOM

    @property
    def standardised(self) -> np.ndarray:
        """The residuals of the free rows, freed of their leverage."""
        return self.residual[self.is_free] / np.sqrt(1 - self.leverage[self.is_free])

    @property
    def left_out(self) -> np.ndarray:
        """Each row as the other rows predict it."""
        return self.y - self.residual / self.root / (1 - self.leverage).clip(min=NO_ROOM)

    def new_directions(self, columns: np.ndarray) -> np.ndarray:
        """(m, k): an orthonormal basis of what `columns` add to the present ones."""
        columns = columns / np.abs(columns).max(axis=0, initial=0).clip(min=np.finfo(float).tiny)
        columns *= self.root[:, None]
        columns /= np.linalg.norm(columns, axis=0).clip(min=np.finfo(float).tiny)
        rest = self._rest(columns)
        squares, turns = np.linalg.eigh(rest.T @ rest)
        kept = squares > FLAT * max(1, squares.max(initial=0))
        return rest @ (turns[:, kept] / np.sqrt(squares[kept]))

    def extended(self, columns: np.ndarray) -> "Refit":
        return replace(self, basis=np.hstack([self.basis, self.new_directions(columns)]))

    def logged(self) -> "Refit":
        return replace(self, y=np.log(self.y))

    def _rest(self, values: np.ndarray) -> np.ndarray:
        return values - self.basis @ (self.basis.T @ values)
