import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks

from linreg_torch import DivergedError, InputError
from linreg_torch.sklearn import DescentRegressor

RAW = {"scaling": "none", "lr": 0.01, "epochs": 2}


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 3))
    return x, x @ [1, -2, 3] + 5 + random.normal(0, 0.1, 200)


@parametrize_with_checks([DescentRegressor(batch_size="full", dtype="float64", tolerance=1e-16)])
def test_contract(estimator, check):
    check(estimator)


def test_several_weighted_outputs_of_different_scales_reach_least_squares(rows):
    x, y = rows
    y, weight = np.c_[y * 1e6, np.sin(x[:, 0]) * 1e-3], np.linspace(0, 9, len(x))
    model = DescentRegressor().fit(x, y, weight)
    root = np.sqrt(weight)[:, None]
    truth = np.c_[x, np.ones(200)] @ np.linalg.lstsq(np.c_[x, np.ones(200)] * root, y * root)[0]
    assert (np.abs(model.predict(x) - truth).max(0) < 0.01 * (y - truth).std(0)).all()
    np.testing.assert_allclose(model.module_(torch.tensor(x)).detach(), model.predict(x))


@pytest.mark.parametrize("scaling", ["auto", "none"])
def test_redundant_columns_get_the_smallest_coefficients(rows, scaling):
    x, y = rows
    x = np.c_[x, 3 * x[:, 0], np.ones(200)]
    expected = np.linalg.pinv(x - x.mean(0)) @ y
    np.testing.assert_allclose(
        DescentRegressor(scaling=scaling).fit(x, y).coef_, expected, atol=1e-3
    )


def test_tensors_frames_and_layouts_give_one_answer_and_stay_unchanged(rows):
    x, y = (a.astype(np.float32) for a in rows)
    x.flags.writeable = False
    expected = DescentRegressor(**RAW).fit(x, y).coef_
    for given in (torch.tensor(x, requires_grad=True), pd.DataFrame(x), np.asfortranarray(x)):
        model = DescentRegressor(**RAW, dtype=torch.float32).fit(given, torch.tensor(y))
        np.testing.assert_array_equal(model.coef_, expected)
    np.testing.assert_array_equal(x, rows[0].astype(np.float32))


def test_grid_search_in_a_pipeline(rows):
    pipeline = make_pipeline(PolynomialFeatures(), DescentRegressor(gradients="manual"))
    grid = {"descentregressor__epochs": np.array([1, 20])}
    assert GridSearchCV(pipeline, grid, cv=2).fit(*rows).best_params_ == {
        "descentregressor__epochs": 20
    }


@pytest.mark.parametrize("settings", [{}, RAW, RAW | {"gradients": "manual", "compile": True}])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_named_not_taken_for_divergence(rows, settings, bad):
    x, y = rows
    x[77, 1] = bad
    with pytest.raises(ValueError, match="NaN|inf"):
        DescentRegressor(**settings).fit(x, y)


@pytest.mark.parametrize(("lr", "epochs"), [(50, 1), (0.95, 40), (0.91, 100)])
def test_divergence_raises_though_every_setting_was_given(rows, lr, epochs):
    model = DescentRegressor(scaling="none", batch_size="full", lr=lr, epochs=epochs)
    with pytest.raises(DivergedError, match="the stable limit .* Use lr='auto'"):
        model.fit(*rows)


def test_stopping_short_warns_and_a_bad_argument_is_named(rows):
    with pytest.warns(ConvergenceWarning, match="too few steps"):
        DescentRegressor(max_epochs=1).fit(*rows)
    with pytest.raises(InputError, match="fit_intercept='maybe' .* must be True or False"):
        DescentRegressor(fit_intercept="maybe").fit(*rows)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_a_row_of_weight_zero_may_hold_anything(rows, optimizer):
    x, y = rows
    weight = np.arange(200) > 0
    expected = DescentRegressor(optimizer=optimizer, gradients="manual").fit(x, y, weight)
    x[0, 0], y[0] = 1e20, 1e7
    model = DescentRegressor(optimizer=optimizer, gradients="manual").fit(x, y, weight)
    assert (model.lr_, *model.coef_) == pytest.approx((expected.lr_, *expected.coef_), rel=1e-4)


def test_a_wide_table_needs_no_square_matrix():
    x = np.random.default_rng(0).normal(size=(20, 4000))
    DescentRegressor().fit(x[:, :3], x[:, 0])  # imports
    tracemalloc.start()
    model = DescentRegressor().fit(x, x[:, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * x.nbytes and model.score(x, x[:, 0]) > 1 - 1e-9


def test_hand_set_robust_descent_records_its_own_loss_and_solves_nothing(monkeypatch):
    monkeypatch.setattr("linreg_torch.solvers.objective.minimum", None)
    x = np.random.default_rng(0).normal(size=(300, 2))
    model = DescentRegressor(loss="mae", **RAW).fit(x, y := x @ [3, -4])
    assert model.history_.train_loss[-1] == pytest.approx(np.abs(model.predict(x) - y).mean(), 1e-5)
