import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import linreg_torch
from linreg_torch.data.shuffle import EPOCH_STREAM, epoch_order, shuffle_key
from linreg_torch.kernels.steps import compile_order
from linreg_torch.sklearn import DescentRegressor


def weights(x, y, row_weight=None, **settings):
    model = DescentRegressor(**{"gradients": "manual", "dtype": "float64"} | settings)
    model.fit(x, y, row_weight)
    return np.append(model.coef_, model.intercept_)


@given(
    shape=st.tuples(st.integers(2, 70), st.integers(1, 40), st.integers(1, 3)),
    weighted=st.booleans(),
    settings=st.fixed_dictionaries(
        {
            "optimizer": st.sampled_from(["sgd", "momentum", "adam", "adamw"]),
            "batch_size": st.sampled_from([1, 3, 7, 32, "full"]),
            "lr": st.sampled_from(["auto", 0.002]),
            "schedule": st.sampled_from(["auto", "cosine"]),
            "fit_intercept": st.booleans(),
            "l1": st.sampled_from([0, 0, 0.1]),
            "l2": st.sampled_from([0, 0, 0.3]),
            "random_state": st.integers(0, 99),
        }
    ),
)
def test_compiled_plain_and_autograd_runs_agree(shape, weighted, settings):
    (n, d, k), random = shape, np.random.default_rng(settings["random_state"])
    data = random.normal(size=(n, d)), random.normal(size=(n, k))
    data += (random.uniform(0.1, 2, n) if weighted else None,)
    settings = settings | {"epochs": 3, "init": "random", "scaling": "none"}
    settings["weight_decay"] = 0.3 if settings["optimizer"] == "adamw" else 0
    plain = weights(*data, compile=False, **settings)
    for other in ({"compile": True}, {"gradients": "autograd"}):
        assert (
            np.abs(weights(*data, **settings, **other) - plain).max() < 1e-11 * np.abs(plain).max()
        )


@pytest.mark.parametrize("batch_size", ["auto", 16])
@pytest.mark.parametrize("model", [{"loss": "huber"}, {"loss": "quantile", "quantile": 0.8}])
def test_the_kernel_reads_each_outputs_own_settings_of_the_loss(model, batch_size):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(50, 4)), random.standard_t(2, (50, 2)) * [1, 30]
    settings = model | {"l1": 0.02, "epochs": 15, "batch_size": batch_size, "scaling": "none"}
    compiled, plain = (weights(x, y, compile=flag, **settings) for flag in (True, False))
    np.testing.assert_allclose(compiled, plain, atol=1e-10)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-12)])
def test_shared_batches_equal_the_plain_loop_on_any_number_of_threads(
    monkeypatch, dtype, tolerance
):
    random = np.random.default_rng(1)
    x, y = random.normal(size=(30_003, 75)), random.normal(size=30_003)
    settings = {"batch_size": 1000, "epochs": 2, "dtype": dtype}
    results, helpers = [], []

    class Counted(ThreadPoolExecutor):
        def submit(self, *job):
            helpers.append(1)
            return super().submit(*job)

    monkeypatch.setattr("linreg_torch.kernels.epoch.ThreadPoolExecutor", Counted)
    for threads in (1, 2, 4):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        results.append(weights(x, y, compile=True, **settings))
        np.testing.assert_array_equal(results[-1], results[0])
    assert len(helpers) == 2 * (0 + 1 + 3)
    np.testing.assert_allclose(results[0], weights(x, y, compile=False, **settings), atol=tolerance)


@pytest.mark.parametrize("count", [1, 2, 1023, 1024, 1025, 70_001])
def test_compiled_order_is_the_loaders(count):
    compiled = compile_order()(count, *shuffle_key(count, 3, EPOCH_STREAM, 8))
    np.testing.assert_array_equal(compiled, epoch_order(count, 3, 8))


@pytest.mark.parametrize(
    ("rows", "gradients", "compiled"),
    [(200, "manual", False), (20_000, "manual", True), (3000, "both", False)],
)
def test_auto_compiles_large_hand_written_jobs(rows, gradients, compiled):
    config = {"data.synthetic.rows": rows, "train": {"gradients": gradients, "batch_size": 32}}
    assert linreg_torch.train(config, out=False).training["compiled"] is compiled


def test_compiled_copy_logs_the_curves_of_its_autograd_twin(events):
    config = {"data.synthetic.rows": 300, "train.compile": True, "dtype": "float64"}
    run = linreg_torch.train(config)
    for tag in ("loss/train", "optimizer/gradient_norm", "weights/x1"):
        manual, autograd = (
            [point.value for point in events(run.folder / name).Scalars(tag)]
            for name in ("manual", "autograd")
        )
        assert manual == pytest.approx(autograd, rel=1e-6)


def test_disk_cache_is_reused_and_follows_an_edited_loss(root, tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(root / "linreg_torch", tmp_path / "linreg_torch", ignore=ignore)
    script = """
import numpy as np
from linreg_torch.data.rows import Block
from linreg_torch.kernels.epoch import CompiledEpochs, Rule
from linreg_torch.losses import MSE
rows, rule = Block(np.ones((1, 1)), np.ones((1, 1)), None), Rule(1, 1.0, True, 1, 0.0, 0.0)
epochs = CompiledEpochs(rows.x.dtype, MSE(), np.zeros((2, 1, 1)), rule, np.zeros((1, 2)), 1)
(state,) = epochs.run([(rows, np.arange(1))], 0, np.ones(1), [1])
print(state.parameters[0, 0], len(epochs.kernel.stats.cache_hits))
"""

    def step_and_cache_hits():
        env = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", script], env=env, text=True).split()

    assert step_and_cache_hits() == ["2.0", "0"]
    assert step_and_cache_hits() == ["2.0", "1"]
    losses = package / "losses.py"
    losses.write_text(losses.read_text().replace("return 2 * error", "return 30 * error"))
    assert step_and_cache_hits() == ["30.0", "0"]


def test_a_slope_that_cannot_compile_falls_back_to_the_plain_loop(monkeypatch):
    class TensorOnly(linreg_torch.losses.MSE):
        def slope(self, error):
            return error.mul(2)

    monkeypatch.setitem(linreg_torch.losses.LOSSES, "mse", TensorOnly())
    config = {"data.synthetic.rows": 100, "train": {"gradients": "manual", "batch_size": 1}}
    with pytest.warns(UserWarning, match="Using the plain loop"):
        training = linreg_torch.train(config, out=False).training
    assert (training["converged"], training["compiled"]) == (True, False)
