"""Steps of hand-written backpropagation, compiled by numba around the BLAS's matrix products.

Each layer is one `[weight bias]` matrix whose inputs end in a column of ones, so that one product
gives both gradients. The formulas of the loss and the bend are those of the plain loop.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import register_jitable

from linreg_torch.kernels import intrinsics, updates
from linreg_torch.kernels.compiling import FLAGS, fingerprint, jit
from linreg_torch.kernels.intrinsics import fetch_ahead
from linreg_torch.kernels.updates import Rule, State, take_step


@register_jitable
def _matrix(flat: np.ndarray, start: int, rows: int, columns: int) -> np.ndarray:
    return flat[start : start + rows * columns].reshape(rows, columns)


@cache
def compile_net_steps(loss: type[Any], bend: type[Any]) -> Callable[..., None]:
    """The kernel for one class of loss and one of activation."""
    cost, cost_slope, bent, bend_slope = (
        register_jitable(**FLAGS)(f) for f in (loss.value, loss.slope, bend.value, bend.slope)
    )
    sources = fingerprint(loss, bend, intrinsics, updates) + loss.__name__ + bend.__name__

    def run_net_steps(
        x: np.ndarray,
        y: np.ndarray,
        weight: np.ndarray,  # empty if rows have no weights
        losses: np.ndarray,  # a record of the loss's settings for each output
        order: np.ndarray,
        rates: np.ndarray,  # one for each step
        steps_before: int,
        rule: Rule,
        widths: np.ndarray,
        state: np.ndarray,  # (4, all the weights): the fields of State, layer after layer
        trace: np.ndarray,  # (2, steps): filled with each batch's loss and gradient norm
    ) -> None:
        _ = sources  # numba keys its disk cache on closure values, so an edit recompiles
        real, depth, most = x.dtype.type, len(widths) - 1, rule.batch_size
        layer_at, input_at = np.zeros(depth + 1, np.int64), np.zeros(depth + 1, np.int64)
        room = 0
        for layer in range(depth):
            layer_at[layer + 1] = layer_at[layer] + widths[layer + 1] * (widths[layer] + 1)
            input_at[layer + 1] = input_at[layer] + most * (widths[layer] + 1)
            room = max(room, most * (widths[layer + 1] + 1))
        inputs = np.ones(input_at[depth], x.dtype)
        products, slopes = np.empty(room, x.dtype), np.empty(room, x.dtype)

        for step in range(len(rates)):
            rows = order[step * most : (step + 1) * most]
            n = len(rows)
            below = _matrix(inputs, 0, n, widths[0] + 1)
            for r in range(n):
                fetch_ahead(x, y, weight, order, step * most + r)
                row = np.uint64(rows[r])
                for j in range(x.shape[1]):
                    below[r, j] = x[row, j]
            for layer in range(depth):
                i, o = widths[layer], widths[layer + 1]
                z = _matrix(products, 0, n, o)
                np.dot(below, _matrix(state[0], layer_at[layer], o, i + 1).T, z)
                if layer + 1 < depth:
                    below = _matrix(inputs, input_at[layer + 1], n, o + 1)
                    for r in range(n):
                        for j in range(o):
                            below[r, j] = bent(None, z[r, j])

            slope, total = _matrix(slopes, 0, n, y.shape[1]), 0.0
            for r in range(n):
                share = (weight[rows[r]] if len(weight) else real(1)) / real(slope.size)
                for k in range(y.shape[1]):
                    error = z[r, k] - y[rows[r], k]
                    total += share * cost(losses[k], error)
                    slope[r, k] = share * cost_slope(losses[k], error)

            for layer in range(depth - 1, -1, -1):
                i, o, at = widths[layer], widths[layer + 1], layer_at[layer]
                below = _matrix(inputs, input_at[layer], n, i + 1)
                own = State(
                    _matrix(state[0], at, o, i + 1),
                    _matrix(state[1], at, o, i + 1),
                    _matrix(state[2], at, o, i + 1),
                    _matrix(state[3], at, o, i + 1),
                )
                np.dot(slope.T, below, own.gradient)
                for k in range(0 if rule.has_bias else o):
                    own.gradient[k, i] = 0
                if layer:
                    z = _matrix(products, 0, n, i + 1)
                    np.dot(slope, own.parameters, z)
                    slope = _matrix(slopes, 0, n, i)
                    for r in range(n):
                        for j in range(i):
                            slope[r, j] = z[r, j] * real(bend_slope(None, below[r, j]))
                take_step(own, rule, rates[step], steps_before + step + 1)
            trace[0, step], trace[1, step] = total, math.sqrt(np.dot(state[1], state[1]))

    return jit(run_net_steps)
