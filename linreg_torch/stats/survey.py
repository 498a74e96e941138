"""One pass over the training rows, which keeps what inference, findings and plots need of each."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from linreg_torch.data.rows import Block
from linreg_torch.metrics import Errors
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import Net
from linreg_torch.solvers.optimum import Optimum
from linreg_torch.solvers.problem import Problem
from linreg_torch.solvers.threads import reduced
from linreg_torch.stats.thinning import (
    FIELDS,
    FITTED,
    HIGH_LEVERAGE,
    IN_RUN,
    LEVERAGE,
    NUMBER,
    RESIDUAL,
    ROLE,
    WEIGHT,
    Thinning,
    Y,
    thinned,
)

MOST_WAITING_ROWS = 1_000_000  # before they are thinned again
NO_ROOM = 1e-8  # a leverage this near 1 is 1: the line must pass through the row


@dataclass(frozen=True, eq=False)
class Influence:
    """What each kept row does to least squares, and sums over all the rows."""

    residual: np.ndarray  # (n,)  times the root of the row's weight
    leverage: np.ndarray  # (n,)
    notable: dict[int, np.ndarray]  # the terms of the rows that pull hardest
    size: int  # the coefficients that were fitted, the intercept among them
    df: int
    squares: float
    meat: np.ndarray  # (size, size)  HC3's covariance of the whitened coefficients
    left_out: Errors  # of each row as the others predict it, in the target's own units

    @cached_property
    def room(self) -> np.ndarray:
        """1 - leverage. It is NaN at a leverage of 1, where all that divides by it is 0 / 0."""
        return np.where(self.leverage < 1 - NO_ROOM, 1 - self.leverage, np.nan)

    @cached_property
    def standardised(self) -> np.ndarray:
        return self.residual / np.sqrt((self.squares / self.df or 1) * self.room)

    @cached_property
    def cooks_distance(self) -> np.ndarray:
        return self.standardised**2 * self.leverage / (self.room * max(self.size, 1))


@dataclass(frozen=True, eq=False)
class Survey:
    """Rows of weight 0 are left out. A logged target stays logged."""

    count: int  # of all the rows, kept or not
    numbers: np.ndarray  # of those that are kept, among the training rows
    stands_for: np.ndarray  # how many rows each kept one stands for
    y: np.ndarray
    fitted: np.ndarray
    weight: np.ndarray
    sampled: np.ndarray  # the places of some rows, in order
    sampled_x: np.ndarray
    influence: Influence | None
    is_binary: bool  # whether the target of all the rows has just two values

    @property
    def is_thinned(self) -> bool:
        return len(self.y) < self.count

    @cached_property
    def mass(self) -> np.ndarray:
        """The weights that make a mean over the kept rows one over all."""
        return self.weight * self.stands_for

    @cached_property
    def residual(self) -> np.ndarray:
        """The model's own, times the root of the row's weight."""
        return (self.y - self.fitted) * np.sqrt(self.weight)

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def of(
        cls, problem: Problem, model: Line | Net, optimum: Optimum | None, log_target: bool = False
    ) -> "Survey":
        """With an `optimum`, the influence of each row on it too."""
        rows, thinning = problem.train, Thinning(problem.train.count)
        whiten = None if optimum is None else _Whitening.of(optimum, problem.intercept, rows.count)
        of_block = partial(_of_block, model, whiten, log_target, thinning)
        seen = reduced(of_block, rows, _merged, rows.numbered())
        (kept,), (sampled_x,) = seen.kept, seen.sampled_x
        numbers, stands_for = kept[NUMBER].astype(int), thinning.stands_for(kept, seen.rows)
        influence = None
        if whiten:
            places = np.searchsorted(numbers, list(seen.notable)).clip(max=len(numbers) - 1)
            each = zip(places.tolist(), seen.notable.items(), strict=True)
            notable = {place: x for place, (number, x) in each if numbers[place] == number}
            sums = whiten.size, seen.rows - whiten.size, seen.squares, seen.meat, seen.left_out
            influence = Influence(kept[RESIDUAL], kept[LEVERAGE], notable, *sums)
        arrays = kept[Y], kept[FITTED], kept[WEIGHT], np.flatnonzero(kept[ROLE] == IN_RUN)
        by_column, is_binary = np.asfortranarray(sampled_x), len(seen.targets) == 2
        return cls(seen.rows, numbers, stands_for, *arrays, by_column, influence, is_binary)


class _Seen(NamedTuple):
    """What some rows have shown."""

    kept: list[np.ndarray]  # (FIELDS, rows) each
    sampled_x: list[np.ndarray]
    notable: dict[int, np.ndarray]  # by number
    targets: set[float]  # up to three different ones
    rows: int
    squares: float
    meat: Any
    left_out: Errors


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
    model: Line | Net,
    whiten: _Whitening | None,
    log_target: bool,
    thinning: Thinning,
    numbered: tuple[np.ndarray, Block],
) -> _Seen:
    numbers, block = numbered
    if (counting := block.counting()) is not block:
        numbers, block = numbers[block.weights > 0], counting
    kept, weight, y = np.zeros((FIELDS, len(numbers))), block.weights, block.y[:, 0].astype(float)
    kept[NUMBER], kept[Y], kept[WEIGHT] = numbers, y, weight
    kept[FITTED], kept[ROLE] = model.predict(block.x)[:, 0], thinning.roles(numbers)
    residual, notable, meat, errors = y - kept[FITTED], {}, 0.0, Errors()
    if whiten:
        joint = block.about(whiten.centre, spare=1)
        joint[:, -1] = 1
        moved = whiten.matrix.T @ joint.T  # (size + 1, n)
        z, residual, share = moved[:-1], moved[-1], weight / whiten.total_weight
        leverage = kept[LEVERAGE] = share * np.einsum("pn,pn->n", z, z)
        left_out = residual / np.where(free := leverage < 1 - NO_ROOM, 1 - leverage, np.inf)
        z *= share * left_out  # how far the whitened coefficients move if a row is left out
        hardest = [(weight * leverage * left_out**2).argmax()] if len(weight) else []
        rows = [*hardest, *np.flatnonzero(leverage > HIGH_LEVERAGE)]
        notable, meat = {int(numbers[row]): block.x[row].astype(float) for row in rows}, z @ z.T
        pair = (y - left_out)[free], y[free]
        errors = Errors.of(*(np.exp(pair) if log_target else pair), weight[free])  # type: ignore[call-arg]
    residual = kept[RESIDUAL] = residual * np.sqrt(weight)
    sampled_x, squares = block.x[kept[ROLE] == IN_RUN].astype(float), float(residual @ residual)
    targets = {*y[:1], *(others := y[y != y[:1]])[:1], *others[others != others[:1]][:1]}
    return _Seen([thinned(kept)], [sampled_x], notable, targets, len(y), squares, meat, errors)


def _merged(parts: Iterable[_Seen]) -> _Seen:
    kept, sampled_x, notable = [], [], dict[int, np.ndarray]()
    targets, sums, waiting = set[float](), [0, 0.0, 0.0, Errors()], 0
    for part in parts:
        kept += part.kept
        sampled_x += part.sampled_x
        notable |= part.notable
        targets |= part.targets if len(targets) < 3 else set()
        sums = [total + more for total, more in zip(sums, part[4:], strict=True)]  # type: ignore[operator]
        if (waiting := waiting + kept[-1].shape[1]) > MOST_WAITING_ROWS:
            kept, waiting = [thinned(np.hstack(kept))], 0
    return _Seen([thinned(np.hstack(kept))], [np.concatenate(sampled_x)], notable, targets, *sums)  # type: ignore[arg-type]
