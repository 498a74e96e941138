"""Columns that are nearly alike, or of very different sizes, and fits that are nearly exact."""

import mpmath
import numpy as np
import pytest
from sklearn.linear_model import QuantileRegressor
from sklearn.preprocessing import PolynomialFeatures

import linreg_torch
from linreg_torch.sklearn import (
    DescentRegressor,
    Lasso,
    LinearRegression,
    Ridge,
    RidgeCV,
    RobustRegressor,
)

pytestmark = pytest.mark.filterwarnings("error")


def years():
    random = np.random.default_rng(0)
    year = random.uniform(1990, 2020, 100)
    return year, np.polyval([1, 1, 1, 1, 0], (year - 2005) / 10) + random.normal(0, 0.1, 100)


def by_mpmath(x, y, l2=0, tilt=None):
    """The coefficients at which the centred normal equations balance, and their predictions."""
    with mpmath.workdps(120):
        a = mpmath.matrix(np.c_[x, np.ones(len(x))].tolist())
        products = a.T * a + mpmath.diag([l2] * x.shape[1] + [0])
        pulls = a.T * mpmath.matrix(y.tolist()) - mpmath.matrix(
            [*(0 * x[0] if tilt is None else tilt), 0]
        )
        w = mpmath.lu_solve(products, pulls)
        return np.array(w.tolist(), float)[:-1, 0], np.array((a * w).tolist(), float)[:, 0]


@pytest.mark.parametrize("rows", [60, 15])
def test_ridge_on_raw_powers_whose_sizes_span_twenty_digits(rows):
    random = np.random.default_rng(0)
    weight, year = random.uniform(1600, 5000, rows), random.uniform(70, 82, rows)
    x = PolynomialFeatures(5, include_bias=False).fit_transform(np.c_[weight, year])
    y = 7e4 / weight + year / 2 + random.normal(size=rows)
    _, expected = by_mpmath(x, y, l2=1)
    for model in (Ridge(), RidgeCV([1.0])):
        np.testing.assert_allclose(model.fit(x, y).predict(x), expected, atol=1e-4)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(1e-3)], ids=str)
def test_copies_of_a_huge_column_share_its_effect_equally(model):
    random = np.random.default_rng(0)
    z = random.normal(size=(100, 3))
    model.fit(np.c_[z[:, :2], z[:, 2:] * [1e9, 1e9]], z @ [1, 2, 3])
    assert model.coef_ * [1, 1, 1e9, 1e9] == pytest.approx([1, 2, 1.5, 1.5], rel=1e-4)


@pytest.mark.parametrize("alpha", [1e-8, 1e-5])
def test_a_weak_lasso_on_the_powers_of_a_year_is_the_optimum(alpha):
    year, y = years()
    x = year[:, None] ** np.arange(1, 5)
    model = Lasso(alpha).fit(x, y)
    on = model.coef_ != 0
    w, predictions = by_mpmath(x[:, on], y, tilt=100 * alpha * np.sign(model.coef_[on]))
    assert model.coef_[on] == pytest.approx(w, rel=1e-4) and model.dual_gap_ < 1e-9
    outside = x[:, ~on] - x[:, ~on].mean(axis=0)
    assert (np.abs((y - predictions) @ outside) / 100 <= alpha).all()


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_auto_can_choose_no_penalty_at_all(penalty):
    year, y = years()
    run = linreg_torch.fit(
        {"year": year, "y": y}, "y", "terms.degree=4", f"model.{penalty}=auto", out=False
    )
    assert run.training[penalty] == 0 and run.metrics["train"]["rmse"] < 0.11
    assert run.cross_validation.loss[-1] == pytest.approx(0.01, rel=0.3)


@pytest.mark.parametrize("seed", range(3))
def test_a_fit_at_the_edge_of_float64_is_no_worse_than_one_with_fewer_terms(seed):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, 200))
    y = a * a + a * b + random.normal(0, 0.3, 200)
    table = {"a": a + 1e6, "b": b + 1e6, "kind": random.choice(list("pqr"), 200), "y": y}
    terms = "terms.degree=2", "terms.interactions=true"
    run = linreg_torch.fit(table, "y", *terms, "model.intercept=false", out=False)
    assert run.metrics["train"]["mse"] < 0.15


def test_float32_keeps_every_column_that_it_resolves():
    random = np.random.default_rng(0)
    z = 0.95 * random.normal(size=(2000, 1)) + 0.3 * random.normal(size=(2000, 10))
    x, y = (z + 1e6).astype(np.float32), z @ random.normal(size=10)
    single, double = (LinearRegression().fit(each, y) for each in (x, x.astype(float)))
    np.testing.assert_allclose(single.coef_, double.coef_)


@pytest.mark.parametrize("seed", [21, 27, 35])
def test_a_wide_mae_lasso_looks_past_a_start_that_is_optimal_for_the_intercept(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(15, 40))
    x, y = x / x.std(axis=0), 3 * x[:, 0] + random.normal(size=15)
    expected = QuantileRegressor(alpha=0.025).fit(x, y).coef_
    np.testing.assert_allclose(RobustRegressor("mae", l1=0.05).fit(x, y).coef_, expected, atol=1e-8)


@pytest.mark.parametrize(
    "penalty", [{"l1": 1e-3}, {"l2": 1e-3}, {"l1": "auto"}, {"l2": "auto"}], ids=str
)
@pytest.mark.parametrize("outliers", [0, 50])
def test_a_small_penalty_does_not_flatten_a_huber_fit_to_nearly_exact_rows(penalty, outliers):
    x = np.random.default_rng(0).normal(size=(60, 4))
    y = x @ [1, 2, 3, 4] + outliers * (np.arange(60) % 10 == 0)
    assert RobustRegressor(**penalty).fit(x, y).coef_ == pytest.approx([1, 2, 3, 4], rel=0.01)


@pytest.mark.parametrize(
    "model", [{"loss": "huber"}, {"loss": "quantile", "quantile": 0.9}], ids=str
)
@pytest.mark.parametrize("slope", [0, 1])
def test_robust_descent_converges_on_a_constant_target_and_on_a_perfect_fit(model, slope):
    x = np.random.default_rng(0).normal(size=(60, 2))
    y = slope * x @ [1, 2] + 0.1
    descent = DescentRegressor(**model, gradients="manual", compile=True).fit(x, y)
    np.testing.assert_allclose(descent.predict(x), y, atol=1e-4)
