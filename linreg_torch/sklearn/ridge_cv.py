"""`RidgeCV`."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV

from linreg_torch.data.rows import Block
from linreg_torch.errors import InputError
from linreg_torch.sklearn.arguments import folds_of, numbers
from linreg_torch.sklearn.base import Regressor
from linreg_torch.sklearn.least_squares import Ridge, ridge_or_least_squares
from linreg_torch.solvers.cost import Cost
from linreg_torch.solvers.cross_validation import cross_validate
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.problem import Problem
from linreg_torch.solvers.ridge import leave_one_out, left_out_errors, ridge_path


class RidgeCV(Regressor):
    """`Ridge` with `alpha_` chosen by leaving out each row, or with `cv` by folds.

    Unless `scoring` names another, `best_score_` is the negative MSE, or with `cv` the mean R2.
    """

    _flattens_one_column = True

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target

    def _fit(self, problem: Problem, total_weight: float) -> Line:
        alphas = numbers("alphas", self.alphas)
        if self.cv is None:
            scores = self._left_out_scores(problem, alphas, total_weight)
        elif self.store_cv_results or self.alpha_per_target:
            raise InputError("store_cv_results and alpha_per_target need cv=None.")
        elif self.scoring is not None:
            scores = self._searched_scores(problem, alphas, total_weight)
        else:
            problem, over_folds = cross_validate(problem, folds_of(self.cv, problem.train))
            weight_unit = total_weight / problem.train.count
            by_fold = over_folds(lambda fold: self._fold_scores(fold, alphas / weight_unit))
            scores = np.mean([each for each in by_fold if each is not None], axis=0)
            if not scores.any():
                raise InputError(
                    "R2 is undefined on folds whose target does not vary. "
                    "Use scoring='neg_mean_squared_error', or larger folds."
                )
        if not (self.alpha_per_target and problem.train.n_outputs > 1):
            scores = scores.mean(axis=1)
        self.alpha_, self.best_score_ = alphas[scores.argmax(axis=0)], scores.max(axis=0)
        return ridge_or_least_squares(problem, np.ravel(self.alpha_) / total_weight)

    def _left_out_scores(self, problem: Problem, alphas: np.ndarray, total: float) -> np.ndarray:
        """(alphas, k)"""
        rows, weight_unit = problem.train.gathered(), total / problem.train.count
        if not alphas.all():
            raise InputError("Leave-one-out needs alphas above 0. Drop the 0, or give cv.")
        if np.count_nonzero(rows.weights) < 2:
            raise InputError("Leave-one-out needs more than 1 sample.")
        if self.scoring is None and not self.store_cv_results:
            return -weight_unit * leave_one_out(problem, alphas / total)
        errors = left_out_errors(problem, alphas / total, rows)
        if self.scoring is None:
            results = errors**2 * (weight_unit * rows.weights)[:, None, None]
            scores = -results.mean(axis=0)
        else:
            results = rows.y[:, None] - errors
            scores = np.array([self._scored(each, rows) for each in results.swapaxes(0, 1)])
        if self.store_cv_results:
            self.cv_results_ = results[:, :, 0] if self._has_flat_target else results.swapaxes(1, 2)
        return scores

    def _fold_scores(self, fold: Problem, alphas: np.ndarray) -> np.ndarray | None:
        """(alphas, k), or None if the held-out rows have no weight."""
        if not (rows := fold.held_out):
            return None
        lines = ridge_path(fold, alphas / fold.training.weight)
        variance = np.where(rows.target_variance > 0, rows.target_variance, np.nan)
        return np.nan_to_num(1 - rows.losses(Cost(), lines) / variance)  # undefined counts as 0

    def _searched_scores(self, problem: Problem, alphas: np.ndarray, total: float) -> np.ndarray:
        """(alphas, 1). Any scorer may be given, so it gets a real estimator and the real rows."""
        x, y, weight = problem.train.gathered()
        ridge, grid = Ridge(fit_intercept=problem.intercept), {"alpha": alphas}
        search = GridSearchCV(ridge, grid, cv=self.cv, scoring=self.scoring, refit=False)
        weights = {} if weight is None else {"sample_weight": weight * total / len(x)}
        search.fit(x, y[:, 0] if self._has_flat_target else y, **weights)
        return np.nan_to_num(search.cv_results_["mean_test_score"], nan=-np.inf)[:, None]

    def _scored(self, prediction: np.ndarray, rows: Block) -> list[float]:
        scorer = check_scoring(self, self.scoring)
        weights = {} if rows.weight is None else {"sample_weight": rows.weight}
        apart = self.alpha_per_target or rows.y.shape[1] == 1
        pairs = zip(prediction.T, rows.y.T, strict=True) if apart else [(prediction, rows.y)]
        return [scorer(_Given(), each, y, **weights) for each, y in pairs]


class _Given(RegressorMixin, BaseEstimator):
    """A scorer wants an estimator, and the predictions are already made."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X
