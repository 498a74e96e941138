"""One part of a table, which says what a line costs on its rows."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from linreg_torch.data.rows import Block, Rows, block_slices
from linreg_torch.solvers.cost import Cost
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.summary import Summary
from linreg_torch.solvers.threads import added_up

# These stand in for streamed rows, where no summary can.
MOST_SAMPLE_ROWS, MOST_SAMPLE_CELLS = 1_000_000, 20_000_000


class Part:
    def __init__(self, rows: Rows, summary: Summary | None = None) -> None:
        self.rows = rows
        if summary:
            self.summary = summary

    @cached_property
    def summary(self) -> Summary:
        return Summary.of(self.rows)

    @cached_property
    def whole(self) -> Block:
        """The rows that have any weight, held so that they are encoded only once."""
        return self.rows.gathered().counting()

    @cached_property
    def sample(self) -> Rows:
        """All the rows, unless they are streamed and many."""
        most = min(MOST_SAMPLE_ROWS, MOST_SAMPLE_CELLS // (self.rows.n_features + 1))
        return self.rows.sample(most) if self.rows.is_streamed else self.rows

    @property
    def is_sampled(self) -> bool:
        return self.sample.count < self.rows.count

    @cached_property
    def typical(self) -> Block:
        """Like `whole`, but of the sample."""
        return self.sample.gathered().counting() if self.is_sampled else self.whole

    @cached_property
    def weight(self) -> float:
        if "summary" in vars(self):
            return self.summary.weight
        return float(added_up(lambda block: block.weights.sum(), self.rows))

    @cached_property
    def _spread(self) -> np.ndarray:
        return np.sqrt(self.summary.cross.diagonal().clip(min=0) / self.weight)

    @property
    def target_variance(self) -> np.ndarray:
        """(k,)"""
        if not self.rows.is_wide:
            return self._spread[self.rows.n_features :] ** 2
        _, y, weight = self.whole
        return np.average((y - y[0] - np.average(y - y[0], 0, weight)) ** 2, 0, weight)

    def losses(self, cost: Cost, lines: Line) -> np.ndarray:
        """(..., k): the mean loss, without penalties, of lines of shape (..., k, d)."""
        if not (cost.is_robust or self.rows.is_wide):
            errors, spread = self.summary.squared_errors(*lines), self._spread
            terms = np.abs(lines.coefficients) @ spread[: self.rows.n_features]
            # Large terms that cancel swell the summary's rounding.
            if (terms**2 <= 1e9 * errors + 1e4 * self.target_variance).all():
                return errors
        (coefficients, intercept), loss = lines, cost.loss
        flat, rows = coefficients.reshape(intercept.size, -1), self.rows
        is_held = rows.is_wide or (cost.is_robust and not self.is_sampled)
        total = np.zeros(intercept.size)
        for block in self._blocks(max(flat.shape), is_held):
            x, y, _ = block
            error = (x @ flat.T + intercept.ravel()).reshape(
                len(x), len(flat) // y.shape[1], y.shape[1]
            ) - y[:, None]
            total += block.weights @ loss.value(error).reshape(len(x), len(flat))
        total = total if is_held else rows.team.total(total)
        return total.reshape(intercept.shape) / self.weight

    def _blocks(self, width: int, is_held: bool) -> Iterator[Block]:
        for block in [self.whole] if is_held else map(Block.counting, self.rows.blocks()):
            yield from map(block.take, block_slices(len(block.x), width))
