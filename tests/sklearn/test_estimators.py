import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from scipy import sparse
from sklearn import linear_model as theirs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from linreg_torch import InputError
from linreg_torch import sklearn as ours

EXACT = [
    "LinearRegression",
    "Ridge",
    "Lasso",
    "ElasticNet",
    "RidgeCV",
    "LassoCV",
    "ElasticNetCV",
    "RobustRegressor",
]
TIGHT = {"tol": 1e-12, "max_iter": 100_000}


def table(n=80, d=6, outputs=None):
    random = np.random.default_rng(n)
    x = random.normal(1, 1, (n, d)) * random.uniform(0.5, 3, d)
    y = x[:, :3] @ random.normal(size=(3, outputs or 1)) + random.normal(size=(n, outputs or 1))
    return x, y if outputs else y[:, 0], random.uniform(0.5, 4, n)


@parametrize_with_checks(
    [
        *(getattr(ours, name)() for name in EXACT),
        ours.RobustRegressor("mae"),
        ours.RobustRegressor("quantile", quantile=0.6, l2=0.01),
    ]
)
def test_contract(estimator, check):
    check(estimator)


def assert_same(name, arguments, data, attributes=()):
    model, peer = (getattr(side, name)(**arguments).fit(*data) for side in (ours, theirs))
    for attribute in ("coef_", "intercept_", *attributes):
        found, expected = getattr(model, attribute), getattr(peer, attribute)
        assert np.shape(found) == np.shape(expected), attribute
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-7, err_msg=attribute)
    assert model.predict(data[0]).shape == peer.predict(data[0]).shape


@pytest.mark.parametrize("shape", [(80, 6), (20, 45), (80, 6, 2), (20, 45, 2)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("LinearRegression", {}),
        ("Ridge", {"alpha": 30}),
        ("Lasso", {"alpha": 0.1, **TIGHT}),
        ("ElasticNet", {"alpha": 0.1, "l1_ratio": 0.03, **TIGHT}),
    ],
)
def test_arguments_mean_what_they_do_in_scikit_learn(name, arguments, intercept, shape):
    assert_same(name, arguments | {"fit_intercept": intercept}, table(*shape))


def test_ridge_takes_an_alpha_for_each_output_and_lasso_many_columns():
    assert_same("Ridge", {"alpha": np.array([0.1, 500])}, table(outputs=2))
    assert_same("Lasso", {"alpha": 0.1, **TIGHT}, table(700, 600))
    assert_same("ElasticNet", {"alpha": 0.02, "l1_ratio": 0.02, **TIGHT}, table(15, 400))


@pytest.mark.parametrize("shape", [(80, 6), (30, 45)])
@pytest.mark.parametrize(
    "cv",
    [
        None,
        KFold(3, shuffle=True, random_state=0),
        TimeSeriesSplit(3),
        ShuffleSplit(2, random_state=0),
    ],
)
def test_lasso_cv_scores_the_folds_as_scikit_learn_does(cv, shape):
    arguments = {"cv": cv, "alphas": np.geomspace(0.03, 3, 12), **TIGHT}
    assert_same("LassoCV", arguments, table(*shape), ["alpha_", "alphas_", "mse_path_"])


def test_elastic_net_cv_makes_scikit_learns_grid():
    attributes = ["alpha_", "alphas_", "l1_ratio_", "mse_path_"]
    assert_same("ElasticNetCV", {"l1_ratio": [0.2, 0.9], **TIGHT}, table(), attributes)


@pytest.mark.parametrize("shape", [(80, 6), (30, 45), (80, 6, 2)])
@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"store_cv_results": True, "fit_intercept": False},
        {"alpha_per_target": True},
        {"scoring": "neg_mean_absolute_error"},
        {"cv": 4},
        {"cv": 4, "scoring": lambda model, x, y: model.score(x, y) - np.abs(model.coef_).mean()},
    ],
    ids=lambda arguments: "-".join(arguments),
)
def test_ridge_cv_chooses_as_scikit_learn_does(arguments, shape):
    attributes = ["alpha_", "best_score_", *["cv_results_"] * ("store_cv_results" in arguments)]
    arguments = arguments | {"alphas": np.geomspace(0.01, 300, 9)}
    assert_same("RidgeCV", arguments, table(*shape)[:2], attributes)


