"""Numeric rows as a re-iterable source of blocks: all that solvers and metrics see of the data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

INTERCEPT = "(intercept)"  # its name wherever it stands among the terms

# Neither is a power of two, at which columns would collide in the cache.
CELLS_PER_BLOCK = 250_000  # 2 MB in float64, so that a block is still cached when it is reused
FEWEST_BLOCK_ROWS = 2000  # wide blocks still have to repay the cost of merging their sums


class Block(NamedTuple):
    x: np.ndarray  # (n, d)
    y: np.ndarray  # (n, k)
    weight: np.ndarray | None  # (n,)

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.x)) if self.weight is None else self.weight

    def take(self, rows: slice | np.ndarray) -> "Block":
        return Block(self.x[rows], self.y[rows], None if self.weight is None else self.weight[rows])


@dataclass(frozen=True)
class Rows:
    count: int
    n_features: int
    n_outputs: int
    blocks: Callable[[], Iterator[Block]]
    precision: np.ndarray  # (d,)  relative rounding of each column as it was given
    whole: Block | None = None  # all the rows, if they already lie in memory as one array

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, weight: np.ndarray | None = None) -> "Rows":
        """View arrays as rows. Only the weights are copied, to give them a mean of 1."""
        whole = Block(x, y.reshape(len(y), -1), None if weight is None else weight / weight.mean())
        count, n_features = x.shape

        def blocks() -> Iterator[Block]:
            return map(whole.take, block_slices(count, n_features))

        precision = np.full(n_features, np.finfo(x.dtype).eps, float)
        return cls(count, n_features, whole.y.shape[1], blocks, precision, whole)


def block_slices(count: int, width: int) -> Iterator[slice]:
    size = max(FEWEST_BLOCK_ROWS, CELLS_PER_BLOCK // max(width, 1))
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
