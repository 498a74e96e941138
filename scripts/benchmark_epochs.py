"""Time shuffled epochs of DescentRegressor beside the stock PyTorch loop and JAX.

Every contender fits the same float32 rows by SGD from zero, at the same rate and batch size. Ours
is timed through a whole `fit`, with its checks, set-up and shuffles. JAX is given its rows on the
device and its shuffles ready made. Needs the `peers` extra for JAX.
"""

import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from rich.console import Console
from rich.table import Table
from timing import take_turns
from torch.utils.data import DataLoader, TensorDataset

from linreg_torch.sklearn import DescentRegressor

LR = 0.01
SAME_ANSWER = 0.02  # each draws its own batches, so final losses agree only up to batch noise

Fit = Callable[[], tuple[np.ndarray, float]]  # returns the weights and the bias


@dataclass(frozen=True)
class Job:
    rows: int
    columns: int
    batch_size: int
    required: dict[tuple[str, str], float]  # least speed-up of (ours, over this peer)


def _job(rows: int, columns: int, batch: int, stock: float, jax: float, autograd: float) -> Job:
    required = {("manual", "stock"): stock, ("manual", "jax"): jax, ("autograd", "stock"): autograd}
    return Job(rows, columns, batch, required)


JOBS = [
    _job(100_000, 20, 32, stock=200, jax=2, autograd=1.5),
    _job(200_000, 100, 256, stock=60, jax=1, autograd=4),
    _job(1_000_000, 100, 4096, stock=80, jax=1, autograd=30),
]


GPU_JOBS = [Job(200_000, 100, 256, {("manual", "stock"): 30})]


def ours(x: np.ndarray, y: np.ndarray, batch: int, epochs: int, device: str, gradients: str) -> Fit:
    def fit() -> tuple[np.ndarray, float]:
        model = DescentRegressor(
            gradients=gradients,
            lr=LR,
            batch_size=batch,
            epochs=epochs,
            scaling="none",
            device=device,
        ).fit(x, y)
        return model.coef_, float(model.intercept_)

    return fit


def stock(x: np.ndarray, y: np.ndarray, batch: int, epochs: int, device: str) -> Fit:
    def fit() -> tuple[np.ndarray, float]:
        rows = TensorDataset(torch.from_numpy(x), torch.from_numpy(y)[:, None])
        loader = DataLoader(rows, batch, shuffle=True)
        model = torch.nn.Linear(x.shape[1], 1, device=device)
        for parameter in model.parameters():
            torch.nn.init.zeros_(parameter)
        optimizer, mse = torch.optim.SGD(model.parameters(), LR), torch.nn.MSELoss()
        for _ in range(epochs):
            for features, targets in loader:
                optimizer.zero_grad()
                mse(model(features.to(device)), targets.to(device)).backward()
                optimizer.step()
        return model.weight.numpy(force=True)[0], model.bias.item()

    return fit


def jax_scan(x: np.ndarray, y: np.ndarray, batch: int, epochs: int) -> Fit:
    import jax

    @jax.jit
    def epoch(line: Any, x: Any, y: Any, batches: Any) -> Any:
        def step(line: Any, rows: Any) -> Any:
            slope = jax.grad(lambda line: ((x[rows] @ line[0] + line[1] - y[rows]) ** 2).mean())
            return jax.tree.map(lambda p, g: p - LR * g, line, slope(line)), None

        return jax.lax.scan(step, line, batches)[0]

    random, whole = np.random.default_rng(0), len(x) // batch * batch
    orders = [random.permutation(len(x))[:whole].reshape(-1, batch) for _ in range(epochs)]
    features, targets, orders = jax.device_put((x, y, orders))

    def fit() -> tuple[np.ndarray, float]:
        line = (jax.numpy.zeros(x.shape[1]), jax.numpy.zeros(()))
        for order in orders:
            line = epoch(line, features, targets, order)
        return np.asarray(line[0]), float(line[1])

    return fit


def measure(job: Job, epochs: int, repeats: int, device: str) -> dict[str, tuple[float, float]]:
    """Each contender's median seconds per epoch, and its final training loss."""
    random = np.random.default_rng(0)
    x = random.standard_normal((job.rows, job.columns), np.float32)
    y = x @ random.standard_normal(job.columns, np.float32) + 1
    y += random.standard_normal(job.rows, np.float32)
    task = (x, y, job.batch_size, epochs)
    fits = {name: ours(*task, device, name) for name in ("manual", "autograd")}
    if device == "cpu" and importlib.util.find_spec("jax"):
        fits["jax"] = jax_scan(*task)
    for fit in fits.values():
        fit()  # imports and compiles
    fits["stock"] = stock(*task, device)
    return {
        name: (seconds / epochs, float(np.mean((x @ weights.astype(x.dtype) + bias - y) ** 2)))
        for name, (seconds, (weights, bias)) in take_turns(fits, repeats).items()
    }


def run(epochs: int, repeats: int, device: str, shrink: int) -> int:
    """Print the table, and count the rows that fall short."""
    table = Table("job", "ours", "ms/epoch", "peer", "ms/epoch", "ratio", "required", "losses", "")
    failures = 0
    for job in JOBS if device == "cpu" else GPU_JOBS:
        job = Job(job.rows // shrink, job.columns, job.batch_size, job.required)
        results = measure(job, epochs, repeats, device)
        for (name, peer), required in job.required.items():
            if peer not in results:
                print(f"{peer} was not run: it needs the peers extra and the CPU.", file=sys.stderr)
                continue
            (our_time, our_loss), (peer_time, peer_loss) = results[name], results[peer]
            verdict = "ok" if peer_time / our_time >= required else "SLOW"
            verdict = verdict if abs(our_loss / peer_loss - 1) <= SAME_ANSWER else "DIFFERS"
            failures += verdict != "ok"
            table.add_row(
                f"{job.rows:,} x {job.columns}, batch {job.batch_size}",
                *(name, f"{1000 * our_time:,.1f}", peer, f"{1000 * peer_time:,.1f}"),
                *(f"{peer_time / our_time:.1f}", f"{required:g}"),
                *(f"{our_loss:.4f} {peer_loss:.4f}", verdict),
            )
    Console(width=130).print(table)
    return failures
