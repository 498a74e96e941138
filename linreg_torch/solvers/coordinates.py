"""The coordinates that descent walks in. They change the path, never the optimum."""

from dataclasses import dataclass

import numpy as np

from linreg_torch.data.rows import Block, Rows
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.problem import Problem


@dataclass(frozen=True)
class Coordinates:
    """Descent sees `(x - x_centre) @ stretch` and `(y - y_centre) / y_scale`."""

    scaling: str
    x_centre: np.ndarray  # (d,)
    stretch: np.ndarray  # (d, width), or (d,) for a factor on each column
    y_centre: np.ndarray  # (k,)
    y_scale: np.ndarray  # (k,)

    @classmethod
    def of(cls, problem: Problem, scaling: str) -> "Coordinates":
        if scaling == "none":
            d, k = problem.train.n_features, problem.train.n_outputs
            return cls(scaling, np.zeros(d), np.ones(d), np.zeros(k), np.ones(k))
        optimum = problem.optimum
        if scaling == "whiten":
            stretch = optimum.whitener
        else:
            stretch = 1 / np.where(optimum.x_spread > 0, optimum.x_spread, np.inf)
        y_scale = np.where(optimum.y_spread > 0, optimum.y_spread, 1)
        return cls(scaling, optimum.x_centre, stretch, optimum.y_centre, y_scale)

    @property
    def width(self) -> int:
        return self.stretch.shape[-1]

    def stretched(self, centred: np.ndarray) -> np.ndarray:
        return centred * self.stretch if self.stretch.ndim == 1 else centred @ self.stretch

    def place(self, rows: Rows, dtype: str) -> Block:
        """All of `rows` in these coordinates. Raw rows of the right layout are not copied."""
        if self.scaling == "none" and rows.whole:
            x, y, weight = rows.whole
        else:
            x = np.empty((rows.count, self.width), dtype)
            y, weights, start = np.empty((rows.count, rows.n_outputs), dtype), [], 0
            for block in rows.blocks():
                span = slice(start, start + len(block.x))
                x[span] = self.stretched(block.x - self.x_centre)
                y[span] = (block.y - self.y_centre) / self.y_scale
                weights += [] if block.weight is None else [block.weight]
                start = span.stop
            weight = np.concatenate(weights) if weights else None
        if weight is not None and not weight.all():  # such a row may hold anything: inf * 0 is NaN
            x, y = x * (weight > 0)[:, None], y * (weight > 0)[:, None]
        x, y = np.require(x, dtype, ["C", "A"]), np.require(y, dtype, ["C", "A"])
        return Block(x, y, None if weight is None else np.require(weight, dtype, ["C", "A"]))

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
