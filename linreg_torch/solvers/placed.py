"""This process's rows in descent's coordinates: held in memory, or in shuffled segments on disk."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np

from linreg_torch.data.rows import Block, Rows
from linreg_torch.data.shuffle import WINDOW_STREAM
from linreg_torch.reading.spool import Spool, Stored
from linreg_torch.solvers.coordinates import Coordinates

Result = TypeVar("Result")

WINDOW_CELLS = 4_000_000  # of streamed rows, that are in memory at once


class Placed:
    def __init__(self, coordinates: Coordinates, rows: Rows, dtype: str) -> None:
        self.rows, self.count, self.team = rows, rows.count, rows.team
        self.width, self.dtype = coordinates.width, np.dtype(dtype)
        self.window_rows = max(WINDOW_CELLS // (self.width + rows.n_outputs), 1)
        self.segments: list[list[Stored]]  # each is [x, y] or [x, y, weight]
        if rows.is_streamed:
            self.segments = list(self._spooled(coordinates.placed_blocks(rows, dtype)))
        else:
            self.segments = [[a for a in coordinates.place(rows, dtype) if a is not None]]

    @property
    def cells(self) -> int:
        return self.count * self.width

    @property
    def own_count(self) -> int:
        return sum(len(segment[0]) for segment in self.segments)

    @property
    def is_whole(self) -> bool:
        """Whether all of the rows are in this process's memory."""
        return self.team.size == 1 and not self.rows.is_streamed

    @cached_property
    def is_weighted(self) -> bool:
        return any(self.team.gather(any(segment[2:] for segment in self.segments)))

    def blocks(self) -> Iterator[Block]:
        return (Block(*(array[:] for array in each)) for each in self.segments if len(each[0]))

    def over(self, function: Callable[[Block], Result]) -> list[Result]:
        """A small result from each block of every process."""
        return self.team.joined([function(block) for block in self.blocks()])

    def _spooled(self, blocks: Iterable[Block]) -> Iterator[list[Stored]]:
        """Once a segment is shuffled, any stretch of it is a fair sample of it."""
        spool, random = Spool(), np.random.default_rng([WINDOW_STREAM, self.team.rank])
        for segment in _at_least(self.window_rows, blocks):
            shuffled = segment.take(random.permutation(len(segment.x)))
            yield [spool.put(array) for array in shuffled if array is not None]


def _at_least(count: int, blocks: Iterable[Block]) -> Iterator[Block]:
    waiting, rows = [], 0
    for block in blocks:
        waiting.append(block)
        if (rows := rows + len(block.x)) >= count:
            yield Block.joined(waiting)
            waiting, rows = [], 0
    if waiting:
        yield Block.joined(waiting)
