"""Numeric rows as a re-iterable source of blocks: all that solvers and metrics see of the data."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from linreg_torch.data.shuffle import is_sampled
from linreg_torch.distributed import ALONE, Team

INTERCEPT = "(intercept)"  # its name wherever it stands among the terms

TEXT_PRECISION = 1e-14  # spreadsheets save 15 digits, so a file is never exact beyond this

CELLS_PER_BLOCK = 400_000  # 3 MB in float64, so that a block is still cached when it is reused
# Wide blocks still have to repay the cost of merging their sums.
FEWEST_BLOCK_ROWS, ROWS_PER_COLUMN, MOST_BLOCK_CELLS = 2500, 7, 8_000_000


class Block(NamedTuple):
    x: np.ndarray  # (n, d)
    y: np.ndarray  # (n, k)
    weight: np.ndarray | None = None  # (n,)

    @classmethod
    def joined(cls, blocks: Iterable["Block"]) -> "Block":
        x, y, weights = zip(*blocks, strict=True)
        weight = None if weights[0] is None else np.concatenate(weights)
        return cls(np.concatenate(x), np.concatenate(y), weight)

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.x)) if self.weight is None else self.weight

    def take(self, rows: slice | np.ndarray) -> "Block":
        return Block(self.x[rows], self.y[rows], None if self.weight is None else self.weight[rows])

    def about(self, centre: np.ndarray, spare: int = 0) -> np.ndarray:
        """`[x y] - centre` in float64, laid out as x is, with `spare` columns left to fill."""
        (n, d), shape = self.x.shape, len(centre) + spare
        by_column = self.x.strides[0] < self.x.strides[1]
        joint = np.empty((shape, n)).T if by_column else np.empty((n, shape))
        with np.errstate():  # it restores the buffer's size; a large buffer costs one more copy
            np.setbufsize(256)
            np.subtract(self.x, centre[:d], out=joint[:, :d])
        np.subtract(self.y, centre[d:], out=joint[:, d : len(centre)])
        return joint

    def counting(self) -> "Block":
        """Without the rows of weight 0, which may hold anything."""
        return self if self.weight is None or self.weight.all() else self.take(self.weight > 0)


@dataclass(frozen=True)
class Rows:
    count: int
    n_features: int
    n_outputs: int
    blocks: Callable[[], Iterator[Block]]
    precision: np.ndarray  # (d,)  relative rounding of each column as it was given
    whole: Block | None = None  # all the rows, if they already lie in memory as one array
    is_streamed: bool = False  # whether they are too many to hold
    team: Team = ALONE  # `blocks` gives this process's share, while `count` is of all
    first: Callable[[], int] = int  # the number of the share's first row
    device: str | None = None  # a GPU to sum products on
    resident: Block | None = None  # all the rows, if x is a tensor that lies there already

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, weight: np.ndarray | None = None) -> "Rows":
        """View arrays as rows. Only the weights are copied, to give them a mean of 1."""
        whole = Block(x, y.reshape(len(y), -1), None if weight is None else weight / weight.mean())
        count, n_features = x.shape

        def blocks() -> Iterator[Block]:
            return map(whole.take, block_slices(count, n_features))

        precision = np.full(n_features, precision_of(x.dtype))
        return cls(count, n_features, whole.y.shape[1], blocks, precision, whole)

    def lying_on_gpu(self, x: Any) -> "Rows":
        """With that tensor for x. Only what needs more than their summary fetches its rows."""
        resident = self.gathered()._replace(x=x)

        def blocks() -> Iterator[Block]:
            parts = map(resident.take, block_slices(self.count, self.n_features))
            return (part._replace(x=part.x.numpy(force=True)) for part in parts)  # type: ignore[attr-defined]

        return replace(self, blocks=blocks, whole=None, device=str(x.device), resident=resident)

    def subset(self, numbers: np.ndarray) -> "Rows":
        """Some of the rows of an array, gathered a block at a time."""
        whole = self.gathered()
        is_span = (np.diff(numbers) == 1).all()
        span = whole.take(slice(numbers[0], numbers[-1] + 1)) if is_span else None

        def blocks() -> Iterator[Block]:
            parts = block_slices(len(numbers), self.n_features)
            return (span.take(part) if span else whole.take(numbers[part]) for part in parts)

        return replace(self, count=len(numbers), blocks=blocks, whole=span)

    def numbered(self) -> Iterator[tuple[np.ndarray, Block]]:
        """Each block with the numbers of its rows, counted through all the shares."""
        start = self.first()
        for block in self.blocks():
            yield np.arange(start, start := start + len(block.x)), block

    def sample(self, most: int) -> "Rows":
        """At most so many of them, and the same ones however they are cut or shared."""
        if self.count <= most:
            return replace(self, is_streamed=False)

        def blocks() -> Iterator[Block]:
            for numbers, block in self.numbered():
                if (chosen := is_sampled(numbers, self.count, most)).any():
                    yield block.take(chosen)

        return Rows(most, self.n_features, self.n_outputs, blocks, self.precision, team=self.team)

    def gathered(self) -> Block:
        """All the rows of every process, in memory."""
        return self.whole or Block.joined(self.team.joined(list(self.blocks())))

    @property
    def is_wide(self) -> bool:
        """The rows are then smaller than their summary would be."""
        return self.count <= self.n_features

    @property
    def blur(self) -> np.ndarray:
        """(d + k,): the share of its size by which rounding may have moved each of `[x y]`."""
        return np.append(self.precision, np.full(self.n_outputs, TEXT_PRECISION))


class Fold(NamedTuple):
    train: Rows
    held_out: Rows


class Folds(NamedTuple):
    members: list[Fold]
    is_partition: bool  # each row is held out once, and trains in every other fold


def precision_of(dtype: Any) -> float:
    return max(float(np.finfo(dtype).eps), TEXT_PRECISION)


def block_rows(count: int, width: int) -> int:
    """Blocks are of one size and even in number, so that no thread is left to finish alone."""
    width = max(width, 1)
    wide = min(ROWS_PER_COLUMN * width, MOST_BLOCK_CELLS // width)
    most = max(FEWEST_BLOCK_ROWS, CELLS_PER_BLOCK // width, wide)
    return most if count <= most else math.ceil(count / (2 * math.ceil(count / (2 * most))))


def block_slices(count: int, width: int) -> Iterator[slice]:
    size = block_rows(count, width)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
