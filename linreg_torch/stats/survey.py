"""One pass over the training rows, which keeps what inference, findings and plots need of each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from linreg_torch.data.rows import Block
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import Net
from linreg_torch.solvers.optimum import Optimum
from linreg_torch.solvers.problem import Problem
from linreg_torch.solvers.threads import over_blocks

SAMPLE_ROWS, RUN_ROWS = 10_000, 20  # runs of neighbours, so that their residuals can be compared
NO_ROOM = 1e-8  # a leverage this near 1 is 1: the line must pass through the row
HIGH_LEVERAGE = 0.5


@dataclass(frozen=True, eq=False)
class Influence:
    """What each row does to least squares."""

    residual: np.ndarray  # (n,)  times the root of the row's weight
    leverage: np.ndarray  # (n,)
    size: int  # the coefficients that were fitted, the intercept among them
    meat: np.ndarray  # (size, size)  HC3's covariance of the whitened coefficients
    notable: dict[int, np.ndarray]  # the terms of the rows that pull hardest

    @property
    def df(self) -> int:
        return len(self.residual) - self.size

    @cached_property
    def room(self) -> np.ndarray:
        """1 - leverage. It is NaN at a leverage of 1, where all that divides by it is 0 / 0."""
        return np.where(self.leverage < 1 - NO_ROOM, 1 - self.leverage, np.nan)

    @cached_property
    def standardised(self) -> np.ndarray:
        variance = self.residual @ self.residual / self.df
        return self.residual / np.sqrt((variance or 1) * self.room)

    @cached_property
    def cooks_distance(self) -> np.ndarray:
        return self.standardised**2 * self.leverage / (self.room * max(self.size, 1))


@dataclass(frozen=True, eq=False)
class Survey:
    """Rows of weight 0 are left out. A logged target stays logged."""

    y: np.ndarray
    fitted: np.ndarray
    weight: np.ndarray
    sampled: np.ndarray  # the numbers of some rows, in order
    sampled_x: np.ndarray
    influence: Influence | None

    @cached_property
    def residual(self) -> np.ndarray:
        """The model's own, times the root of the row's weight."""
        return (self.y - self.fitted) * np.sqrt(self.weight)

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def of(cls, problem: Problem, model: Line | Net, optimum: Optimum | None) -> "Survey":
        """With an `optimum`, the influence of each row on it too."""
        rows, picked, picked_x = problem.train, list[np.ndarray](), list[np.ndarray]()
        in_sample = _sample_mask(rows.count)

        def sampling_blocks() -> Iterator[Block]:
            start = 0
            for block in rows.blocks():
                wanted, start = in_sample[start : start + len(block.x)], start + len(block.x)
                picked.append(wanted[block.weights > 0])
                block = block.counting()
                picked_x.append(block.x[picked[-1]])
                yield block

        whiten = None if optimum is None else _Whitening.of(optimum, problem.intercept, rows.count)
        parts, notable, start = [], dict[int, np.ndarray](), 0
        meat = np.zeros((whiten.size, whiten.size) if whiten else 0)
        for arrays, its_meat, its_rows in over_blocks(
            partial(_of_block, model, whiten), replace(rows, blocks=sampling_blocks)
        ):
            parts.append(arrays)
            meat += its_meat
            notable |= {start + row: x for row, x in its_rows.items()}
            start += len(arrays[0])
        y, fitted, weight, *more = map(np.concatenate, zip(*parts, strict=True))
        influence = whiten and Influence(more[0], more[1], whiten.size, meat, notable)
        sampled = np.flatnonzero(np.concatenate(picked))
        return cls(y, fitted, weight, sampled, np.concatenate(picked_x, dtype=float), influence)


class _Whitening(NamedTuple):
    """`[x - centre, y - centre, 1] @ matrix` is uncorrelated columns, and then the residual."""

    centre: np.ndarray
    matrix: np.ndarray
    size: int
    total_weight: int

    @classmethod
    def of(cls, optimum: Optimum, intercept: bool, total_weight: int) -> "_Whitening":
        d, rank = optimum.whitener.shape
        matrix = np.zeros((d + 2, rank + intercept + 1))
        matrix[:d, :rank], matrix[-1, rank:-1] = optimum.whitener, 1
        matrix[: d + 1, -1] = np.append(-optimum.line.coefficients, 1)
        centre = np.append(optimum.x_centre, optimum.y_centre)
        return cls(centre, matrix, rank + intercept, total_weight)


def _of_block(
    model: Line | Net, whiten: _Whitening | None, block: Block
) -> tuple[list[np.ndarray], np.ndarray | float, dict[int, np.ndarray]]:
    weight = block.weights
    arrays = [block.y[:, 0].astype(float), model.predict(block.x)[:, 0], weight]
    if whiten is None:
        return arrays, 0.0, {}
    joint = block.about(whiten.centre, spare=1)
    joint[:, -1] = 1
    moved = whiten.matrix.T @ joint.T  # (size + 1, n)
    z, residual, share = moved[:-1], moved[-1], weight / whiten.total_weight
    leverage = share * np.einsum("pn,pn->n", z, z)
    left_out = residual / np.where(leverage < 1 - NO_ROOM, 1 - leverage, np.inf)
    z *= share * left_out  # how far the whitened coefficients move if a row is left out
    hardest = [(weight * leverage * left_out**2).argmax()] if len(weight) else []
    rows = [*hardest, *np.flatnonzero(leverage > HIGH_LEVERAGE)]
    arrays += [residual * np.sqrt(weight), leverage]
    return arrays, z @ z.T, {int(row): block.x[row].astype(float) for row in rows}


def _sample_mask(count: int) -> np.ndarray:
    if count <= SAMPLE_ROWS:
        return np.ones(count, bool)
    runs = np.zeros(-(-count // RUN_ROWS), bool)
    runs[np.random.default_rng(0).choice(len(runs), SAMPLE_ROWS // RUN_ROWS, replace=False)] = True
    return runs.repeat(RUN_ROWS)[:count]
