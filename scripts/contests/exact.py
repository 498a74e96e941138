"""The exact estimators, each through a whole `fit` on the same arrays as its peers."""

import importlib.util
import os
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn import linear_model as theirs
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.outliers_influence import OLSInfluence

from contests.contest import Answer, Contest, Entries, Job
from contests.tables import Settings, correlated, named, row_weights
from linreg_torch import sklearn as ours

ALPHAS = np.geomspace(0.1, 1e4, 50)
EXACTLY, TO_ITS_TOLERANCE = 1e-8, 0.05  # in units of the noise
LEAST_SQUARES = {
    "LinearRegression": theirs.LinearRegression,
    "Ridge": partial(theirs.Ridge, alpha=1e-10, solver="cholesky"),
}

Maker = Callable[[], Any]


def _nearly_alike(x: np.ndarray, y: np.ndarray) -> tuple[Any, ...]:
    x[:, 1::2] = x[:, :-1:2] + 1e-5 * x[:, 1::2]
    return x, y + x[:, 0]


def _redundant(x: np.ndarray, y: np.ndarray) -> tuple[Any, ...]:
    x[:, -1] = x[:, 0] + x[:, 1]
    return x, y


# What is done to (x, y), and how far scikit-learn's answer may then be from the exact one.
FORMS: dict[str, tuple[Callable[..., tuple[Any, ...]], float]] = {
    "": (lambda x, y: (x, y), EXACTLY),
    "float32": (lambda x, y: (x.astype(np.float32), y.astype(np.float32)), 1e-3),
    "Fortran order": (lambda x, y: (np.asfortranarray(x), y), EXACTLY),
    "DataFrame": (lambda x, y: (pd.DataFrame(x).add_prefix("x"), pd.Series(y)), EXACTLY),
    "weights": (lambda x, y: (x, y, row_weights(len(x))), EXACTLY),
    "8 outputs": (lambda x, y: (x, y[:, None] + x[:, :1] * np.arange(8)), EXACTLY),
    "ill-conditioned": (_nearly_alike, 1e-2),
    "a redundant column": (_redundant, 1e-3),
}


def fits(settings: Settings) -> Entries:
    def entry(
        job: str,
        shape: tuple[int, int],
        estimator: Maker,
        peers: dict[str, Maker],
        required: float = 0,
        form: str = "",
        within: float = 0,
    ) -> tuple[str, Callable[[], Contest]]:
        def contest() -> Contest:
            change, tolerance = FORMS[form]
            outliers = 0.05 * isinstance(estimator(), ours.RobustRegressor)
            data = change(*correlated(*settings.shape(*shape), outliers))
            x = data[0].T if shape[1] > shape[0] else data[0]
            is_bound = job in ("Least squares", "`Ridge`") and max(shape) * min(shape) ** 2 > 1e9
            return Contest(
                {"": fitting(estimator, *data)},
                {name: fitting(peer, *data) for name, peer in peers.items()},
                within or tolerance,
                {"": dict.fromkeys(peers, required)},
                floors={"cross-products": lambda: (x.T @ x).trace} if is_bound else {},
            )

        return named(job, *shape, form), contest

    def alike(name: str, shape: tuple[int, int], *arguments: Any, **more: Any) -> Any:
        estimator, peer = (partial(getattr(each, name), *arguments) for each in (ours, theirs))
        return entry(f"`{name}`", shape, estimator, {"scikit-learn": peer}, **more)

    squares = partial(entry, "Least squares", estimator=ours.LinearRegression, peers=LEAST_SQUARES)
    yield squares((1_000_000, 20), required=2)
    yield squares((1_000_000, 100), required=2)
    yield squares((50_000, 1000), required=1)
    yield squares((1000, 10), required=1)
    yield from (squares(shape) for shape in [(30, 3), (33_333, 37), (500, 5000)])
    yield from (squares((200_000, 60), form=form) for form in FORMS if form)
    yield from (alike("Ridge", shape) for shape in [(1000, 10), (4000, 2000), (500, 5000)])
    yield alike("RidgeCV", (200_000, 100), ALPHAS, required=10)
    yield from (alike("RidgeCV", shape, ALPHAS) for shape in [(1000, 10), (500, 5000)])
    roughly = partial(alike, within=TO_ITS_TOLERANCE)
    yield from (roughly("Lasso", s, 0.05) for s in [(1000, 10), (200_000, 100), (500, 5000)])
    yield roughly("ElasticNet", (20_000, 1000), 0.05)
    yield roughly("LassoCV", (200_000, 100), required=6)
    yield roughly("LassoCV", (20_000, 1000), required=3)
    yield roughly("LassoCV", (500, 5000), required=2)
    yield from (roughly("LassoCV", shape) for shape in [(1000, 10), (300, 280)])
    yield roughly("ElasticNetCV", (5000, 300))
    yield named("`lasso_path`", 500, 5000), partial(_path, *settings.shape(500, 5000))
    robust = partial(entry, within=TO_ITS_TOLERANCE)
    huber = ours.RobustRegressor, {"HuberRegressor": theirs.HuberRegressor}
    yield robust("Huber", (200_000, 100), *huber, required=4)
    yield robust("Huber", (1000, 10), *huber, within=0.1)  # they estimate the scale differently
    for job, quantile, shape in [("MAE", 0.5, (1000, 10)), ("Quantile 0.9", 0.9, (100_000, 30))]:
        peers: dict[str, Maker] = {"QuantReg": partial(_QuantReg, quantile)}
        if shape[0] <= 1000:  # beyond that it takes minutes
            peers["QuantileRegressor"] = partial(theirs.QuantileRegressor, alpha=0)
        yield robust(
            job, shape, partial(ours.RobustRegressor, "quantile", quantile=quantile), peers
        )


