"""Descent, cross-validation, nets and sweeps under every loss and penalty."""

import numpy as np
import pytest
from sklearn.linear_model import ElasticNet, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import linreg_torch
from linreg_torch import InputError, TrainingWarning
from linreg_torch.sklearn import DescentRegressor, RobustRegressor

LOSSES = {
    "mse": lambda e, _: e**2,
    "mae": lambda e, _: np.abs(e),
    "huber": lambda e, delta: np.where(np.abs(e) <= delta, e**2, delta * (2 * np.abs(e) - delta)),
    "quantile": lambda e, _: 2 * np.maximum(0.2 * e, -0.8 * e),
}
NOISY = {
    "data.synthetic": {"rows": 300, "features": 8, "noise": 4, "correlation": 0.7, "outliers": 0.05}
}


def table():
    random = np.random.default_rng(0)
    x = (random.normal(size=(150, 5)) + random.normal(size=(150, 1))) * [1, 100, 0.01, 1, 1] + 50
    return x, x @ [2, 0.03, 0, 0, -1] + random.standard_t(3, 150), random.uniform(0.2, 2, 150)


def objective_of(model, x, y, weight):
    loss = LOSSES[model.loss](model.predict(x) - y, getattr(model, "huber_delta_", None))
    scaled = model.coef_ * np.sqrt(np.cov(x.T, aweights=weight, ddof=0).diagonal())
    return (
        np.average(loss, weights=weight)
        + model.l1 * np.abs(scaled).sum()
        + model.l2 * scaled @ scaled
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (0.2, 0), (0, 0.1), (0.1, 0.05)])
@pytest.mark.parametrize("loss", LOSSES)
def test_default_descent_reaches_the_exact_objective(loss, l1, l2):
    model = {"loss": loss, "l1": l1, "l2": l2, "quantile": 0.8 if loss == "quantile" else 0.5}
    descent, exact = (kind(**model).fit(*table()) for kind in (DescentRegressor, RobustRegressor))
    reached, lowest = objective_of(descent, *table()), objective_of(exact, *table())
    assert (
        lowest * (1 - 1e-12)
        <= reached
        <= lowest * (1.005 if loss in ("mae", "quantile") else 1.0001)
    )
    assert descent.history_.train_loss[-1] == pytest.approx(reached, rel=1e-9)
    assert descent.history_.optimum_gap[-1] == pytest.approx(reached / lowest - 1, abs=1e-9)
    assert descent.history_.max_gradient_difference < 1e-5
    if l1 == 0.2 and loss != "quantile":
        assert (descent.coef_ == 0).any() and ((descent.coef_ == 0) == (exact.coef_ == 0)).all()


@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adam"])
def test_the_shrink_solves_the_same_problem_under_every_optimizer(optimizer):
    descent = DescentRegressor(l1=0.5, optimizer=optimizer, gradients="manual", tolerance=1e-7)
    exact = RobustRegressor("mse", l1=0.5).fit(*table())
    np.testing.assert_allclose(descent.fit(*table()).coef_, exact.coef_, rtol=0.01)


def test_a_short_last_batch_does_not_tilt_the_penalty():
    descent = DescentRegressor(l2=1, batch_size=149, gradients="manual").fit(*table())
    assert descent.history_.optimum_gap[-1] < 1e-4


@pytest.mark.parametrize("loss", ["huber", "mae"])
def test_gross_outliers_do_not_stop_descent_early(loss):
    x, y, _ = table()
    y[::15] = 1e8
    descent, exact = (kind(loss=loss).fit(x, y) for kind in (DescentRegressor, RobustRegressor))
    assert np.abs(descent.predict(x) - exact.predict(x)).max() < 0.5


def test_huber_on_a_target_that_is_mostly_0_says_so_and_stops_as_soon_as_mae():
    x, y, _ = table()
    columns = {"a": x[:, 0], "b": x[:, 1], "y": y * (y > np.quantile(y, 0.9))}
    config = {"data.target": "y", "train": {"gradients": "manual", "compile": True}}
    huber, mae = (
        linreg_torch.train(config, f"model.loss={loss}", table=columns, out=False)
        for loss in ("huber", "mae")
    )
    assert "in effect this is mae" in huber.notes[-1]
    assert huber.training["converged"] and huber.history.epochs < 2 * mae.history.epochs


def test_a_constant_rate_on_a_kink_is_explained_and_the_fix_works():
    config = {"data.builtin": "exam", "model.loss": "mae", "train.gradients": "manual"}
    with pytest.warns(TrainingWarning, match="does not fade near the optimum"):
        run = linreg_torch.train(config, "train.lr=0.5", out=False)
    assert run.training["lr_limit"] is None
    assert linreg_torch.train(config, *run.findings[0].fix.split(), out=False).training["converged"]


@pytest.mark.parametrize(
    "overrides", ["model.l1=auto", "model.l2=auto", "model.l1=auto model.l2=auto"]
)
def test_cross_validation_learns_the_scaling_inside_each_fold(overrides, events):
    x, y, _ = table()
    x[:30, 3] *= 20  # only the first fold shows this spread
    columns = {f"x{i}": column for i, column in enumerate(x.T)} | {"y": y}
    run = linreg_torch.fit(columns, "y", "split.shuffle=false", *overrides.split())
    search, best = run.cross_validation, run.cross_validation.loss.argmin()
    assert (run.training["l1"], run.training["l2"]) == (search.l1[best], search.l2[best])
    for i in (best, 20):
        alpha, errors = search.l1[i] / 2 + search.l2[i], []
        net = ElasticNet(alpha, l1_ratio=search.l1[i] / 2 / alpha, tol=1e-10)
        peer = make_pipeline(StandardScaler(), net if search.l1[i] else Ridge(120 * search.l2[i]))
        for held_out in np.arange(150) // 30 == np.arange(5)[:, None]:
            errors += [*(peer.fit(x[~held_out], y[~held_out]).predict(x[held_out]) - y[held_out])]
        assert search.loss[i] == pytest.approx(np.mean(np.square(errors)), rel=1e-3)
    charted = events(run.folder / "exact").Scalars("cross_validation/loss")
    assert [point.value for point in charted] == pytest.approx(
        run.result["cross_validation"]["loss"]
    )
    assert (
        linreg_torch.train(run.folder / "config.yaml", table=columns).coefficients
        == run.coefficients
    )


