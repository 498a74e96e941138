import json

import numpy as np
import pytest
import torch

import linreg_torch
from linreg_torch import DivergedError, InputError, LinearRegression, TrainingWarning, train_module
from linreg_torch.losses import MSE
from linreg_torch.sklearn import DescentRegressor

SOURCE = """\
import numpy as np

def grad(x, y, w, b):
    error = np.dot(x, w) + b - y
    return 2 * np.mean(x * error[:, None], axis=0), 2 * np.mean(error)
"""
ROWS = {"data.synthetic": {"rows": 300, "correlation": 0.5}, "dtype": "float64"}


def scaled(factor):
    def grad(x, y, w, b):
        error = x @ w + b - y
        return factor * 2 * x.T @ error / len(x), factor * 2 * error.mean()

    return grad


@pytest.mark.parametrize("overrides", [[], ["model.intercept=false"], ["train.gradients=manual"]])
def test_a_right_gradient_takes_our_steps(write, overrides):
    ours = linreg_torch.train(ROWS, *overrides, "train.compile=false", out=False)
    for fn in (scaled(1), f"{write(SOURCE, 'my.py')}:grad"):
        theirs = linreg_torch.train(ROWS, *overrides, train={"gradient_fn": fn})
        assert theirs.history.train_loss == pytest.approx(ours.history.train_loss, rel=1e-12)
        assert theirs.condition == "ok" and "passed check_gradient" in theirs.summary()


def test_a_right_gradient_raises_no_alarm_where_the_errors_are_rounding(write):
    write(SOURCE, "my.py")
    run = linreg_torch.train({"data.builtin": "houses"}, "train.gradient_fn=my.py:grad")
    assert run.condition == "ok" and run.training["max_gradient_difference"] < 1e-2


def test_a_wrong_one_trains_beside_autograd_with_its_slip_named(root, events):
    textbook = root / "configs/textbook.yaml"
    with pytest.warns(TrainingWarning) as warned:
        run = linreg_torch.train(textbook, train={"gradient_fn": scaled(0.5), "epochs": 20})
        half, whole = (
            linreg_torch.train(textbook, train={"lr": lr, "epochs": 20}, out=False)
            for lr in (0.005, 0.01)
        )
    assert "Missing factor 2" in str(warned[0].message)
    assert "hand-written gradient right first" in str(warned[1].message)
    assert run.coefficients == pytest.approx(half.coefficients)
    for name, like in (("manual", half), ("autograd", whole)):
        curve = [point.value for point in events(run.folder / name).Scalars("loss/train")]
        assert curve[1:] == pytest.approx(like.history.train_loss, rel=1e-6)


def test_a_broadcast_gradient_trains_and_learns_nothing():
    def grad(x, y, w, b):
        error = (x @ w + b)[:, None] - y
        return 2 * x.T @ error / len(x), 2 * error.mean(0)

    with pytest.warns(TrainingWarning) as warned:
        run = linreg_torch.train({"data.builtin": "marks"}, train={"gradient_fn": grad})
    assert "Broadcasting" in str(warned[0].message) and "averaged" in str(warned[0].message)
    assert run.metrics["train"]["r2"] == pytest.approx(0, abs=1e-5)


def test_a_slip_that_leaves_the_numbers_right_is_not_blamed_for_stopping_short(root):
    def column(*arguments):
        dw, db = scaled(1)(*arguments)
        return dw[:, None], db

    with pytest.warns(TrainingWarning) as warned:
        linreg_torch.train(
            root / "configs/textbook.yaml", train={"gradient_fn": column, "epochs": 30}
        )
    assert "Transposed" in str(warned[0].message) and "too few steps" in str(warned[1].message)


def test_a_wrong_gradient_ranks_after_a_right_one_however_well_it_scores(root):
    grid = {"train.gradient_fn": [scaled(2), scaled(1)], "train.epochs": 5}
    first, second = linreg_torch.sweep(root / "configs/textbook.yaml", grid, out=False).members
    assert second.status == "wrong_gradient" and second.score < first.score


def test_a_wrong_sign_diverges_and_the_rate_is_not_blamed():
    with pytest.raises(DivergedError, match="Wrong sign") as raised:
        linreg_torch.train({"data.builtin": "exam"}, train={"gradient_fn": scaled(-1)})
    assert "lr" not in raised.value.run.findings[1].message and raised.value.history.epochs < 50


