"""`RobustRegressor`."""

from dataclasses import replace
from typing import Any

import numpy as np

from linreg_torch.data.options import SplitOptions
from linreg_torch.data.rows import Fold, Folds, Rows
from linreg_torch.data.split import Split
from linreg_torch.fitting.tuning import settle
from linreg_torch.sklearn.arguments import options
from linreg_torch.sklearn.base import Regressor
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.options import ModelOptions
from linreg_torch.solvers.problem import Problem
from linreg_torch.stats.covariance import why_no_inference

_MODEL = ModelOptions()


class RobustRegressor(Regressor):
    """The exact fit under `huber`, `mae` or `quantile`. The arguments are a config's `model:` keys.

    After `fit`, `huber_delta_`, `l1_` and `l2_` hold what each `auto` chose.
    """

    _penalises_raw_units = False

    def __init__(
        self,
        loss: str = "huber",
        *,
        huber_delta: float | str = _MODEL.huber_delta,
        quantile: float = _MODEL.quantile,
        l1: float | str = _MODEL.l1,
        l2: float | str = _MODEL.l2,
        fit_intercept: bool = _MODEL.intercept,
    ) -> None:
        self.loss = loss
        self.huber_delta = huber_delta
        self.quantile = quantile
        self.l1 = l1
        self.l2 = l2
        self.fit_intercept = fit_intercept

    def _fit(self, problem: Problem, total_weight: float) -> Line:
        objective = settled_for(self, problem, options(ModelOptions, vars(self)))
        self._keep_for_inference(objective.problem, why_no_inference(objective.cost, False, True))
        return smallest_equal(objective, objective.solution)


def settled_for(estimator: Any, problem: Problem, model: ModelOptions, seed: int = 0) -> Objective:
    """The objective, with what each `auto` chose noted on the estimator."""
    objective, _ = settle(replace(problem, folds=lambda: _folds(problem.train, seed)), model)
    cost = objective.cost
    estimator.l1_, estimator.l2_, estimator._aim = cost.l1, cost.l2, cost.aim
    if cost.delta is not None:
        estimator.huber_delta_ = cost.delta[0] if estimator._is_flat else cost.delta
    return objective


def smallest_equal(objective: Objective, line: Line) -> Line:
    """Of the lines that fit alike, the one with the smallest coefficients. A penalty decides."""
    problem = objective.problem
    is_open = problem.is_solved and not objective.cost.is_penalised
    return problem.optimum.minimum_norm(line) if is_open else line


def _folds(rows: Rows, seed: int) -> Folds:
    """The folds that a run on these rows would use."""
    split = Split.of(rows.count, 0, 0, seed, shuffle=True)
    places = split.folds(SplitOptions().folds)
    every, whole = np.arange(rows.count), slice(0, rows.count)
    numbers = ([every[split.placed_in(whole, spans)] for spans in fold] for fold in places)
    return Folds([Fold(*map(rows.subset, fold)) for fold in numbers], is_partition=True)
