"""The minimum of any cost, at one strength of its penalties or along a path of them."""

import warnings
from dataclasses import replace

import numpy as np

from linreg_torch.errors import TrainingWarning
from linreg_torch.penalties import Penalty
from linreg_torch.solvers.cost import Cost
from linreg_torch.solvers.lasso import lasso_path
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.problem import Problem
from linreg_torch.solvers.ridge import ridge, ridge_path
from linreg_torch.solvers.robust import robust_fit


def minimum(problem: Problem, cost: Cost) -> Line:
    if cost.is_least_squares:
        return problem.optimum.line
    if not (cost.is_robust or cost.l1):
        return ridge(problem, cost.l2)
    return path(problem, cost, Penalty(np.array([cost.l1]), np.array([cost.l2]))).at(0)


def path(problem: Problem, cost: Cost, strengths: Penalty, tolerance: float = 0.0) -> Line:
    """Coefficients of shape (strengths, k, d). The strengths fall, and replace those of `cost`."""
    if not (cost.is_robust or np.any(strengths)):
        return Line.stacked([problem.optimum.line] * len(strengths.l1))
    if cost.is_robust:
        costs = (replace(cost, l1=l1, l2=l2) for l1, l2 in zip(*strengths, strict=True))
        return Line.stacked(robust_fit(problem, each, tolerance)[0] for each in costs)
    if not strengths.l1.any():
        return ridge_path(problem, strengths.l2)
    lines, gaps, _, converged = lasso_path(problem, strengths, tolerance)
    if not converged:
        message = f"Coordinate descent stopped with J up to {gaps.max():.3g} above its minimum."
        warnings.warn(message, TrainingWarning, stacklevel=2)
    return lines
