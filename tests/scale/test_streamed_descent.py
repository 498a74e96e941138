import numpy as np
import polars as pl
import pytest
import torch

import linreg_torch
from linreg_torch import InputError
from linreg_torch.fitting.feeds import Feed
from linreg_torch.fitting.monitor import Monitor
from linreg_torch.runs import checkpoint, execute
from linreg_torch.solvers import part, placed
from linreg_torch.solvers.coordinates import Coordinates
from linreg_torch.solvers.cost import Cost
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.placed import Placed

STREAMED = "data.stream=true", "data.piece_bytes=9000"

pytestmark = pytest.mark.filterwarnings("ignore::linreg_torch.errors.TrainingWarning")


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr(placed, "WINDOW_CELLS", 1000)


@pytest.fixture
def train(sales):
    config = {"data": {"path": sales, "target": "price", "weight": "weight"}}
    return lambda *settings, out=False, **more: linreg_torch.train(
        config, *settings, out=out, **more
    )


def test_an_epoch_has_each_row_once_and_each_window_is_a_fair_sample():
    pl.DataFrame({"x": np.arange(5003.0) / 2, "y": np.arange(5003.0)}).write_csv("sorted.csv")
    problem = linreg_torch.fit("sorted.csv", "y", *STREAMED, out=False).objective.problem
    rows = Placed(Coordinates.of(problem, Cost(), "none"), problem.train, "float64")
    feed, orders = Feed(rows, torch.device("cpu"), 64, seed=0), []
    for epoch in (0, 1, 0):
        batches = [torch.cat([y for _, y in parts]).ravel() for parts in feed.steps(epoch)]
        assert [len(batch) for batch in batches] == [64] * 78 + [11]
        orders.append(torch.cat(batches).tolist())
        assert sorted(orders[-1]) == list(range(5003))
        noise = np.std(orders[-1]) / 8  # of the mean of 64 rows that are drawn at random
        assert np.std([batch.mean() for batch in batches[:-1]]) < 1.3 * noise
    assert len(rows.segments) > 4 and orders[0] == orders[2]
    assert len({*orders[0][:450]} & {*orders[1][:450]}) < 200  # the windows change too
    assert np.abs(np.diff(sorted(orders[0][:450]))).max() < 120  # and leave out no stretch


@pytest.mark.parametrize(
    "settings",
    [
        "",
        "train.gradients=autograd train.optimizer=adam model.l2=0.1",
        "model.l1=3000",
        "model.loss=huber model.huber_delta=10000 train.gradients=manual",
        "model.loss=quantile model.quantile=0.8 train.gradients=manual",
    ],
)
def test_it_reaches_the_objective_of_the_table_in_memory(train, monkeypatch, settings):
    exact = train(*settings.split(), "train.solver=exact").objective
    monkeypatch.setattr(part, "MOST_SAMPLE_ROWS", 150)
    run = train(*settings.split(), *STREAMED)
    assert exact.value(run.model.predictor) / exact.lowest - 1 < 1e-3
    assert run.training["converged"] and (run.training["max_gradient_difference"] or 0) < 1e-5
    assert ("sample of 150 rows" in " ".join(run.notes)) == exact.cost.is_robust


@pytest.mark.parametrize("settings", ["model.loss=mae", "model.loss=huber model.l1=0.001"])
def test_the_optimum_allows_for_rows_that_the_sample_misses(monkeypatch, settings):
    a, noise = np.random.default_rng(0).normal(size=(2, 3000))
    rare = np.isin(np.arange(3000), [7, 1500]) * 1.0
    pl.DataFrame({"a": a, "rare": rare, "y": a + 5000 * rare + noise}).write_csv("rare.csv")
    monkeypatch.setattr(part, "MOST_SAMPLE_ROWS", 100)
    more = "train.solver=descent", "train.epochs=1", *STREAMED
    ours = linreg_torch.fit("rare.csv", "y", *settings.split(), *more, out=False).objective
    assert not ours.problem.training.typical.x[:, 1].any()
    assert ours.lowest == pytest.approx(Objective(ours.problem, ours.cost).lowest, rel=1e-4)


def test_a_full_batch_in_parts_takes_the_same_steps(train):
    settings = "dtype=float64", "train.batch_size=full", "train.epochs=5", "train.scaling=standard"
    whole, streamed = train(*settings), train(*settings, *STREAMED)
    assert streamed.history.train_loss == pytest.approx(whole.history.train_loss, rel=1e-11)
    with pytest.raises(InputError, match="each batch in one process's memory"):
        train(*settings, *STREAMED, "train.compile=true")


def test_the_compiled_loop_streams_the_same_batches(train):
    settings = "dtype=float64", "train.batch_size=37", "train.epochs=3", "train.compile=true"
    run = train(*settings, *STREAMED, "train.optimizer=momentum", out="run")
    assert run.training["compiled"]
    assert run.history.train_loss == pytest.approx(run.history["autograd"].train_loss, rel=1e-10)


@pytest.mark.report
def test_a_net_streams(train, monkeypatch):
    monkeypatch.setattr(part, "MOST_SAMPLE_ROWS", 40)
    settings = "model.hidden=8", "train.epochs=25"
    whole, streamed = train(*settings), train(*settings, *STREAMED, out="run")
    assert streamed.metrics["train"]["r2"] == pytest.approx(whole.metrics["train"]["r2"], abs=0.03)
    assert streamed.metrics["train"]["r2"] > 0.9


def test_it_resumes_to_the_same_weights(train, monkeypatch):
    settings, log_epoch = ("train.epochs=6", *STREAMED), Monitor.log_epoch

    def interrupt(self, history, *rest):
        if history.epochs == 4:
            raise KeyboardInterrupt
        log_epoch(self, history, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint.Checkpoint, "is_due", True)
        patch.setattr(Monitor, "log_epoch", interrupt)
        train(*settings, out="run")
    assert train(*settings, out="run", resume=True).coefficients == train(*settings).coefficients


def test_only_what_holds_its_rows_has_a_limit(train, monkeypatch):
    monkeypatch.setattr(execute, "MOST_EXPANDED_CELLS", 100)
    for settings in ([], ["model.loss=mae", "train.solver=exact", *STREAMED]):
        with pytest.raises(InputError, match="values to hold in memory") as refusal:
            train(*settings)
        advice = str(refusal.value).partition("or use ")[2].split()
        assert train(*settings, *advice, "train.epochs=1").saved
