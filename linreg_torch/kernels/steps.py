"""Steps of hand-written descent, compiled by numba: one fused pass over each row.

A large batch is cut into shares. Threads claim shares as they come free, and whoever finishes a
batch's last share takes the step. Shares depend on shapes alone and are summed in order, so the
result is the same on any number of threads.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import register_jitable

from linreg_torch.data import shuffle
from linreg_torch.data.shuffle import scramble
from linreg_torch.kernels import intrinsics, updates
from linreg_torch.kernels.compiling import FLAGS, fingerprint, jit
from linreg_torch.kernels.intrinsics import atomic_claim, atomic_increment, atomic_read, fetch_ahead
from linreg_torch.kernels.updates import Rule, State, take_penalised_step, take_step

CLAIMED, FINISHED, STEPPED, COUNTERS = 0, 16, 32, 48  # a cache line each

register_jitable(scramble)


@register_jitable(forceinline=True, **FLAGS)
def _sum_gradient(
    slope: Callable[[Any, Any], Any],
    losses: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    order: np.ndarray,
    start: int,
    stop: int,
    w: np.ndarray,
    total: np.ndarray,
) -> None:
    """`total = slope(error).T @ [x 1]` over the rows `order[start:stop]`."""
    real, d, outputs, last = x.dtype.type, x.shape[1], y.shape[1], len(order) - 1
    for k in range(outputs):
        for j in range(d + 1):
            total[k, j] = 0
    # Four rows at a time keep the arithmetic units busy. Rows past the end count for 0.
    # Fetches are spread between the sums, since many at once would stall them.
    for i in range(start, stop, 4):
        fetch_ahead(x, y, weight, order, i)
        r0, r1 = np.uint64(order[i]), np.uint64(order[min(i + 1, last)])
        r2, r3 = np.uint64(order[min(i + 2, last)]), np.uint64(order[min(i + 3, last)])
        for k in range(outputs):
            loss = losses[k]
            fetch_ahead(x, y, weight, order, i + 1)
            p0 = p1 = p2 = p3 = w[k, d]
            for j in range(d):
                p0 += x[r0, j] * w[k, j]
                p1 += x[r1, j] * w[k, j]
                p2 += x[r2, j] * w[k, j]
                p3 += x[r3, j] * w[k, j]
            fetch_ahead(x, y, weight, order, i + 2)
            s0 = real(slope(loss, p0 - y[r0, k]))
            s1 = real(slope(loss, p1 - y[r1, k]) if i + 1 < stop else 0)
            s2 = real(slope(loss, p2 - y[r2, k]) if i + 2 < stop else 0)
            s3 = real(slope(loss, p3 - y[r3, k]) if i + 3 < stop else 0)
            if len(weight):
                s0, s1, s2, s3 = s0 * weight[r0], s1 * weight[r1], s2 * weight[r2], s3 * weight[r3]
            fetch_ahead(x, y, weight, order, i + 3)
            for j in range(d):
                total[k, j] += s0 * x[r0, j] + s1 * x[r1, j] + s2 * x[r2, j] + s3 * x[r3, j]
            total[k, d] += s0 + s1 + s2 + s3


@register_jitable(forceinline=True, **FLAGS)
def _add_shares(gradient: np.ndarray, sums: np.ndarray, scale: float, rule: Rule) -> None:
    real, size = gradient.dtype.type, gradient.shape[1] - (not rule.has_bias)
    for k in range(len(gradient)):
        for j in range(size):
            gradient[k, j] = real(scale) * sums[0, k, j]
        for share in range(1, len(sums)):
            for j in range(size):
                gradient[k, j] += real(scale) * sums[share, k, j]


@cache
def compile_steps(loss: type, is_penalised: bool) -> Callable[..., None]:
    """The kernel for one loss. Its `slope` is the very function that the plain loop calls."""
    slope = register_jitable(**FLAGS)(loss.slope)  # type: ignore[attr-defined]
    sources = fingerprint(loss, intrinsics, updates) + loss.__name__

    def run_steps(
        x: np.ndarray,
        y: np.ndarray,
        weight: np.ndarray,  # empty if rows have no weights
        losses: np.ndarray,  # a record of the loss's settings for each output
        prices: np.ndarray,  # (2, k, d): L1 and L2
        order: np.ndarray,  # the rows of these steps
        rates: np.ndarray,  # one for each step
        steps_before: int,
        rule: Rule,
        state: State,
        sums: np.ndarray,  # (shares, k, at least d + 1)
        counters: np.ndarray,
    ) -> None:
        _ = sources  # numba keys its disk cache on closure values, so an edit recompiles
        shares = len(sums)
        while True:
            ticket = atomic_read(counters, CLAIMED)
            step, share = ticket // shares, ticket % shares
            if step == len(rates):
                return
            if step > atomic_read(counters, STEPPED) or not atomic_claim(counters, CLAIMED, ticket):
                continue
            first = step * rule.batch_size
            size = min(rule.batch_size, len(order) - first)
            start, stop = first + size * share // shares, first + size * (share + 1) // shares
            w, total = state.parameters, sums[share]
            _sum_gradient(slope, losses, x, y, weight, order, start, stop, w, total)
            if atomic_increment(counters, FINISHED) + 1 == (step + 1) * shares:
                scale = rule.short_batch_share if size < rule.batch_size else 1.0
                scale /= size * y.shape[1]
                _add_shares(state.gradient, sums, scale, rule)
                if is_penalised:  # known when compiling, and half of that work
                    take_penalised_step(state, rule, rates[step], steps_before + step + 1, prices)
                else:
                    take_step(state, rule, rates[step], steps_before + step + 1)
                atomic_increment(counters, STEPPED)

    return jit(run_steps)


@cache
def compile_order() -> Callable[..., np.ndarray]:
    """`shuffle.epoch_order` as one loop, with no temporary arrays."""
    sources = fingerprint(shuffle)

    def order(count: int, words: np.ndarray, mask: np.uint64, shift: np.uint64) -> np.ndarray:
        _ = sources
        rows, filled = np.empty(count + 1, np.int64), 0
        for number in range(np.int64(mask) + 1):
            row = np.int64(scramble(np.uint64(number), words, mask, shift))  # type: ignore[arg-type]
            rows[filled] = row
            filled += int(row < count)
        return rows[:count]

    return jit(order)
