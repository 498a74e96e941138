"""Descent through a whole `DescentRegressor.fit`, and through `train_module`."""

import importlib.util
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import SGDRegressor
from sklearn.neural_network import MLPRegressor

import linreg_torch
from contests.contest import Answer, Contest, Entries, Job
from contests.loops import Task, fetching, jax_scan, stock
from contests.tables import Settings, correlated, named, row_weights, standard
from linreg_torch.sklearn import DescentRegressor

EPOCHS, NET_EPOCHS = 3, 12
BATCH_NOISE, NET_NOISE = 0.03, 0.15  # as shares of the final loss
GRADIENTS = ("manual", "autograd", "both")
# Rows, columns and batch size; then manual over stock and over JAX, and autograd over stock.
REQUIRED = {
    (100_000, 20, 32): (200, 2, 1.5),
    (200_000, 100, 256): (60, 1, 4),
    (1_000_000, 100, 4096): (80, 1, 30),
}
VARIATIONS: dict[str, dict[str, Any]] = {
    "momentum": {"optimizer": "momentum", "lr": 0.001},
    "Adam": {"optimizer": "adam"},
    "Huber": {"loss": "huber"},
    "MAE": {"loss": "mae"},
    "quantile": {"loss": "quantile"},
    "L1": {"l1": 0.01},
    "L2": {"l2": 0.01},
    "weights": {},
    "Fortran order": {},
}
NETS = [(2000, 10, (64, 64), 32), (50_000, 20, (64, 64), 256), (50_000, 50, (256, 256), 1024)]


def lines(settings: Settings) -> Entries:
    for (rows, columns, batch), required in REQUIRED.items():
        name = named(f"{EPOCHS} epochs", rows, columns, f"batch {batch:,}")
        yield name, partial(_epochs, settings, rows, columns, batch, *required)
    for variation in VARIATIONS if _has_jax() else ():
        name = named(f"{5 * EPOCHS} epochs", 100_003, 37, "batch 64", variation)
        yield name, partial(_varied, *settings.shape(100_003, 37), variation)
    for shape in [(1000, 10), (500_000, 64)]:
        yield named("To convergence", *shape), partial(_converging, *settings.shape(*shape))


def nets(settings: Settings) -> Entries:
    for rows, columns, hidden, batch in NETS:
        job = f"{NET_EPOCHS} epochs of a {' x '.join(map(str, hidden))} net"
        contest = partial(_net, *settings.shape(rows, columns), hidden, batch)
        yield named(job, rows, columns, f"batch {batch:,}"), contest


def modules(settings: Settings) -> Entries:
    for rows, columns, hidden, batch in [(200, 3, (), 32), (100_000, 20, (), 256), NETS[1]]:
        name = named("`train_module`", rows, columns, f"batch {batch}", "a net" * bool(hidden))
        yield name, partial(_module, *settings.shape(rows, columns), hidden, batch)
    for shape in [(1, 20), (2_000_000, 20)]:
        yield named("`forward`", *shape), partial(_forward, *settings.shape(*shape))


def on_gpu(settings: Settings) -> Entries:
    def contest() -> Contest:
        task = _task(*standard(*settings.shape(200_000, 100)), 256, EPOCHS)
        peers = {"stock": stock(task, settings.device)}
        ours = {"manual": _ours(task, "manual", settings.device)}
        return Contest(ours, peers, BATCH_NOISE, {"manual": {"stock": 30}})

    yield named(f"{EPOCHS} epochs", 200_000, 100, "batch 256"), contest


def _has_jax() -> bool:
    return bool(importlib.util.find_spec("jax"))


def _task(x: np.ndarray, y: np.ndarray, batch_size: int, epochs: int, **more: Any) -> Task:
    return Task(x, y, min(batch_size, len(x)), epochs, **more)


def _ours(task: Task, gradients: str, device: str = "cpu") -> Job:
    shared = {key: value for key, value in vars(task).items() if key not in ("x", "y", "weight")}
    model = DescentRegressor(
        gradients=gradients,
        scaling="auto" if task.hidden else "none",
        huber_delta=1.0 if task.loss == "huber" else "auto",
        device=device,
        **shared,
    )
    return lambda: task.answer(model.fit(task.x, task.y, task.weight).predict)


