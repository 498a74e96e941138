"""The peers of descent: the stock PyTorch loop, and a jitted `lax.scan` in JAX."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numba
import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from contests.contest import Answer, Job
from linreg_torch.kernels.intrinsics import CELLS_PER_LINE, fetch_ahead
from linreg_torch.losses import LOSSES

BETA_1, BETA_2, MOMENTUM = 0.9, 0.999, 0.9


@dataclass(frozen=True)
class Task:
    """The same steps for every contender. Each draws its own batches."""

    x: Any
    y: np.ndarray
    batch_size: int
    epochs: int
    lr: float = 0.01
    optimizer: str = "sgd"
    loss: str = "mse"
    l1: float = 0.0
    l2: float = 0.0
    hidden: tuple[int, ...] = ()
    weight: np.ndarray | None = None

    def answer(self, predict: Callable[[Any], Any]) -> Answer:
        """The log of the mean squared error, so that answers lie apart by a share."""
        return lambda: np.log(np.mean((np.ravel(predict(self.x)) - self.y) ** 2))

    @property
    def loader(self) -> DataLoader[Any]:
        rows = TensorDataset(torch.as_tensor(self.x), torch.as_tensor(self.y)[:, None])
        return DataLoader(rows, self.batch_size, shuffle=True)

    def torch_model(self, device: str = "cpu") -> nn.Module:
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([self.x.shape[1], *self.hidden, 1]):
            layers += [nn.Linear(inputs, outputs, device=device), nn.ReLU()]
        if self.hidden:
            return nn.Sequential(*layers[:-1])
        for parameter in layers[0].parameters():
            nn.init.zeros_(parameter)
        return layers[0]

    def torch_optimizer(self, model: nn.Module) -> torch.optim.Optimizer:
        kind = torch.optim.Adam if self.optimizer == "adam" else torch.optim.SGD
        return kind(model.parameters(), self.lr)

    def torch_answer(self, model: nn.Module) -> Answer:
        return self.answer(lambda x: model.cpu()(torch.as_tensor(x)).detach().numpy())


def stock(task: Task, device: str = "cpu") -> Job:
    def fit() -> Answer:
        model, loader, mse = task.torch_model(device), task.loader, nn.MSELoss()
        optimizer = task.torch_optimizer(model)
        for _ in range(task.epochs):
            for features, targets in loader:
                optimizer.zero_grad()
                mse(model(features.to(device)), targets.to(device)).backward()
                optimizer.step()
        return task.torch_answer(model)

    return fit


def fetching(task: Task) -> Job:
    """Read one value from each cache line of the shuffled rows, on every core, and do no more."""
    x, random, cores = task.x, np.random.default_rng(0), os.cpu_count() or 1
    orders = np.concatenate([random.permutation(len(x)) for _ in range(task.epochs)])

    def fetch() -> Answer:
        with ThreadPoolExecutor(cores) as pool:
            return partial(sum, list(pool.map(partial(_touch, x), np.array_split(orders, cores))))

    return fetch


@numba.njit(nogil=True, fastmath=True)
def _touch(x: np.ndarray, order: np.ndarray) -> float:
    total, y = np.float32(0), np.empty((1, 0), np.float32)
    for i in range(len(order)):
        fetch_ahead(x, y, y[0], order, i)
        for j in range(0, x.shape[1], CELLS_PER_LINE):
            total += x[order[i], j]
    return float(total)


def jax_scan(task: Task) -> Job:
    """Its rows are on the device and its shuffles are made beforehand, outside the timing."""
    import jax
    from jax import numpy as jnp

    def forward(layers: Any, x: Any) -> Any:
        for weight, bias in layers[:-1]:
            x = jax.nn.relu(x @ weight + bias)
        return x @ layers[-1][0] + layers[-1][1]

    def objective(layers: Any, x: Any, y: Any, weight: Any = None) -> Any:
        losses = LOSSES[task.loss].value(forward(layers, x) - y)
        value = (losses if weight is None else losses * weight).mean()
        value += task.l1 * jnp.abs(layers[0][0]).sum() if task.l1 else 0
        return value + (task.l2 * (layers[0][0] ** 2).sum() if task.l2 else 0)

    @jax.jit
    def train(layers: Any, rows: Any, batches: Any) -> Any:
        def step(state: Any, batch: Any) -> Any:
            layers, *moments, t = state
            slope = jax.grad(objective)(layers, *(array[batch] for array in rows))
            moves, moments = _update(task, slope, moments, t)
            return (jax.tree.map(jnp.subtract, layers, moves), *moments, t + 1), None

        zeros = jax.tree.map(jnp.zeros_like, layers)
        return jax.lax.scan(step, (layers, zeros, zeros, 1.0), batches)[0][0]

    random, count = np.random.default_rng(0), len(task.y)
    widths, whole = [task.x.shape[1], *task.hidden], count // task.batch_size * task.batch_size
    shapes = [*(((i, o), (o,)) for i, o in pairwise(widths)), ((widths[-1],), ())]
    reach = [bool(task.hidden) / width**0.5 for width in widths]
    start = [
        [random.uniform(-r, r, s) for s in pair] for pair, r in zip(shapes, reach, strict=True)
    ]
    orders = np.concatenate([random.permutation(count)[:whole] for _ in range(task.epochs)])
    rows = [np.asarray(each) for each in (task.x, task.y, task.weight) if each is not None]
    placed = jax.device_put((start, rows, orders.reshape(-1, task.batch_size)))

    def fit() -> Answer:
        layers = jax.block_until_ready(train(*placed))
        return task.answer(lambda x: forward(layers, np.asarray(x)))

    return fit


def _update(task: Task, slope: Any, moments: list[Any], t: Any) -> tuple[Any, list[Any]]:
    from jax.tree import map as each

    first, second = moments
    if task.optimizer == "sgd":
        return each(lambda g: task.lr * g, slope), moments
    if task.optimizer == "momentum":
        first = each(lambda m, g: MOMENTUM * m + g, first, slope)
        return each(lambda m: task.lr * m, first), [first, second]
    first = each(lambda m, g: BETA_1 * m + (1 - BETA_1) * g, first, slope)
    second = each(lambda v, g: BETA_2 * v + (1 - BETA_2) * g * g, second, slope)
    rate = task.lr * (1 - BETA_2**t) ** 0.5 / (1 - BETA_1**t)
    return each(lambda m, v: rate * m / (v**0.5 + 1e-8), first, second), [first, second]
