"""`ElasticNet` and `Lasso`, and their paths."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_X_y

from linreg_torch.data.rows import Rows
from linreg_torch.errors import InputError
from linreg_torch.penalties import Penalty
from linreg_torch.sklearn.arguments import FLOATS, as_array, number, numbers
from linreg_torch.sklearn.base import Regressor
from linreg_torch.sklearn.least_squares import ridge_or_least_squares
from linreg_torch.solvers import lasso
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.problem import Problem
from linreg_torch.stats.covariance import PENALISED


class ElasticNet(Regressor):
    """Minimises `MSE / 2 + alpha * (l1_ratio * sum|coef| + (1 - l1_ratio) * sum(coef^2) / 2)`.

    It runs until the duality gap `dual_gap_` is down to rounding, whatever `tol` allows.
    """

    _flattens_one_column = True

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    def _fit(self, problem: Problem, total_weight: float) -> Line:
        alpha, l1_ratio = number("alpha", self.alpha), number("l1_ratio", self.l1_ratio, 0, 1)
        return fit_elastic_net(self, problem, alpha, l1_ratio)


class Lasso(ElasticNet):
    """Minimises `MSE / 2 + alpha * sum|coef|`."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
        )


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int | None = None,
    alphas: Any = 100,
    max_iter: int = 1000,
    tol: float = 0.0,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The falling alphas, the coefficients as (features, alphas), and the gaps. No intercept.

    It runs to rounding unless `tol` is given, which means what it does in scikit-learn.
    """
    X, y = check_X_y(as_array(X), as_array(y), dtype=FLOATS, y_numeric=True)
    problem = Problem(Rows.of(X, y), [], intercept=False, standardised=False)
    l1_ratio = number("l1_ratio", l1_ratio, 0, 1)
    alphas = alpha_grid(problem, alphas, n_alphas, eps, l1_ratio)
    lines, gaps, _ = _solved(problem, strengths(alphas, l1_ratio), max_iter, gap_share(tol))
    return alphas, lines.coefficients[:, 0].T, gaps[:, 0]


def lasso_path(X: Any, y: Any, **arguments: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`enet_path` with no L2 penalty."""
    return enet_path(X, y, l1_ratio=1.0, **arguments)


def strengths(alphas: np.ndarray, l1_ratio: float) -> Penalty:
    """J has no factor of one half, so it is twice scikit-learn's objective."""
    return Penalty(2 * alphas * l1_ratio, alphas * (1 - l1_ratio))


def gap_share(tol: Any) -> float:
    """scikit-learn's bound on the duality gap, for an objective twice as large."""
    return 2 * number("tol", tol)


def alpha_grid(
    problem: Problem, alphas: Any, n_alphas: Any, eps: float, l1_ratio: float
) -> np.ndarray:
    if not (alphas is None or isinstance(alphas, Integral)):
        return np.sort(numbers("alphas", alphas))[::-1]
    if not l1_ratio:
        raise InputError("With l1_ratio=0 no alpha keeps every coefficient at 0. Give the alphas.")
    count = next(each for each in (n_alphas, alphas, 100) if each is not None)
    top = lasso.strongest_l1(problem.moments, problem.penalty_units)[0] / (2 * l1_ratio)
    falling = np.geomspace(
        1, number("eps", eps, np.finfo(float).tiny, 1), int(number("alphas", count, 1))
    )
    return (top or np.finfo(float).resolution) * falling


def fit_elastic_net(estimator: Any, problem: Problem, alpha: float, l1_ratio: float) -> Line:
    """Also sets the estimator's `dual_gap_` and `n_iter_`."""
    penalty, outputs = strengths(np.array([alpha]), l1_ratio), problem.train.n_outputs
    estimator._keep_for_inference(problem, PENALISED if alpha else None)
    if penalty.l1.any():
        lines, (gaps,), rounds = _solved(problem, penalty, estimator.max_iter)
        line = lines.at(0)
    else:
        line = ridge_or_least_squares(problem, penalty.l2)
        gaps, rounds = np.zeros(outputs), [1] * outputs
    estimator.dual_gap_, estimator.n_iter_ = (gaps, rounds) if outputs > 1 else (gaps[0], rounds[0])
    return line


def _solved(
    problem: Problem, penalty: Penalty, max_iter: int, tolerance: float = 0.0
) -> tuple[Line, np.ndarray, list[int]]:
    most = int(number("max_iter", max_iter, 1))
    lines, gaps, rounds, converged = lasso.lasso_path(problem, penalty, tolerance, most)
    if not converged:
        message = f"Stopped at max_iter, with a duality gap of {gaps.max() / 2:.3g}."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return lines, gaps / 2, rounds
