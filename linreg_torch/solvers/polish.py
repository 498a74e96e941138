"""Carry the robust fit of a sample on to that of all the rows, by reweighted least squares."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from linreg_torch.data.rows import Block
from linreg_torch.solvers.cost import Cost
from linreg_torch.solvers.exact import minimum
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.problem import Problem

MOST_ROUNDS = 30
SETTLED = 1e-6  # a round that lowers J by less than this share is the last
ROUNDED_KINK = 0.01  # of the mean error; a row on the line would otherwise weigh without end
LENGTHS = np.r_[0, 2 ** np.arange(-4, 6, 0.5)]  # of a step, which are all tried in one pass


def polished(objective: Objective, line: Line) -> Line:
    value = objective.value(line)[0]
    for _ in range(MOST_ROUNDS if value else 0):
        aim = _under_parabolas(objective, line, ROUNDED_KINK * value)
        tried = Line.stacked(
            Line(*(here + length * (there - here) for here, there in zip(line, aim, strict=True)))
            for length in LENGTHS
        )
        values = objective.value(tried)[:, 0]
        line, value = tried.at(int(values.argmin())), values.min()
        if value >= (1 - SETTLED) * values[0]:
            break
    return line


def _under_parabolas(objective: Objective, line: Line, least_error: float) -> Line:
    """The minimum once each row's loss is the parabola that touches it from above, at `line`."""
    problem, cost = objective.problem, objective.cost
    units = np.where(problem.penalty_units > 0, problem.penalty_units, 1)

    def blocks() -> Iterator[Block]:
        for block in problem.train.blocks():
            x, y, _ = block
            size = np.abs(line.predict(x) - y).clip(least_error if cost.has_kink else cost.delta)
            bend = 0.5 / size if cost.has_kink else cost.delta / size
            yield Block(x / units, y - (1 - 2 * cost.quantile) * size, block.weights * bend[:, 0])

    rows = replace(problem.train, blocks=blocks)
    squares = Problem(rows, problem.names, problem.intercept, standardised=False)
    mean_bend = squares.training.summary.weight / problem.training.weight
    found = minimum(squares, Cost(l1=cost.l1 / mean_bend, l2=cost.l2 / mean_bend))
    return Line(found.coefficients / units, found.intercept)
