import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import linreg_torch
from linreg_torch.data.shuffle import epoch_order
from linreg_torch.sklearn import DescentRegressor

pytestmark = pytest.mark.filterwarnings("error::linreg_torch.TrainingWarning")


def train(table, *overrides, target="price"):
    return linreg_torch.train({"data.target": target}, *overrides, table=table, out=False)


@pytest.mark.parametrize("gradients", ["manual", "autograd"])
@pytest.mark.parametrize(
    ("optimizer", "stock_optimizer"),
    [
        ("sgd", lambda p: torch.optim.SGD(p, 0.02)),
        ("momentum", lambda p: torch.optim.SGD(p, 0.02, 0.9)),
        ("adam", lambda p: torch.optim.Adam(p, 0.02)),
    ],
)
def test_a_given_rate_takes_the_steps_of_bare_pytorch(gradients, optimizer, stock_optimizer):
    x, y = torch.randn(23, 3, dtype=torch.float64), torch.randn(23, 1, dtype=torch.float64)
    stock = torch.nn.Linear(3, 1, dtype=torch.float64)
    for parameter in stock.parameters():
        torch.nn.init.zeros_(parameter)
    stepper = stock_optimizer(stock.parameters())
    for epoch in range(4):
        for rows in torch.tensor(epoch_order(23, 0, epoch)).split(5):
            stepper.zero_grad()
            torch.nn.functional.mse_loss(stock(x[rows]), y[rows]).backward()
            stepper.step()
    given = {"lr": 0.02, "epochs": 4, "batch_size": 5, "scaling": "none", "dtype": "float64"}
    ours = DescentRegressor(gradients=gradients, optimizer=optimizer, **given).fit(x, y)
    torch.testing.assert_close(ours.module_.state_dict(), stock.state_dict(), rtol=0, atol=1e-13)


@pytest.mark.parametrize(
    "overrides",
    [
        "",
        "train.batch_size=full",
        "train.batch_size=1 train.gradients=manual",
        "train.batch_size=209",  # the last batch is one row
        "train.batch_size=104 train.optimizer=momentum",
        "train.optimizer=adam train.gradients=manual",
        "train.scaling=standard",
        "train.init=random",
        "model.intercept=false",
        "data.weight=year",
    ],
)
def test_descent_reaches_the_exact_solution(homes, overrides):
    run = train(homes, *overrides.split())
    exact = train(homes, *overrides.split(), "train.solver=exact")
    gap = run.metrics["train"]["mse"] / exact.metrics["train"]["mse"] - 1
    assert gap < 1e-4
    assert run.training["optimum_gap"] == pytest.approx(gap, rel=1e-3, abs=1e-12)
    assert run.history.validation_loss[-1] == pytest.approx(run.metrics["validation"]["mse"])


@settings(max_examples=25)
@given(
    st.integers(0, 10**6), st.integers(3, 400), st.integers(1, 12), st.sampled_from([0, 1e-3, 9])
)
def test_defaults_converge_on_skewed_correlated_columns_of_any_scale(seed, n, d, noise):
    random = np.random.default_rng(seed)
    x = random.lognormal(0, 2, (n, d)) @ (np.eye(d) + 1)
    x[:, 0] = np.arange(n) == 0  # a category with one row
    y = x @ random.normal(size=d) + random.normal(0, noise, n)
    x = (x + random.choice([0, 1e4], d)) * 10.0 ** random.integers(-6, 7, d)
    model = DescentRegressor(gradients="manual", compile=True).fit(x, y)
    z = np.c_[(x - x.mean(0)) / x.std(0), np.ones(n)]
    lowest = np.mean((z @ np.linalg.lstsq(z, y, rcond=1e-9)[0] - y) ** 2)
    assert np.mean((model.predict(x) - y) ** 2) - lowest < 1e-3 * max(lowest, 1e-6 * y.var())


def test_both_copies_follow_one_path_in_float64(homes):
    run = train(homes, "dtype=float64")
    manual, autograd = run.history["manual"], run.history["autograd"]
    assert manual.train_loss == pytest.approx(autograd.train_loss, rel=1e-12)
    assert run.training["max_gradient_difference"] < 1e-12


def test_copies_are_never_resynchronised_and_the_hand_written_one_is_kept(homes, monkeypatch):
    monkeypatch.setattr(linreg_torch.losses.MSE, "slope", lambda self, error: error / 50)
    with pytest.warns(linreg_torch.TrainingWarning):
        run = train(homes, "train.epochs=5")
    assert run.metrics["train"]["mse"] == pytest.approx(run.history["manual"].train_loss[-1])
    assert run.history["autograd"].train_loss[-1] < run.history["manual"].train_loss[-1] / 10
    assert run.training["max_gradient_difference"] == pytest.approx(0.99)


def test_the_seed_repeats_a_run_and_global_randomness_is_untouched(homes):
    state = torch.get_rng_state()
    first, again, other = (train(homes, f"seed={seed}", "train.init=random") for seed in (1, 1, 2))
    assert first.coefficients == again.coefficients != other.coefficients
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("scaling", ["whiten", "standard", "none"])
def test_the_later_redundant_column_is_null_under_every_scaling(scaling):
    a = np.linspace(-1, 1, 9)
    table = {"a": a, "twice": 2 * a + 1, "y": 3 * a + 4}
    run = train(table, f"train.scaling={scaling}", "dtype=float64", target="y")
    assert run.coefficients == {"a": pytest.approx(3, rel=1e-4), "twice": None}
    assert run.intercept == pytest.approx(4, rel=1e-4)
    assert "twice = 2 * a + 1" in run.summary()


@pytest.mark.parametrize(
    "solver", ["train.solver=exact", "train.compile=true", "train.compile=false"]
)
@pytest.mark.parametrize(
    ("x", "y", "intercept", "expected"),
    [
        ([1, 2, 3], [7, 7, 7], True, 7),
        ([1, 2, 3], [0, 0, 0], True, 0),
        ([5, 5, 5], [1, 2, 6], True, 3),
        ([5, 5, 5], [1, 2, 6], False, 3),
        ([5], [2], True, 2),
    ],
)
def test_tables_with_nothing_to_learn(solver, x, y, intercept, expected):
    overrides = (solver, "data.features=x", f"model.intercept={intercept}")
    run = train({"x": x, "y": y}, *overrides, target="y")
    assert run.predict({"x": x}) == pytest.approx(expected, abs=5e-3)


def test_a_model_with_no_parameter_to_move_is_refused():
    with pytest.raises(linreg_torch.InputError, match="nothing can be trained"):
        train({"x": [0, 0], "y": [1, 2]}, "model.intercept=false", target="y")
