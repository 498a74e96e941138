"""J: a cost on the rows of a problem. It knows its minimum, and how far any line is above it."""

from functools import cached_property

import numpy as np

from linreg_torch.solvers.cost import Cost
from linreg_torch.solvers.exact import minimum
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.problem import Problem

# Errors this share of the mean-only model's count as none, or a perfect fit could never converge.
PERFECT_FIT = 1e-3


class Objective:
    def __init__(self, problem: Problem, cost: Cost = Cost(), solution: Line | None = None) -> None:  # noqa: B008
        self.problem, self.cost = problem, cost
        if solution:
            self.solution = solution

    @cached_property
    def solution(self) -> Line:
        return minimum(self.problem, self.cost)

    def value(self, line: Line) -> np.ndarray:
        """(..., k): each output's J on the training rows."""
        problem, cost = self.problem, self.cost
        value = problem.training.losses(cost, line)
        if cost.is_penalised:
            prices = cost.penalty(problem.penalty_units).value(line.coefficients)
            value = value + prices.sum(axis=-1)
        return value

    def measure(self, line: Line) -> tuple[float, float | None, float]:
        """J, the validation loss, which has no penalty, and the gap of the worst output."""
        if self.cost.is_least_squares:  # the excess is then known without any cancelling
            excess = (self.problem.optimum.misses(line) ** 2).sum(axis=0)
        else:
            excess = self.value(line) - self.lowest
        held_out = self.problem.held_out
        validation = float(held_out.losses(self.cost, line).mean()) if held_out else None
        gap = (excess / self.gap_unit).clip(min=0).max()
        return float(np.mean(self.lowest + excess)), validation, float(gap)

    @cached_property
    def lowest(self) -> np.ndarray:
        """(k,)"""
        if self.cost.is_least_squares:
            return self.problem.optimum.losses
        return self.value(self.solution)

    @cached_property
    def mean_only(self) -> np.ndarray:
        """(k,): J of predicting the mean, or under a robust loss the median."""
        problem = self.problem
        if not self.cost.is_robust:
            return problem.moments.spread[problem.train.n_features :] ** 2
        centre = problem.typical_target[0]
        return self.value(Line(np.zeros((len(centre), problem.train.n_features)), centre))

    @cached_property
    def gap_unit(self) -> np.ndarray:
        """(k,): the excess that counts as a gap of 1."""
        problem, loss = self.problem, self.cost.loss
        if self.cost.is_robust:
            _, y, weight = problem.training.typical
            floor = np.average(loss.value(PERFECT_FIT * (problem.typical_target[0] - y)), 0, weight)
        else:
            floor = PERFECT_FIT**2 * self.mean_only
        level = problem.moments.centre[problem.train.n_features :]
        unit = np.maximum(self.lowest, np.where(floor > 0, floor, loss.value(PERFECT_FIT * level)))
        return np.where(unit > 0, unit, 1.0)

    @cached_property
    def usual_share(self) -> float:
        """The share of J that usual rows make. Gross outliers swell it, and shrink every gap."""
        if not self.cost.is_robust:
            return 1.0
        return float(min(1, (self.usual_loss / self.gap_unit).min()))

    @property
    def usual_loss(self) -> np.ndarray:
        """(k,): of missing by the target's robust spread, once in each direction."""
        spread, loss = self.problem.typical_target[1], self.cost.loss
        return loss.value(spread) + loss.value(-spread)

    @property
    def delta_share(self) -> float:
        """Huber's delta over the target's robust spread. For any other loss it is infinite."""
        if self.cost.delta is None:
            return np.inf
        return float((self.cost.delta / self.problem.typical_target[1]).min())
