"""Exact fits under MAE, Huber and the quantile loss: one output at a time, in tame coordinates."""

import numpy as np

from linreg_torch.data.rows import Rows
from linreg_torch.penalties import Penalty
from linreg_torch.solvers import huber
from linreg_torch.solvers.coordinates import Coordinates
from linreg_torch.solvers.cost import Cost
from linreg_torch.solvers.interior_point import Program, Slopes
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.problem import Problem


def robust_fit(problem: Problem, cost: Cost, tolerance: float = 0.0) -> tuple[Line, np.ndarray]:
    """The line, and Huber's delta for each output, which is found if the cost has none."""
    coordinates = Coordinates.of(problem, cost, cost.best_scaling)
    rows = Rows.of(*problem.training.whole)  # held, so that a path encodes them only once
    x, y, weight = coordinates.place(rows, "float64", problem.intercept)
    (k, width), scale = (y.shape[1], coordinates.width), coordinates.y_scale
    penalties = [np.pad(part, [(0, 0), (0, x.shape[1] - width)]) for part in coordinates.penalty]
    share = np.full(len(x), 1 / len(x)) if weight is None else weight / weight.sum()
    parameters, deltas = np.zeros((k, width + 1)), np.zeros(k)
    for output, (l1, l2) in enumerate(zip(*penalties, strict=True)):
        w, target = None, np.ascontiguousarray(y[:, output])
        slopes = Slopes(-2 * cost.quantile, 2 - 2 * cost.quantile, 0)
        if cost.name == "huber":
            delta = None if cost.delta is None else cost.delta[output] / scale[output]
            if not cost.l1:
                curvature = np.append(coordinates.mean_squares, np.ones(x.shape[1] - width))
                w, delta = huber.newton(x, target, share, l2, curvature, delta)
            assert delta is not None
            slopes, deltas[output] = Slopes(-2 * delta, 2 * delta, 0.5), delta * scale[output]
        if w is None:
            w = Program(x, target, share, slopes, Penalty(l1, l2)).solve(tolerance)
        parameters[output, : len(w)] = w
    return coordinates.line(parameters), deltas


def automatic_delta(problem: Problem) -> tuple[Line | None, np.ndarray]:
    """Delta from the spread of the residuals of the unpenalised fit, which comes with it.

    A line that can pass through half of the rows leaves no residuals to go by. The spread of the
    target then stands in for theirs.
    """
    rows = len(problem.training.whole.x)
    if problem.train.is_wide or 2 * (problem.optimum.independent.sum() + problem.intercept) >= rows:
        return None, huber.DEVIATIONS * problem.typical_target[1]
    return robust_fit(problem, Cost("huber"))
