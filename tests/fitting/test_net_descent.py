import json

import numpy as np
import pytest
import torch

import linreg_torch
from linreg_torch import MLP, DivergedError, InputError, TrainingWarning, train_module
from linreg_torch.sklearn import DescentRegressor

CURVED = {"data.synthetic.curvature": 1, "model.hidden": [64, 64]}
SMALL = {"data.synthetic": {"rows": 300, "features": 2, "curvature": 1}, "model.hidden": [16]}


def test_on_curved_data_the_net_wins_and_its_files_say_so(events):
    run = linreg_torch.train(CURVED)
    result = json.loads((run.folder / "result.json").read_text())
    exact = linreg_torch.train(CURVED, "model.hidden=[]", "train.solver=exact", out=False)
    assert result["baseline"]["metrics"] == exact.metrics and result["baseline"]["net_wins"]
    assert run.metrics["test"]["rmse"] < min(0.85 * exact.metrics["test"]["rmse"], 1.3)
    training = result["training"]
    assert [result["coefficients"], training["optimum_gap"], training["lr_limit"]] == [None] * 3
    assert training["optimizer"] == "adam" and training["max_gradient_difference"] < 1e-5
    assert "The net beats the line" in run.summary() and not run.findings

    curve = run.history.validation_loss
    assert np.argmin(curve) + 1 == training["kept_epoch"] < training["epochs"] < 200
    assert run.metrics["validation"]["mse"] == pytest.approx(min(curve), rel=1e-4)
    logged = {name: events(run.folder / name) for name in ("manual", "autograd", "linear")}
    points = {
        name: [p.value for p in log.Scalars("loss/validation")] for name, log in logged.items()
    }
    assert points["manual"] == pytest.approx(curve) and len(points["autograd"]) == len(curve)
    assert points["linear"] == pytest.approx([exact.metrics["validation"]["mse"]] * len(curve))


def test_on_housing_the_net_is_15_percent_better(reference):
    data = {"path": reference / "tables/housing.csv", "target": "median_house_value"}
    run = linreg_torch.train({"data": data, "model.hidden": [64, 64]}, out=False)
    assert run.metrics["test"]["rmse"] < 0.85 * run.baseline_metrics["test"]["rmse"]
    assert run.verdict.net_wins


@pytest.mark.parametrize("data", [{"synthetic": True}, {"builtin": "diabetes"}])
def test_on_linear_data_the_verdict_is_to_keep_the_line(data):
    run = linreg_torch.train({"data": data, "model.hidden": [64, 64]}, out=False)
    assert run.verdict.net_wins is False and "Keep the line" in run.summary()


@pytest.mark.filterwarnings("ignore::linreg_torch.TrainingWarning")
@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adam", "adamw"])
def test_twins_agree_in_float64_and_a_given_length_keeps_the_last_epoch(activation, optimizer):
    train = {"optimizer": optimizer, "epochs": 8}
    run = linreg_torch.train(SMALL, model={"activation": activation}, train=train, dtype="float64")
    history = run.history
    assert history.train_loss == pytest.approx(history["autograd"].train_loss, rel=1e-10)
    assert (
        history.max_gradient_difference < 1e-12 and history.train_loss[-1] < history.train_loss[0]
    )
    assert run.training["kept_epoch"] == 8
    assert run.metrics["validation"]["mse"] == pytest.approx(history.validation_loss[-1])


def test_a_run_repeats_from_its_config_whatever_the_units_and_the_global_seed():
    x = np.random.default_rng(0).normal(size=200)
    config = {"data.target": "y", "model.hidden": [8], "dtype": "float64"}
    table, moved = {"x": x, "y": np.abs(x)}, {"x": 1e6 * x + 1e9, "y": np.abs(x) * 1e-5}
    state = torch.get_rng_state()
    run = linreg_torch.train(config, "train.gradients=manual", table=table)
    assert torch.get_rng_state().equal(state)
    torch.rand(1)
    again = linreg_torch.train(run.folder / "config.yaml", table=moved)
    np.testing.assert_allclose(1e5 * again.predict(moved), run.predict(table), atol=1e-6)


def test_with_no_validation_rows_there_is_no_verdict():
    with pytest.warns(TrainingWarning, match="Validation rows would say when to stop"):
        run = linreg_torch.train(
            {"data.builtin": "marks", "model.hidden": [8], "train.max_epochs": 50}
        )
    assert run.verdict.net_wins is None and "no telling" in run.summary()


