"""`LinearRegression` and `Ridge`."""

from typing import Any

import numpy as np

from linreg_torch.errors import InputError
from linreg_torch.sklearn.arguments import numbers
from linreg_torch.sklearn.base import Regressor
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.problem import Problem
from linreg_torch.solvers.ridge import by_cholesky, ridge
from linreg_torch.stats.covariance import NO_DF, PENALISED


class LinearRegression(Regressor):
    """Least squares. Redundant columns lower `rank_`, and get the smallest coefficients."""

    _needs_only_a_summary = True

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    def _fit(self, problem: Problem, total_weight: float) -> Line:
        if problem.train.is_wide and (line := by_cholesky(problem, 0)):
            self.rank_ = len(problem.training.whole.x) - problem.intercept
            self._keep_for_inference(problem, NO_DF)
            return line
        self._keep_for_inference(problem)
        self.rank_ = int(problem.optimum.independent.sum())
        return problem.optimum.minimum_norm(problem.optimum.line)


class Ridge(Regressor):
    """Minimises `sum(weight * error^2) + alpha * sum(coef^2)`. Outputs may differ in alpha."""

    _flattens_one_column = _needs_only_a_summary = True

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def _fit(self, problem: Problem, total_weight: float) -> Line:
        alpha, outputs = numbers("alpha", self.alpha), problem.train.n_outputs
        if len(alpha) not in (1, outputs):
            raise InputError(f"alpha has {len(alpha)} values, but y has {outputs} columns.")
        self.n_iter_ = 1
        self._keep_for_inference(problem, PENALISED if alpha.any() else None)
        return ridge_or_least_squares(problem, alpha / total_weight)


def ridge_or_least_squares(problem: Problem, l2: np.ndarray) -> Line:
    """`l2` is one strength, or one for each output. At 0 it is ridge's limit: the minimum norm."""
    lines = {
        each: ridge(problem, each) if each else problem.optimum.minimum_norm(problem.optimum.line)
        for each in set(l2.tolist())
    }
    by_output = enumerate(np.broadcast_to(l2, problem.train.n_outputs))
    return Line.stacked(lines[each].at(k) for k, each in by_output)
