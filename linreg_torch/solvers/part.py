"""One part of a table, which says what a line costs on its rows."""

from functools import cached_property

import numpy as np

from linreg_torch.data.rows import Block, Rows, block_slices
from linreg_torch.solvers.cost import Cost
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.summary import Summary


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
    def weight(self) -> float:
        if "summary" in vars(self):
            return self.summary.weight
        return float(sum(block.weights.sum() for block in self.rows.blocks()))

    @property
    def target_variance(self) -> np.ndarray:
        """(k,)"""
        if not self.rows.is_wide:
            return self.summary.cross.diagonal()[self.rows.n_features :] / self.weight
        _, y, weight = self.whole
        return np.average((y - y[0] - np.average(y - y[0], 0, weight)) ** 2, 0, weight)

    def losses(self, cost: Cost, lines: Line) -> np.ndarray:
        """(..., k): the mean loss, without penalties, of lines of shape (..., k, d)."""
        if not (cost.is_robust or self.rows.is_wide):
            return self.summary.squared_errors(*lines)
        (coefficients, intercept), whole, loss = lines, self.whole, cost.loss
        flat, total = coefficients.reshape(intercept.size, -1), np.zeros(intercept.size)
        for span in block_slices(len(whole.x), max(flat.shape)):
            x, y, _ = block = whole.take(span)
            error = (x @ flat.T + intercept.ravel()).reshape(len(x), -1, y.shape[1]) - y[:, None]
            total += block.weights @ loss.value(error).reshape(len(x), -1)
        return total.reshape(intercept.shape) / self.weight