def _epochs(settings: Settings, rows: int, columns: int, batch: int, *least: float) -> Contest:
    task = _task(*standard(*settings.shape(rows, columns)), batch, EPOCHS)
    peers = {"stock": stock(task)} | ({"JAX": jax_scan(task)} if _has_jax() else {})
    required = {
        "manual": {"stock": least[0], "JAX": least[1]},
        "autograd": {"stock": least[2]},
        "both": {"stock": 0.0},
    }
    ours, floors = {n: _ours(task, n) for n in GRADIENTS}, {"fetching": fetching(task)}
    return Contest(ours, peers, BATCH_NOISE, required, floors=floors)


def _varied(rows: int, columns: int, variation: str) -> Contest:
    task = _task(*standard(rows, columns), 64, 5 * EPOCHS, **VARIATIONS[variation])
    if variation == "weights":
        task = replace(task, weight=row_weights(rows))
    if variation == "Fortran order":
        task = replace(task, x=np.asfortranarray(task.x))
    return Contest({"manual": _ours(task, "manual")}, {"JAX": jax_scan(task)}, BATCH_NOISE)


def _converging(rows: int, columns: int) -> Contest:
    """On default settings. SGDRegressor stops further from the optimum."""
    task = Task(*correlated(rows, columns), 0, 0)

    def fit(model: Any) -> Job:
        return lambda: task.answer(model.fit(task.x, task.y).predict)

    ours = {name: fit(DescentRegressor(gradients=name)) for name in ("manual", "both")}
    return Contest(ours, {"SGDRegressor": fit(SGDRegressor(random_state=0))}, BATCH_NOISE)


def _curved(rows: int, columns: int, hidden: tuple[int, ...], batch: int, epochs: int) -> Task:
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, columns), np.float32)
    y = (x[:, 0] ** 2 + x[:, 1] + random.standard_normal(rows, np.float32)) / 2
    return _task(x, y, batch, epochs, lr=1e-3, optimizer="adam", hidden=hidden)


def _net(rows: int, columns: int, hidden: tuple[int, ...], batch: int) -> Contest:
    task = _curved(rows, columns, hidden, batch, NET_EPOCHS)
    peer = MLPRegressor(hidden_layer_sizes=hidden, alpha=0, learning_rate_init=task.lr)
    peer.set_params(batch_size=task.batch_size, random_state=0)
    peer.set_params(max_iter=task.epochs, n_iter_no_change=task.epochs)
    peers: dict[str, Job] = {"stock": stock(task)} | ({"JAX": jax_scan(task)} if _has_jax() else {})
    peers["MLPRegressor"] = lambda: task.answer(peer.fit(task.x, task.y).predict)
    against_stock = {name: {"stock": 0.0} for name in GRADIENTS[1:]}
    return Contest({name: _ours(task, name) for name in GRADIENTS}, peers, NET_NOISE, against_stock)


def _module(rows: int, columns: int, hidden: tuple[int, ...], batch: int) -> Contest:
    """On the stock loop's own loader, model and optimizer."""
    task = _task(*standard(rows, columns), batch, EPOCHS)
    task = _curved(rows, columns, hidden, batch, EPOCHS) if hidden else task

    def fit(gradients: str) -> Answer:
        model = task.torch_model()
        job = model, task.loader, task.torch_optimizer(model)
        linreg_torch.train_module(*job, epochs=task.epochs, gradients=gradients)
        return task.torch_answer(model)

    ours: dict[str, Job] = {n: partial(fit, n) for n in (["autograd"] if hidden else GRADIENTS)}
    return Contest(ours, {"stock": stock(task)}, NET_NOISE)


def _forward(rows: int, columns: int) -> Contest:
    x, peer = torch.from_numpy(standard(rows, columns)[0]), torch.nn.Linear(columns, 1)
    line = linreg_torch.LinearRegression(columns)
    line.load_state_dict(peer.state_dict())
    return Contest(
        {"": lambda: line(x).detach().numpy}, {"nn.Linear": lambda: peer(x).detach().numpy}, 1e-5
    )
