"""Carry the robust fit of a sample on towards that of all the rows, in a few passes over them."""

from dataclasses import replace

import numpy as np
import torch

from linreg_torch.data.rows import Block
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.threads import added_up
from linreg_torch.solvers.triangles import solve_jittered

MOST_ROUNDS, JITTER = 30, 1e-10
SETTLED = 1e-6  # a round that lowers J by less than this share is the last
LENGTHS = np.r_[0, np.geomspace(1e-6, 1e2, 47)]  # all are tried in one pass


def polished(objective: Objective, line: Line) -> Line:
    """Near its minimum any loss bends much as the squared error does, up to one factor."""
    problem, cost = objective.problem, objective.cost
    moments, penalty = problem.moments, cost.penalty(problem.penalty_units)
    lengths = LENGTHS * problem.typical_target[1] ** (2 - cost.power)
    for _ in range(MOST_ROUNDS):
        (w,), gradient = line.coefficients, _loss_gradient(objective, line)
        free = (moments.spread[: moments.d] > 0) & ((w != 0) | (not cost.l1))
        pull = gradient[:-1] + penalty.l1 * np.sign(w) + penalty.l2_slope(w)
        step = np.zeros_like(w)
        step[free] = solve_jittered(
            moments.among(free) + np.diag(penalty.l2[free]), pull[free], JITTER
        )
        lift = gradient[-1] * problem.intercept - step @ moments.centre[: moments.d]
        tried = Line(w - np.outer(lengths, step)[:, None], line.intercept - lengths[:, None] * lift)
        values = objective.value(tried)[:, 0]
        line = tried.at(int(values.argmin()))
        if values.min() >= (1 - SETTLED) * values[0]:
            break
    return line


def _loss_gradient(objective: Objective, line: Line) -> np.ndarray:
    """(d + 1,): in the coefficients of the centred columns, and in the level."""
    problem, cost = objective.problem, objective.cost
    loss = (cost if cost.delta is None else replace(cost, delta=float(cost.delta[0]))).loss

    def of(block: Block) -> np.ndarray:
        x, y, _ = block = block.counting()
        slope = block.weights * loss.slope(torch.from_numpy(line.predict(x) - y))[:, 0].numpy()
        return np.append(slope @ (x - problem.moments.centre[:-1]), slope.sum())

    return added_up(of, problem.train) / problem.training.weight