def after_fitting(settings: Settings) -> Entries:
    for shape in [(1, 20), (2_000_000, 20)]:
        yield named("`predict`", *shape), partial(_predict, *settings.shape(*shape))
    for job, shape, robust, required in [
        ("standard errors", (1000, 10), False, 0),
        ("standard errors", (1_000_000, 100), False, 20),
        ("HC3 and checks", (1000, 10), True, 0),
        ("HC3 and checks", (200_000, 50), True, 0),
    ]:
        contest = partial(_errors, *settings.shape(*shape), robust, required)
        yield named(f"Fit, {job}", *shape), contest
    yield named("`interval`", 1_000_000, 20), partial(_intervals, *settings.shape(1_000_000, 20))


def on_gpu(settings: Settings) -> Entries:
    def contest() -> Contest:
        import torch

        random = torch.Generator(settings.device).manual_seed(0)
        shape = settings.rows(10_000_000), 101
        x = torch.randn(shape, generator=random, device=settings.device, dtype=torch.float64)
        x, y = x[:, 1:].contiguous(), x.sum(dim=1)
        estimator = ours.LinearRegression(fit_intercept=False)
        return Contest(
            {"": lambda: estimator.fit(x, y).coef_.copy},
            {"lstsq": lambda: torch.linalg.lstsq(x, y[:, None]).solution.cpu().numpy().ravel},
            1e-10,
            {"": {"lstsq": 5}},
        )

    yield named("Least squares", 10_000_000, 100, "already on the GPU"), contest


def fitting(make: Maker, x: Any, *rest: Any) -> Job:
    return lambda: partial(make().fit(x, *rest).predict, x[:10_000])


def with_checks(result: Any) -> Any:
    """What statsmodels has of our findings: HC3, Cook's distance, uneven errors and a bend."""
    design = result.model.exog
    _ = result.HC3_se, OLSInfluence(result).cooks_distance, het_breuschpagan(result.resid, design)
    sm.OLS(result.model.endog, np.c_[design, result.fittedvalues**2]).fit().compare_f_test(result)
    return result


class _QuantReg:
    def __init__(self, quantile: float) -> None:
        self.quantile = quantile

    def fit(self, x: np.ndarray, y: np.ndarray) -> "_QuantReg":
        self.result = sm.QuantReg(y, sm.add_constant(x)).fit(self.quantile)
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.result.predict(sm.add_constant(x))


def _path(rows: int, columns: int) -> Contest:
    """Every contender solves at the same 100 alphas, down to a hundredth of the strongest."""
    x, y = correlated(rows, columns)
    x, y = np.asfortranarray(x - x.mean(axis=0)), y - y.mean()
    alphas = np.abs(y @ x).max() / rows * np.geomspace(1, 0.01, 100)

    def by(module: Any, **more: float) -> Answer:
        return partial(np.matmul, x, module.lasso_path(x, y, alphas=alphas, **more)[1])

    def by_adelie(threads: int) -> Answer:
        whole = {
            "early_exit": False,
            "intercept": False,
            "progress_bar": False,
            "n_threads": threads,
        }
        state = adelie.grpnet(x, adelie.glm.gaussian(y), lmda_path=alphas, **whole)
        return lambda: x @ state.betas.toarray().T

    peers: dict[str, Job] = {"scikit-learn": partial(by, theirs)}
    if importlib.util.find_spec("adelie"):
        with patch.dict(os.environ, OMP_PROC_BIND="false"):  # or it ties this process to one core
            import adelie
        peers |= {
            "adelie": partial(by_adelie, 1),
            "adelie on all cores": partial(by_adelie, os.cpu_count() or 1),
        }
    # At that tol, which is scikit-learn's own, ours is nearer to the minimum than adelie is.
    rows_of_ours: dict[str, Job] = {"`tol=1e-4`": partial(by, ours, tol=1e-4)}
    return Contest(rows_of_ours | {"to rounding": partial(by, ours)}, peers, TO_ITS_TOLERANCE)


def _predict(rows: int, columns: int) -> Contest:
    x, y = correlated(max(rows, 100), columns)
    mine, peer = (each.LinearRegression().fit(x[:100], y[:100]) for each in (ours, theirs))
    x = x[:rows]
    return Contest(
        {"": lambda: mine.predict(x).copy}, {"scikit-learn": lambda: peer.predict(x).copy}, EXACTLY
    )


def _errors(rows: int, columns: int, robust: bool, required: float) -> Contest:
    x, y = correlated(rows, columns)
    design = sm.add_constant(x)

    def by_us() -> Answer:
        inference: Any = ours.LinearRegression().fit(x, y).summary(*(x, y) * robust).inference
        errors = inference.hc3_standard_errors if robust else inference.standard_errors
        return partial(np.log, list(errors.values()))

    def by_statsmodels() -> Answer:
        result = sm.OLS(y, design).fit()
        result.summary().as_text()
        return partial(np.log, with_checks(result).HC3_se if robust else result.bse)

    return Contest(
        {"": by_us}, {"statsmodels": by_statsmodels}, EXACTLY, {"": {"statsmodels": required}}
    )


def _intervals(rows: int, columns: int) -> Contest:
    x, y = correlated(rows, columns)
    design, mine = sm.add_constant(x), ours.LinearRegression().fit(x[:1000], y[:1000])
    peer = sm.OLS(y[:1000], design[:1000]).fit()
    return Contest(
        {"": lambda: mine.interval(x).transpose},
        {"statsmodels": lambda: peer.get_prediction(design).conf_int(obs=True).copy},
        EXACTLY,
    )