@pytest.mark.parametrize("shape", [(25, 4), (12, 30)])
@pytest.mark.parametrize("alpha", [1e-9, 3])
def test_leave_one_out_equals_refitting_without_each_row(shape, alpha):
    x, y, weight = table(*shape)
    x[:, 0] = np.arange(len(x)) == 0  # a row of leverage 1
    others = ~np.eye(len(x), dtype=bool)
    fits = (
        theirs.Ridge(alpha, solver="svd").fit(x[rest], y[rest], weight[rest]) for rest in others
    )
    errors = y - [fit.predict(row[None])[0] for fit, row in zip(fits, x, strict=True)]
    score = ours.RidgeCV([alpha]).fit(x, y, weight).best_score_
    assert -score == pytest.approx(np.mean(weight * errors**2), rel=1e-5)


def test_paths_are_scikit_learns():
    x, y, _ = table(30, 45)
    alphas, coefficients, gaps = ours.lasso_path(x, y, eps=0.01, alphas=15)
    _, expected, _ = theirs.lasso_path(x, y, alphas=alphas, **TIGHT)
    np.testing.assert_allclose(coefficients, expected, atol=1e-7)
    assert not coefficients[:, 0].any() and coefficients[:, 1].any() and gaps.max() < 1e-10


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "RidgeCV", "Lasso"])
def test_a_huge_column_does_not_hide_a_small_one(name):
    random = np.random.default_rng(0)
    x = np.c_[random.normal(0, 1e9, 3000), random.integers(0, 2, 3000)]
    model = getattr(ours, name)(**{"alpha": 1e-4} if name == "Lasso" else {})
    assert model.fit(x, x @ [1e-9, 5]).coef_ == pytest.approx([1e-9, 5], rel=0.01, abs=0)


@pytest.mark.parametrize("name", EXACT)
def test_every_kind_of_input_gives_one_answer_and_stays_unchanged(name):
    x, y, weight = table()
    kept = [each.copy() for each in (x, y, weight)]
    model = getattr(ours, name)()
    expected = model.fit(x, y, weight).predict(x)
    for matrix, vector in [
        (torch.from_numpy(x).requires_grad_(), torch.from_numpy),
        (pd.DataFrame(x, columns=list("abcdef")), pd.Series),
        (pl.DataFrame(x), pl.Series),
        (x.tolist(), list),
    ]:
        model.fit(matrix, vector(y), vector(weight))
        np.testing.assert_allclose(model.predict(matrix), expected, atol=1e-9)
    np.testing.assert_allclose(model.module_(torch.tensor(x)).detach()[:, 0], expected)
    np.testing.assert_allclose(
        model.fit(x, -y, weight).module_(torch.tensor(x)).detach()[:, 0], -expected
    )
    for now, before in zip((x, y, weight), kept, strict=True):
        np.testing.assert_array_equal(now, before)
    with pytest.raises(TypeError, match="Sparse input .*sparse_output=False"):
        model.fit(sparse.csr_array(x), y)


@pytest.mark.parametrize("name", [*EXACT, "DescentRegressor"])
def test_a_summary_lists_the_fitted_coefficients(name):
    x, y, _ = table(200, 3)
    model = getattr(ours, name)().fit(x, 10 * y)
    listed = [float(row[1]) for row in model.summary().account.table[1:]]
    assert listed == pytest.approx([model.intercept_, *model.coef_], rel=1e-2) and any(listed[1:])


def test_a_summary_names_the_quantile_and_no_penalty_leaves_intervals():
    x, y, _ = table(200, 3)
    assert "0.9 quantile" in ours.RobustRegressor("quantile", quantile=0.9).fit(x, y).summary()
    expected = ours.LinearRegression().fit(x, y).interval(x)
    assert ours.Lasso(0).fit(x, y).interval(x) == pytest.approx(expected)


