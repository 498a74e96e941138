"""`ElasticNetCV` and `LassoCV`."""

from typing import Any

import numpy as np

from linreg_torch.sklearn.arguments import folds_of, numbers
from linreg_torch.sklearn.base import Regressor
from linreg_torch.sklearn.lasso import alpha_grid, fit_elastic_net, gap_share, strengths
from linreg_torch.solvers.cost import Cost
from linreg_torch.solvers.cross_validation import cross_validate
from linreg_torch.solvers.exact import path
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.problem import Problem

COSTLY_COLUMNS = 1000


class ElasticNetCV(Regressor):
    """`ElasticNet` with `alpha_` and `l1_ratio_` chosen by cross-validation.

    `mse_path_` holds each fold's error at each of `alphas_`. The folds' paths stop within
    `tol`, and the final fit goes on to rounding.
    """

    _takes_several_outputs = False

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        n_alphas: int | None = None,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.n_alphas = n_alphas
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    def _fit(self, problem: Problem, total_weight: float) -> Line:
        ratios, tolerance = numbers("l1_ratio", self.l1_ratio, 0, 1), gap_share(self.tol)
        # At tol, a path's error can outweigh the difference between two alphas. With few columns,
        # and many rows for each, a tighter one costs little.
        columns = problem.train.n_features
        tolerance *= min(1, columns / min(COSTLY_COLUMNS, problem.train.count / 2)) ** 2
        problem, over_folds = cross_validate(problem, folds_of(self.cv, problem.train))
        grids = np.array(
            [alpha_grid(problem, self.alphas, self.n_alphas, self.eps, r) for r in ratios]
        )

        def errors(fold: Problem) -> np.ndarray | None:
            if not fold.held_out:
                return None
            paths = (path(fold, Cost(), each, tolerance) for each in map(strengths, grids, ratios))
            return np.array([fold.held_out.losses(Cost(), p)[:, 0] for p in paths])

        by_fold = np.stack([each for each in over_folds(errors) if each is not None], axis=-1)
        ratio, alpha = np.unravel_index(by_fold.mean(axis=-1).argmin(), grids.shape)
        self.alpha_, self.l1_ratio_ = float(grids[ratio, alpha]), float(ratios[ratio])
        self.alphas_ = grids if len(ratios) > 1 and not np.ndim(self.alphas) else grids[0]
        self.mse_path_ = by_fold.squeeze()
        return fit_elastic_net(self, problem, self.alpha_, self.l1_ratio_)


class LassoCV(ElasticNetCV):
    """`Lasso` with `alpha_` chosen by cross-validation."""

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        n_alphas: int | None = None,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        super().__init__(
            l1_ratio=1.0,
            eps=eps,
            n_alphas=n_alphas,
            alphas=alphas,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            tol=tol,
            cv=cv,
            copy_X=copy_X,
            verbose=verbose,
            n_jobs=n_jobs,
            positive=positive,
            random_state=random_state,
            selection=selection,
        )
