"""Every loss and penalty, against optimality conditions, planted answers and other libraries."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize
from sklearn.linear_model import QuantileRegressor

from linreg_torch.kernels.sweeps import compile_sweeps
from linreg_torch.sklearn import LinearRegression, RobustRegressor

seeds = st.integers(0, 10**6)
LOSSES = [
    {"loss": "mse"},
    {"loss": "huber"},
    {"loss": "mae"},
    {"loss": "quantile", "quantile": 0.8},
]


def table(seed, kind):
    random = np.random.default_rng(seed)
    n, d = {"wide": (12, 40), "square": (10, 9), "one column": (15, 1)}.get(kind, (60, 6))
    x = random.normal(size=(n, d)) @ (np.eye(d) + 0.4 * random.normal(size=(d, d))) + 2
    y = x[:, 0] - 2 * x[:, -1] + (kind != "perfect") * random.standard_t(2, n)
    if kind == "redundant":
        x[:, 2], x[:, 3], x[:, 4] = x[:, 0], 7, x[:, 0] + x[:, 1]
    if kind == "powers":
        x = random.uniform(1, 3, (n, 1)) ** np.arange(1, 7)
    if kind == "ties":
        x, y = np.round(x / 2), np.round(y / 4)
    weight = random.integers(0, 4, n) + 1.0 * (np.arange(n) < 3) if seed % 2 else np.ones(n)
    return x * 10.0 ** random.integers(-3, 4, d), y, weight


kinds = st.sampled_from(
    ["plain", "wide", "square", "one column", "perfect", "redundant", "powers", "ties"]
)


def deviations(x, weight):
    s = np.sqrt(np.average((x - np.average(x, 0, weight)) ** 2, 0, weight))
    return s * (np.ptp(x[weight > 0], axis=0) > 0)


@settings(max_examples=150)
@given(
    seeds,
    kinds,
    st.sampled_from(["mse", "huber"]),
    st.sampled_from([0, 1e-4, 0.05, 1]),
    st.sampled_from([0, 1e-3, 2]),
    st.booleans(),
)
def test_smooth_losses_meet_the_optimality_conditions(seed, kind, loss, l1, l2, intercept):
    x, y, weight = table(seed, kind)
    model = RobustRegressor(loss, l1=l1, l2=l2, fit_intercept=intercept).fit(x, y, weight)
    delta, s = getattr(model, "huber_delta_", np.inf), deviations(x, weight)
    slope = 2 * (model.predict(x) - y).clip(-delta, delta) * weight / weight.sum()
    gradient, w = slope @ x + 2 * l2 * s**2 * model.coef_, model.coef_
    beyond = np.where(w != 0, np.abs(gradient + l1 * s * np.sign(w)), np.abs(gradient) - l1 * s)
    assert (beyond <= 1e-6 * np.abs(x).mean(axis=0)).all()
    assert abs(slope.sum()) < 1e-6 if intercept else model.intercept_ == 0


@given(
    seeds, kinds, st.sampled_from([0.03, 0.5, 0.9]), st.sampled_from([0, 0.01, 0.3]), st.booleans()
)
def test_quantile_fits_reach_the_objective_of_a_linear_program(seed, kind, q, l1, intercept):
    x, y, weight = table(seed, kind)
    x = x[:, deviations(x, weight) > 0]
    x /= deviations(x, weight)
    ours = RobustRegressor("quantile", quantile=q, l1=l1, fit_intercept=intercept)
    theirs = QuantileRegressor(quantile=q, alpha=l1 / 2, fit_intercept=intercept)

    def objective(model):
        residual = y - model.fit(x, y, weight).predict(x)
        pinball = np.average(np.maximum(q * residual, (q - 1) * residual), weights=weight)
        return 2 * pinball + l1 * np.abs(model.coef_).sum()

    assert objective(ours) == pytest.approx(objective(theirs), rel=1e-7, abs=1e-9)
    if l1 and kind in ("plain", "wide"):
        assert ((ours.coef_ == 0) == (np.abs(theirs.coef_) < 1e-12)).all()


def test_mae_with_l2_reaches_the_maximum_of_its_dual():
    x, y, _ = table(0, "plain")
    x, l2 = (x - x.mean(0)) / x.std(0), 0.1
    model = RobustRegressor("mae", l2=l2, fit_intercept=False).fit(x, y)

    def negative_dual(u):
        return u @ y / 60 + np.sum((u @ x / 60) ** 2) / (4 * l2)

    dual = optimize.minimize(negative_dual, np.zeros(60), bounds=[(-1, 1)] * 60, tol=1e-14)
    primal = np.abs(model.predict(x) - y).mean() + l2 * model.coef_ @ model.coef_
    assert primal == pytest.approx(-dual.fun, rel=1e-7)


@pytest.mark.parametrize("seed", [0, 2, 4])
def test_hubers_automatic_delta_is_that_of_statsmodels(seed):
    x, y, _ = table(seed, "plain")
    ours = RobustRegressor().fit(x, y)
    theirs = sm.RLM(y, sm.add_constant(x)).fit(conv="coefs", tol=1e-13, maxiter=500)
    assert ours.huber_delta_ == pytest.approx(1.345 * theirs.scale, rel=1e-8)
    np.testing.assert_allclose(ours.predict(x), theirs.fittedvalues, atol=1e-7)


@pytest.mark.parametrize("loss", LOSSES[1:3], ids=str)
@pytest.mark.parametrize("size", [1e3, 1e12])
def test_the_size_of_an_outlier_does_not_matter(loss, size):
    x, y, _ = table(0, "plain")
    near, far = (
        RobustRegressor(**loss).fit(x, y + (np.arange(60) % 10 == 0) * s) for s in (300, size)
    )
    np.testing.assert_allclose(far.predict(x), near.predict(x), atol=1e-6)


@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize("rows", [41, 9001])
def test_units_and_offsets_change_no_prediction(loss, rows):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 4))
    y = x @ [1, 2, 3, 4] + random.standard_t(3, rows)
    expected = RobustRegressor(**loss).fit(x, y).predict(x)
    for moved, rounding in ((x * [1e-8, 1e8, 1, 1], 1e-10), (x + [0, 1e6, -1e6, 0], 1e-8)):  # noqa: RUF005
        np.testing.assert_allclose(
            RobustRegressor(**loss).fit(moved, y).predict(moved), expected, atol=rounding
        )
    for unit in (1e-8, 1e8):
        np.testing.assert_allclose(
            RobustRegressor(**loss).fit(x, unit * y).predict(x) / unit, expected, atol=1e-9
        )


@given(seeds, st.sampled_from(LOSSES[:2]), st.sampled_from([0, 0.1]), st.sampled_from([0, 0.1]))
def test_weights_equal_repeated_rows(seed, loss, l1, l2):
    x, y, weight = table(2 * seed + 1, "plain")
    model, repeats = RobustRegressor(**loss, l1=l1, l2=l2), weight.astype(int)
    repeated = model.fit(x.repeat(repeats, 0), y.repeat(repeats)).predict(x)
    np.testing.assert_allclose(model.fit(x, y, weight).predict(x), repeated, atol=1e-7)


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_several_outputs_are_fitted_as_each_would_be_alone(loss):
    x, y, weight = table(1, "plain")
    ys, model = np.c_[y, 50 * np.sin(y)], RobustRegressor(**loss, l1=0.02, l2=0.01)
    alone = [model.fit(x, each, weight).predict(x) for each in ys.T]
    np.testing.assert_allclose(model.fit(x, ys, weight).predict(x).T, alone, atol=1e-7)


@given(seeds, kinds.filter(lambda kind: kind != "powers"), st.booleans())
def test_least_squares_gives_the_smallest_coefficients_that_fit(seed, kind, intercept):
    x, y, weight = table(seed, kind)
    x /= np.abs(x).max(axis=0).clip(min=1e-9)
    centred = (each - intercept * np.average(each, 0, weight) for each in (x, y[:, None]))
    a, b = (each * np.sqrt(weight)[:, None] for each in centred)
    model = LinearRegression(fit_intercept=intercept).fit(x, y, weight)
    np.testing.assert_allclose(
        model.coef_, (np.linalg.pinv(a, 1e-11) @ b)[:, 0], rtol=1e-7, atol=1e-8
    )
    assert model.rank_ == np.linalg.matrix_rank(a, 1e-11)


def test_sweeps_alone_reach_the_elastic_net_s_minimum():
    """Of two columns with both coefficients positive, it solves a linear system."""
    gram, xy = np.array([[1, 0.9], [0.9, 1]]), np.array([1, 0.98])
    l1, l2, state = np.full(2, 0.1), np.array([0.3, 0.5]), np.array([[0, 0], xy, xy, [1, 1]])
    _, is_done = compile_sweeps()(gram, state, l1, l2, 2.0, 0.0, 200)
    assert is_done and state[0] == pytest.approx(np.linalg.solve(gram + np.diag(l2), xy - l1 / 2))
