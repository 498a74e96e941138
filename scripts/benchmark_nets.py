"""Time a ReLU net's epochs in DescentRegressor beside scikit-learn's MLPRegressor and JAX.

Every contender fits the same float32 rows by Adam, at the same rate and batch size. Ours is timed
through a whole `fit`, with its scaling and its linear baseline. JAX is given its rows on the device
and its shuffles ready made, and needs the `peers` extra.
"""

import argparse
import importlib.util
import warnings
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table
from sklearn.neural_network import MLPRegressor
from timing import take_turns

from linreg_torch.sklearn import DescentRegressor

LR, BETA_1, BETA_2 = 1e-3, 0.9, 0.999
JOBS = [(2000, 10, (64, 64), 32), (50_000, 20, (64, 64), 256), (50_000, 50, (256, 256), 1024)]

Predict = Callable[[np.ndarray], Any]


def jax_scan(
    x: np.ndarray, y: np.ndarray, hidden: tuple[int, ...], batch: int, epochs: int
) -> Callable[[], Predict]:
    import jax

    def forward(layers: Any, x: Any) -> Any:
        for weight, bias in layers[:-1]:
            x = jax.nn.relu(x @ weight + bias)
        return (x @ layers[-1][0] + layers[-1][1])[:, 0]

    @jax.jit
    def train(layers: Any, x: Any, y: Any, batches: Any) -> Any:
        def step(state: Any, rows: Any) -> Any:
            layers, first, second, t = state
            slope = jax.grad(lambda layers: ((forward(layers, x[rows]) - y[rows]) ** 2).mean())(
                layers
            )
            first = jax.tree.map(lambda m, g: BETA_1 * m + (1 - BETA_1) * g, first, slope)
            second = jax.tree.map(lambda v, g: BETA_2 * v + (1 - BETA_2) * g * g, second, slope)
            rate = LR * (1 - BETA_2**t) ** 0.5 / (1 - BETA_1**t)
            moved = jax.tree.map(
                lambda p, m, v: p - rate * m / (v**0.5 + 1e-8), layers, first, second
            )
            return (moved, first, second, t + 1), None

        zeros = jax.tree.map(jax.numpy.zeros_like, layers)
        return jax.lax.scan(step, (layers, zeros, zeros, 1.0), batches)[0][0]

    random, whole = np.random.default_rng(0), len(x) // batch * batch
    start = [
        [random.uniform(-1, 1, shape).astype(x.dtype) / i**0.5 for shape in ((i, o), (o,))]
        for i, o in pairwise([x.shape[1], *hidden, 1])
    ]
    orders = np.concatenate([random.permutation(len(x))[:whole] for _ in range(epochs)])
    placed = jax.device_put((start, x, y, orders.reshape(-1, batch)))

    def fit() -> Predict:
        layers = jax.block_until_ready(train(*placed))
        return lambda x: forward(layers, x)

    return fit


def contenders(
    x: np.ndarray, y: np.ndarray, hidden: tuple[int, ...], batch: int, epochs: int
) -> dict[str, Callable[[], Predict]]:
    def fit_of(model: Any) -> Callable[[], Predict]:
        return lambda: model.fit(x, y).predict

    fits = {
        name: fit_of(
            DescentRegressor(hidden=hidden, gradients=name, lr=LR, batch_size=batch, epochs=epochs)
        )
        for name in ("manual", "autograd", "both")
    }
    peer = MLPRegressor(hidden_layer_sizes=hidden, alpha=0, learning_rate_init=LR, random_state=0)
    fits["sklearn"] = fit_of(
        peer.set_params(batch_size=batch, max_iter=epochs, n_iter_no_change=epochs)
    )
    if importlib.util.find_spec("jax"):
        fits["jax"] = jax_scan(x, y, hidden, batch, epochs)
    return fits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--shrink", type=int, default=1, help="divide the rows by this")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # nobody converges in so few epochs

    table = Table("job", "contender", "ms/epoch", "over manual", "training MSE")
    for rows, columns, hidden, batch in JOBS:
        random, rows = np.random.default_rng(0), rows // arguments.shrink
        x = random.standard_normal((rows, columns), np.float32)
        y = (x[:, 0] ** 2 + x[:, 1] + random.standard_normal(rows, np.float32)) / 2
        fits = contenders(x, y, hidden, min(batch, rows), arguments.epochs)
        for fit in fits.values():
            fit()  # imports and compiles
        results = take_turns(fits, arguments.repeats)
        for name, (seconds, predict) in results.items():
            table.add_row(
                f"{rows:,} x {columns}, {hidden}, batch {batch}",
                name,
                f"{1000 * seconds / arguments.epochs:,.1f}",
                f"{seconds / results['manual'][0]:.2f}",
                f"{np.mean((predict(x) - y) ** 2):.3f}",
            )
    Console(width=120).print(table)


if __name__ == "__main__":
    main()