@pytest.mark.parametrize("name", EXACT[:-1])
def test_a_tall_table_is_not_copied(name):
    x, y, _ = table(200_000, 50)
    x, model = np.asfortranarray(x, np.float32), getattr(ours, name)()
    model.fit(x[:99], y[:99])  # imports
    tracemalloc.start()
    with threadpool_limits(1):
        model.fit(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * x.nbytes


def test_grid_search_in_a_pipeline():
    x, y, _ = table()
    grid = {"lasso__alpha": [0.01, 0.1, 10]}
    found, expected = (
        GridSearchCV(make_pipeline(StandardScaler(), side.Lasso(**TIGHT)), grid).fit(x, y)
        for side in (ours, theirs)
    )
    assert found.best_params_ == expected.best_params_
    assert found.best_score_ == pytest.approx(expected.best_score_)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ours.Lasso(positive=True), "positive=True is not supported"),
        (ours.Ridge(solver="sag"), "solver='sag' is not supported"),
        (ours.Ridge(-1), "alpha is -1"),
        (ours.Ridge([1, 2]), "alpha has 2 values"),
        (ours.Lasso("big"), "alpha is 'big'"),
        (ours.ElasticNet(l1_ratio=2), "from 0 to 1"),
        (ours.ElasticNetCV(l1_ratio=0), "Give the alphas"),
        (ours.RidgeCV([0, 1]), "alphas above 0"),
        (ours.RidgeCV(cv=80), "R2 is undefined"),
        (ours.RobustRegressor("hubber"), "Did you mean 'huber'"),
        (ours.RobustRegressor(quantile=0.9), "huber ignores quantile. Use loss='quantile'"),
    ],
    ids=str,
)
def test_a_bad_or_unsupported_argument_is_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*table())


def test_an_estimator_that_goes_by_another_name_here_is_pointed_to():
    with pytest.raises(ImportError, match="Use RobustRegressor"):
        from linreg_torch.sklearn import HuberRegressor  # noqa: F401


def test_running_out_of_rounds_warns(monkeypatch):
    monkeypatch.setattr("linreg_torch.solvers.coordinate_descent.NEWTON_STEPS", 0)
    monkeypatch.setattr("linreg_torch.solvers.coordinate_descent.AllColumns._burst", lambda *_: 1)
    x = np.linspace(1, 2, 50)[:, None] ** np.arange(1, 7)
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        ours.Lasso(1e-9, max_iter=1).fit(x, np.sin(9 * x[:, 0]))


def test_exact_estimators_load_no_torch():
    script = """
import sys, linreg_torch.sklearn as ours
for model in (ours.Ridge(), ours.Lasso(0.1), ours.RobustRegressor()):
    model.fit([[0], [1], [3]], [1, 2, 5]).predict([[2]])
print("torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.parametrize("digits", [3, 9, 20])
def test_the_minimum_norm_never_costs_the_fit(digits):
    for seed in range(40):
        random = np.random.default_rng(seed)
        z = random.normal(size=(200, 6))
        y = z @ random.normal(size=6) + random.normal(size=200)
        x = np.c_[z, z[:, :3] + z[:, 3:], z[:, 0]] * 10.0 ** random.integers(-digits, digits, 10)
        expected = ours.LinearRegression().fit(z, y).predict(z)
        assert ours.LinearRegression().fit(x, y).predict(x) == pytest.approx(expected, abs=1e-6)


def test_many_rows_are_predicted_as_each_one_alone():
    x, y, weight = table(30_000, 30)
    model, rows = ours.LinearRegression().fit(x, y, weight), [0, 15_001, 29_999]
    assert model.predict(x)[rows].tolist() == [model.predict(x[[row]])[0] for row in rows]
    alone = model.interval(x[rows], sample_weight=weight[rows])
    assert model.interval(x, sample_weight=weight)[:, rows] == pytest.approx(alone)


def test_a_path_stops_at_a_tolerance_that_is_given():
    x, y, _ = table(60, 600)
    exact, rough = (ours.lasso_path(x, y, eps=0.01, **tol)[2].max() for tol in ({}, {"tol": 1e-4}))
    assert 1e4 * exact < rough <= 1e-4 * np.mean(y**2)
