"""Turn each `auto` of the model into a value: Huber's delta, and penalties by cross-validation."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linreg_torch.data.rows import Rows
from linreg_torch.errors import InputError
from linreg_torch.penalties import Penalty
from linreg_torch.solvers.cost import Cost
from linreg_torch.solvers.cross_validation import cross_validate
from linreg_torch.solvers.exact import minimum, path
from linreg_torch.solvers.huber import DEVIATIONS
from linreg_torch.solvers.lasso import strongest_l1
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.medians import robust_spread
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.options import ModelOptions
from linreg_torch.solvers.polish import polished
from linreg_torch.solvers.problem import Problem
from linreg_torch.solvers.robust import automatic_delta

# A robust fit has no warm start, so it gets fewer strengths.
STRENGTHS, ROBUST_STRENGTHS, L2_STRENGTHS_BESIDE_L1 = 100, 25, 6
L1_RANGE, WIDE_L1_RANGE = 1e-5, 1e-3
L2_RANGE = (1e3, 1e-7)
L2_RANGE_BESIDE_L1 = (1.0, 1e-5)
SEARCH_TOLERANCE, CLEAR_LEAD = 1e-7, 0.8


@dataclass(frozen=True)
class Search:
    """What cross-validation tried. Each array has one value for each candidate."""

    folds: int
    l1: np.ndarray
    l2: np.ndarray
    loss: np.ndarray  # the mean over all the training rows, each predicted from the other folds

    def facts(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}


def settle(problem: Problem, model: ModelOptions) -> tuple[Objective, Search | None]:
    model.refuse_ignored()
    cost, solution, search = Cost(model.loss, quantile=model.quantile), None, None
    if model.loss == "huber" and model.huber_delta == "auto":
        solution, delta = automatic_delta(problem)
        cost = replace(cost, delta=delta)
    elif model.loss == "huber":
        cost = replace(cost, delta=np.full(problem.train.n_outputs, model.huber_delta))
    if model.l1 == "auto" or model.l2 == "auto":
        problem, search = _search(problem, cost, model)
        best = int(search.loss.argmin())  # of equals, the first is the strongest
        cost = replace(cost, l1=float(search.l1[best]), l2=float(search.l2[best]))
    else:
        cost = replace(cost, l1=model.l1, l2=model.l2)
    if solution and cost.is_penalised:
        return Objective(problem, _with_room_to_shrink(problem, cost, solution)), search
    return Objective(problem, cost, solution), search


def settle_for_descent(problem: Problem, model: ModelOptions) -> tuple[Objective, Search | None]:
    """A robust loss is solved on rows in memory. For streamed ones, a sample gives the start."""
    if model.loss == "mse" or not problem.training.is_sampled:
        return settle(problem, model)
    of_sample, search = settle(problem.sampled(), model)
    objective = Objective(problem, of_sample.cost)
    objective.solution = polished(objective, of_sample.solution)
    return objective, search


def _with_room_to_shrink(problem: Problem, cost: Cost, unpenalised: Line) -> Cost:
    """Widen Huber's delta by the errors that the penalty itself causes.

    Otherwise, on nearly exact data, delta would be tiny and any penalty would outweigh the loss.
    """
    x, y, weight = problem.training.whole
    clean = Problem(Rows.of(x, unpenalised.predict(x), weight), problem.names, problem.intercept)
    errors = minimum(clean, Cost(l1=cost.l1, l2=cost.l2)).predict(x) - y
    spreads = np.array([robust_spread(column, weight) for column in errors.T])
    return replace(cost, delta=np.maximum(cost.delta, DEVIATIONS * spreads))


def l1_strengths(problem: Problem, cost: Cost) -> np.ndarray:
    """Falling from a strength that keeps no term."""
    if cost.has_kink:  # no column can pull harder than the root mean square of the slopes
        top = 2 * np.sqrt(cost.quantile * (1 - cost.quantile))
    elif cost.is_robust:
        top = 2 * np.minimum(cost.delta, problem.moments.spread[problem.train.n_features :]).max()
    else:
        top = strongest_l1(problem.moments, problem.penalty_units).max()
    weakest = WIDE_L1_RANGE if problem.train.is_wide else L1_RANGE
    return (top or 1.0) * np.geomspace(1, weakest, _count(cost))


def l2_strengths(problem: Problem, cost: Cost, beside_l1: bool = False) -> np.ndarray:
    """Against a loss with a kink, an L2 strength is in the inverse of the target's units."""
    unit = 1 / problem.typical_target[1].mean() if cost.has_kink else 1.0
    if beside_l1:
        return unit * np.geomspace(*L2_RANGE_BESIDE_L1, L2_STRENGTHS_BESIDE_L1)
    return unit * np.geomspace(*L2_RANGE, _count(cost))


def _count(cost: Cost) -> int:
    return ROBUST_STRENGTHS if cost.is_robust else STRENGTHS


def _search(problem: Problem, cost: Cost, model: ModelOptions) -> tuple[Problem, Search]:
    assert problem.folds
    problem, over_folds = cross_validate(problem, problem.folds())
    if model.l1 == "auto":
        l1 = l1_strengths(problem, cost)
        l2 = l2_strengths(problem, cost, beside_l1=True) if model.l2 == "auto" else [model.l2]
        paths = [Penalty(l1, np.full_like(l1, each)) for each in l2]
    else:
        l2 = l2_strengths(problem, cost)
        paths = [Penalty(np.full_like(l2, model.l1), l2)]

    if not problem.train.is_wide:  # even the weakest strength can flatten the powers of a year
        none = [np.array([0.0 if given == "auto" else given]) for given in (model.l1, model.l2)]
        paths.append(Penalty(*none))

    def total_losses(fold: Problem) -> np.ndarray:
        if not (rows := fold.held_out):
            return np.zeros(sum(len(each.l1) for each in paths))
        losses = [rows.losses(cost, path(fold, cost, each, SEARCH_TOLERANCE)) for each in paths]
        return rows.weight * np.concatenate(losses).mean(axis=1)

    totals = over_folds(total_losses)
    loss = np.sum(totals, axis=0) / problem.training.weight
    if not np.isfinite(loss).all():
        raise InputError("Cross-validation overflowed on these values. Rescale the columns.")
    tried = np.hstack([np.array(each) for each in paths])
    # Far from the best strength, 0 can win by the luck of which redundant column it drops.
    is_clear = loss[:-1].argmin() == len(loss) - 2 or loss[-1] < CLEAR_LEAD * loss[:-1].min()
    if not (problem.train.is_wide or is_clear):
        tried, loss = tried[:, :-1], loss[:-1]
    return problem, Search(len(totals), tried[0], tried[1], loss)