@pytest.mark.parametrize(("column", "typo"), [("a", 30), ("a", 1e25), ("y", 100)])
def test_one_typo_among_the_validation_rows_does_not_stop_the_net(column, typo):
    a, b, noise = np.random.default_rng(1).normal(size=(3, 600))
    table = {"a": a, "b": b, "y": a**2 + b + 0.1 * noise}
    table[column][450] = typo
    config = {"data.target": "y", "split.shuffle": False, "model.hidden": [64, 64]}
    run = linreg_torch.train(config, "train.gradients=manual", table=table, out=False)
    assert run.metrics["test"]["rmse"] < 0.25 and "may be an outlier" in run.summary()


def test_a_net_that_raw_units_kept_from_learning_says_so_though_no_line_does_better():
    x = np.random.default_rng(0).normal(size=300)
    config = {"data.target": "y", "model.hidden": [8], "train.scaling": "none"}
    with pytest.warns(TrainingWarning, match="next to nothing.* Use train.scaling=auto"):
        linreg_torch.train(config, table={"x": 1e4 * x + 1e6, "y": 1e5 * x**2}, out=False)


def test_rows_of_weight_zero_teach_nothing():
    x = np.linspace(-2, 2, 400)
    weight = np.arange(400) % 2
    table = {"x": x, "w": weight, "y": np.where(weight, x**2, 1e4)}
    config = {"data": {"target": "y", "weight": "w"}, "model.hidden": [32]}
    run = linreg_torch.train(config, "train.gradients=manual", table=table, out=False)
    assert np.abs(run.predict(table) - x**2).mean() < 0.15 and run.verdict.net_wins


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["train.init=zeros"], "start at zero .* Use train.init=auto"),
        (["train.lr=1e-7", "train.epochs=3"], "next to nothing.* Use train.lr=auto"),
        (["train.max_epochs=10"], "still falling after 10 epochs. Use train.max_epochs=100"),
    ],
)
def test_stopping_short_is_explained(overrides, message):
    with pytest.warns(TrainingWarning, match=message):
        assert not linreg_torch.train(SMALL, *overrides, out=False).training["converged"]


@pytest.mark.parametrize("overrides", [["train.optimizer=sgd", "train.lr=5"], ["train.lr=1e12"]])
def test_divergence_saves_no_model(overrides):
    with pytest.raises(DivergedError, match="too large .* Use train.lr=auto") as raised:
        linreg_torch.train(SMALL, *overrides)
    assert not (raised.value.run.folder / "model.safetensors").exists()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.solver=exact", "no exact solution"),
        ("train.compile=true", "hand-written copy alone"),
        ("train.gradient_fn=my.py:grad", "gradient of a line"),
        ("model.hidden=1000000,1000000", "the limits are"),
        ("model.hidden=[8, 0]", "list of layer widths"),
        ("model.hidden=true", "list of layer widths"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(override, message, tmp_path):
    with pytest.raises(InputError, match=message):
        linreg_torch.train(SMALL, override)
    assert not (tmp_path / "runs").exists()


def test_train_module_backpropagates_by_hand_beside_a_twin():
    x = torch.linspace(-2, 2, 50, dtype=torch.float64)[:, None]
    net = MLP(1, [16], generator=torch.Generator().manual_seed(0)).double()
    history = train_module(net, [(x, x**2)], torch.optim.Adam(net.parameters(), 0.05), epochs=150)
    assert history["manual"].train_loss == pytest.approx(history["autograd"].train_loss)
    assert history.train_loss[-1] < 0.01


def test_the_estimator_fits_a_net_with_several_outputs_and_then_a_line():
    x = np.random.default_rng(0).normal(size=(600, 2))
    y = np.c_[1e6 * x[:, 0] ** 2, 1e-3 * np.abs(x[:, 1])]
    model = DescentRegressor(hidden=(32, 32), gradients="manual").fit(x, y)
    assert model.score(x, y) > 0.97 and model.verdict_.net_wins and not hasattr(model, "coef_")
    np.testing.assert_allclose(model.module_(torch.tensor(x)).detach(), model.predict(x))
    model.set_params(hidden=()).fit(x, y[:, 0])
    np.testing.assert_allclose(model.predict(x), x @ model.coef_ + model.intercept_)
