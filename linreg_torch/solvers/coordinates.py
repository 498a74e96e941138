"""The coordinates that descent walks in. They change the path, never the optimum."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from linreg_torch.data.rows import Block, Rows
from linreg_torch.penalties import Penalty
from linreg_torch.solvers.cost import Cost
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.problem import Problem
from linreg_torch.solvers.threads import over_blocks


@dataclass(frozen=True)
class Coordinates:
    """Descent sees `(x - x_centre) @ stretch` and `(y - y_centre) / y_scale`."""

    scaling: str
    x_centre: np.ndarray  # (d,)
    stretch: np.ndarray  # (d, width), or (d,) for a factor on each column
    y_centre: np.ndarray  # (k,)
    y_scale: np.ndarray  # (k,)
    mean_squares: np.ndarray  # (width,)  of the columns that descent sees, unless they are raw
    penalty: Penalty  # (k, width) each: the same penalty in these coordinates
    cost: Cost  # and the same loss

    @classmethod
    def of(cls, problem: Problem, cost: Cost, scaling: str) -> "Coordinates":
        d, k = problem.train.n_features, problem.train.n_outputs
        x_centre, y_centre, y_scale = np.zeros(d), np.zeros(k), np.ones(k)
        stretch: np.ndarray = np.ones(d)
        mean_squares: np.ndarray = np.ones(d)
        if scaling != "none":
            centre, spread = problem.moments.centre, problem.moments.spread
            x_centre, y_centre = centre[:d], centre[d:]
            y_scale = np.where(spread[d:], spread[d:], 1)
            if cost.is_robust:
                y_centre, y_scale = problem.typical_target
            stretch = 1 / np.where(spread[:d], spread[:d], np.inf)
            mean_squares = np.sign(spread[:d])
        if scaling == "whiten" and cost.l2:  # it is J that becomes round, the penalty included
            directions, spreads = problem.axes.directions, problem.axes.spreads
            size = np.hypot(spreads, np.sqrt(cost.l2 * y_scale.mean() ** (2 - cost.power)))
            stretch, mean_squares = directions / size, (spreads / size) ** 2
        elif scaling == "whiten":
            stretch, x_centre = problem.optimum.whitener, problem.optimum.x_centre
            mean_squares = np.ones(stretch.shape[1])

        penalty = Penalty(*np.zeros((2, k, stretch.shape[-1])))
        if cost.is_penalised:
            units = stretch.T * problem.penalty_units
            units = np.linalg.norm(units, axis=1) if stretch.ndim == 2 else units
            prices = cost.penalty(y_scale[:, None] * units)
            penalty = Penalty(*(price / y_scale[:, None] ** cost.power for price in prices))
        cost = cost if cost.delta is None else replace(cost, delta=cost.delta / y_scale)
        own = cls(scaling, x_centre, stretch, y_centre, y_scale, mean_squares, penalty, cost)
        # Another machine's library may give an axis the other sign, and gradients are to be added.
        return problem.train.team.from_leader(own)

    @property
    def width(self) -> int:
        return self.stretch.shape[-1]

    def stretched(self, centred: np.ndarray) -> np.ndarray:
        return centred * self.stretch if self.stretch.ndim == 1 else centred @ self.stretch

    def place(self, rows: Rows, dtype: str, with_ones: bool = False) -> Block:
        """This process's `rows` in these coordinates. Raw ones are copied only if need be."""
        if self.scaling == "none" and rows.whole and not with_ones:
            return _typed(rows.whole, dtype)
        # Pages past the end of a share are never touched, and so take no memory.
        x = np.empty((rows.count, self.width + with_ones), dtype)
        y, weights, start = np.empty((rows.count, rows.n_outputs), dtype), [], 0
        for block in over_blocks(self._moved, rows):
            span = slice(start, start + len(block.x))
            x[span, : self.width], x[span, self.width :], y[span] = block.x, 1, block.y
            weights += [] if block.weight is None else [block.weight]
            start = span.stop
        weight = np.concatenate(weights) if weights else None
        return _typed(Block(x[:start], y[:start], weight), dtype)

    def placed_blocks(self, rows: Rows, dtype: str) -> Iterator[Block]:
        return over_blocks(lambda block: _typed(self._moved(block), dtype), rows)

    def _moved(self, block: Block) -> Block:
        x, y, weight = block
        return Block(self.stretched(x - self.x_centre), (y - self.y_centre) / self.y_scale, weight)

    def line(self, parameters: np.ndarray) -> Line:
        """From descent's `[weight bias]`, of shape (k, width + 1), to the data's own units."""
        return self.unscaled([Line(parameters[:, :-1], parameters[:, -1])])[0]

    def unscaled(self, layers: list[Line]) -> list[Line]:
        """The same layers, with the last putting out a raw target and the first taking raw rows."""
        *layers, (weight, bias) = layers
        layers.append(Line(weight * self.y_scale[:, None], self.y_centre + bias * self.y_scale))
        (weight, bias), *rest = layers
        weight = weight * self.stretch if self.stretch.ndim == 1 else weight @ self.stretch.T
        return [Line(weight, bias - weight @ self.x_centre), *rest]


def _typed(block: Block, dtype: str) -> Block:
    x, y, weight = block
    if weight is not None and not weight.all():  # such a row may hold anything: inf * 0 is NaN
        x, y = x * (weight > 0)[:, None], y * (weight > 0)[:, None]
    x, y = np.require(x, dtype, ["C", "A"]), np.require(y, dtype, ["C", "A"])
    return Block(x, y, None if weight is None else np.require(weight, dtype, ["C", "A"]))