def test_a_slip_that_shows_only_on_the_real_rows_is_still_caught():
    def clipped(x, y, w, b):
        error = (x @ w + b - y).clamp(-30, 30)
        return 2 * x.T @ error / len(x), 2 * error.mean()

    train = {"gradient_fn": clipped, "scaling": "none", "lr": 1e-3, "epochs": 2}
    with pytest.warns(TrainingWarning) as warned:
        linreg_torch.train({"data.builtin": "exam", "train": train})
    assert "rounding does not explain" in str(warned[0].message)


def test_an_edited_slope_is_blamed_rather_than_noise(monkeypatch):
    monkeypatch.setattr(MSE, "slope", lambda self, error: 2 * error + 1)
    with pytest.warns(TrainingWarning):
        run = linreg_torch.train(ROWS, out=False)
    assert [finding.code for finding in run.findings] == ["wrong_gradient", "not_converged"]
    assert "noise" not in run.findings[1].message


def test_the_file_is_found_beside_the_config_and_only_training_runs_it(write, linreg, tmp_path):
    write("from helper import *\nopen('ran', 'w').close()\n", "course/my.py")
    write(SOURCE.encode("utf-8-sig"), "course/helper.py")
    config = write("data: {builtin: exam}\ntrain: {gradient_fn: 'my.py:grad'}", "course/run.yaml")
    assert linreg("train", config, "--out", "first").code == 0
    assert linreg("train", "first/config.yaml", "--out", "second").code == 0
    (tmp_path / "ran").unlink()
    assert linreg("predict", "second", "hours=5").out.splitlines()[1].startswith("72.067")
    linreg_torch.load("second")
    assert not (tmp_path / "ran").exists()
    result = json.loads((tmp_path / "second/result.json").read_text())
    assert result["training"]["gradient_fn"] == {"name": "grad", "slips": []}


def test_a_saved_config_asks_for_a_python_function_again():
    run = linreg_torch.train({"data.builtin": "exam", "train.gradient_fn": scaled(1)})
    with pytest.raises(InputError, match="from Python"):
        linreg_torch.train(run.folder / "config.yaml")
    again = linreg_torch.train(run.folder / "config.yaml", train={"gradient_fn": scaled(1)})
    assert again.coefficients == run.coefficients


@pytest.mark.parametrize(
    ("source", "overrides", "message"),
    [
        (SOURCE.replace("grad", "gradient"), [], "Did you mean 'gradient'"),
        ("def grad(:\n", [], "SyntaxError"),
        ("import sys\nsys.exit(3)\n", [], "Line 2"),
        (SOURCE.replace("np.dot", "dot"), [], "Line 4 .* NameError"),
        (SOURCE.replace("[:, None]", ""), [], "no gradient to train with.\nBroadcasting"),
        ("import linreg_torch\nlinreg_torch.check_gradient('my.py:grad')", [], "__main__"),
        (SOURCE, ["train.gradient_fn=mine.py:grad"], "no file"),
        (SOURCE, ["train.gradient_fn=grad"], "such as my.py:grad"),
        (SOURCE, ["train.gradients=autograd"], "never be called"),
        (SOURCE, ["train.compile=true"], "plain loop"),
        (SOURCE, ["data.weight=attendance"], "row weights"),
    ],
)
def test_what_cannot_train_is_explained(write, tmp_path, source, overrides, message):
    write(source, "my.py")
    with pytest.raises(InputError, match=message):
        linreg_torch.train({"data.builtin": "marks"}, "train.gradient_fn=my.py:grad", *overrides)
    assert not (tmp_path / "runs").exists()


def test_train_module_and_the_estimator_take_one_too():
    x = torch.linspace(-1, 1, 20)[:, None]
    line, y = LinearRegression(1), 3 * x[:, 0] + 1
    optimizer = torch.optim.SGD(line.parameters(), 0.1)
    with pytest.warns(TrainingWarning, match="Missing factor 2"):
        train_module(line, [(x, y)], optimizer, epochs=1, gradient_fn=scaled(0.5))
    assert line.bias.item() == pytest.approx(0.1)
    with pytest.raises(InputError, match="row weights"):
        train_module(line, [(x, y, y.abs())], optimizer, epochs=1, gradient_fn=scaled(1))
    with pytest.warns(TrainingWarning, match="Missing factor 2"):
        model = DescentRegressor(gradient_fn=scaled(0.5)).fit(x, y)
    np.testing.assert_allclose(model.coef_, [3], rtol=1e-4)