def test_each_fold_counts_by_the_weight_of_its_rows():
    x, y, weight = table()
    weight[:30] *= 9
    columns = {"a": x[:, 0], "w": weight, "y": y}
    search = linreg_torch.fit(
        columns, "y", "data.weight=w", "split.shuffle=false", "model.l2=auto", out=False
    ).cross_validation
    errors = []
    for out in np.arange(150) // 30 == np.arange(5)[:, None]:
        model = RobustRegressor("mse", l2=search.l2[30]).fit(x[~out, :1], y[~out], weight[~out])
        errors += [*(model.predict(x[out, :1]) - y[out])]
    assert search.loss[30] == pytest.approx(np.average(np.square(errors), weights=weight))


def test_cross_validation_never_sees_the_held_out_rows():
    x, y, _ = table()
    config = {
        "data.target": "y",
        "split.shuffle": False,
        "model.l1": "auto",
        "train.solver": "exact",
    }
    tables = (
        {"a": x[:, 0], "b": x[:, 2], "y": y + spoiled * (np.arange(150) >= 105)}
        for spoiled in (0, 50)
    )
    first, second = (linreg_torch.train(config, table=each, out=False) for each in tables)
    np.testing.assert_array_equal(first.cross_validation.loss, second.cross_validation.loss)


@pytest.mark.parametrize("loss", ["mse", "mae"])
def test_an_automatic_lasso_finds_the_few_columns_that_matter_in_a_wide_table(loss):
    random = np.random.default_rng(0)
    x = random.normal(size=(40, 45))
    model = RobustRegressor(loss, l1="auto").fit(
        x, 3 * x[:, 7] - 3 * x[:, 20] + random.normal(0, 0.3, 40)
    )
    assert (
        np.flatnonzero(np.abs(model.coef_) > 1).tolist() == [7, 20]
        and (model.coef_ == 0).sum() > 15
    )


def test_a_penalty_settles_redundant_columns():
    table = {"a": [1, 2, 3, 5], "twice": [2, 4, 6, 10], "y": [1, 2, 3, 6]}
    run = linreg_torch.fit(table, "y", "model.l2=0.1", out=False)
    assert run.coefficients["a"] == pytest.approx(2 * run.coefficients["twice"])
    assert "redundant_column" not in [finding.code for finding in run.findings]


@pytest.mark.parametrize("compile", [False, True])
def test_a_net_learns_the_quantile_that_it_is_asked_for(compile):
    data = {"rows": 1500, "features": 2, "curvature": 1}
    model = {"hidden": [16], "loss": "quantile", "quantile": 0.9}
    train = {"gradients": "manual", "compile": compile}
    run = linreg_torch.train({"data.synthetic": data, "model": model, "train": train}, out=False)
    assert np.mean(run.residuals < 0) == pytest.approx(0.9, abs=0.03)
    assert run.verdict.net_wins and "quantile loss" in run.verdict.message
    kept = run.history.validation_loss[run.training["kept_epoch"] - 1]
    assert kept == pytest.approx(run.metrics["validation"]["quantile_loss"], rel=1e-4)


def test_a_sweep_ranks_by_a_score_that_suits_its_losses():
    config = NOISY | {"train.solver": "exact"}
    by_loss = linreg_torch.sweep(config, "model.loss=mse,huber", out=False)
    assert by_loss.winner.training["loss"] == "huber" and "validation MAE" in by_loss.summary()
    upper = config | {"model": {"loss": "quantile", "quantile": 0.9}}
    by_l1 = linreg_torch.sweep(upper, "model.l1=0,0.1", "terms.degree=1,2", out=False)
    assert by_l1.members[0].score == by_l1.winner.metrics["validation"]["quantile_loss"]
    assert len({member.score for member in by_l1.members}) == 4
    assert linreg_torch.sweep(upper, "model.quantile=0.1,0.9", out=False).winner is None


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model.quantile=0.9", "mse ignores model.quantile"),
        ("model.huber_delta=2 model.loss=mae", "mae ignores model.huber_delta"),
        ("model.loss=quantile model.quantile=90", "above 0 and below 1"),
        ("model.alpha=1", "Lasso's alpha is l1 / 2"),
        ("model.loss=lad", "Did you mean 'mae'"),
        ("model.l2=-1", "0 or more, or auto"),
        ("model.l1=1 model.hidden=8", "a net has none"),
        ("model.l1=1 train.scaling=whiten", "Whitening mixes the columns"),
        ("train.optimizer=fista train.batch_size=2", "train.batch_size=full"),
        ("model.loss=mae train.gradient_fn=my.py:grad", "a gradient of the MSE"),
        ("model.l1=auto split.folds=1", "2 or more"),
    ],
)
def test_settings_that_clash_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        linreg_torch.train({"data.builtin": "exam"}, *overrides.split(), out=False)
