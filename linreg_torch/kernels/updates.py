"""The optimizers' update rules for numba. A test holds them equal to the plain loop's."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from linreg_torch.kernels.compiling import FLAGS, l2_slope
from linreg_torch.penalties import Penalty, shrink

OPTIMIZERS = ("fista", "sgd", "momentum", "adam", "adamw")
FISTA, ADAM = OPTIMIZERS.index("fista"), OPTIMIZERS.index("adam")
BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8  # torch.optim's defaults


class Rule(NamedTuple):
    batch_size: int
    short_batch_share: float
    has_bias: bool
    optimizer: int
    momentum: float
    weight_decay: float


class State(NamedTuple):
    """Each array is (k, d + 1): the weights, then the bias."""

    parameters: np.ndarray
    gradient: np.ndarray
    first_moment: np.ndarray
    second_moment: np.ndarray


@register_jitable(forceinline=True, **FLAGS)
def take_step(state: State, rule: Rule, lr: float, t: int) -> None:
    """The update rules of torch.optim, at step `t`, which counts from 1."""
    parameters, gradient, first, second = state
    real = parameters.dtype.type
    outputs, d = parameters.shape[0], parameters.shape[1] - 1
    size = d + 1 if rule.has_bias else d
    stride = unbias = real(1)
    if rule.optimizer >= ADAM:
        stride, unbias = real(lr / (1 - BETA_1**t)), real(1 / np.sqrt(1 - BETA_2**t))
    for k in range(outputs):
        if rule.optimizer < ADAM:
            for j in range(size):
                first[k, j] = real(rule.momentum) * first[k, j] + gradient[k, j]
                parameters[k, j] -= real(lr) * first[k, j]
            continue
        for j in range(d):
            parameters[k, j] *= real(1 - lr * rule.weight_decay)
        for j in range(size):
            first[k, j] += real(1 - BETA_1) * (gradient[k, j] - first[k, j])
            second[k, j] = real(BETA_2) * second[k, j] + real(1 - BETA_2) * gradient[k, j] ** 2
            parameters[k, j] -= (
                stride * first[k, j] / (np.sqrt(second[k, j]) * unbias + real(EPSILON))
            )


@register_jitable(**FLAGS)
def take_penalised_step(state: State, rule: Rule, lr: float, t: int, prices: np.ndarray) -> None:
    """The rules of proximal.py around `take_step`. `prices` is (2, k, d): L1 and L2."""
    parameters, gradient, _, second = state
    _, outputs, d = prices.shape
    for k in range(outputs):
        for j in range(d):
            gradient[k, j] += l2_slope(Penalty(prices[0, k, j], prices[1, k, j]), parameters[k, j])
    if rule.optimizer == FISTA:
        _coast(state, lr, t, prices[0])
        return
    take_step(state, rule, lr, t)
    rate = lr / (1 - rule.momentum)
    for k in range(outputs):
        for j in range(d):
            if rule.optimizer >= ADAM:
                rate = lr / (np.sqrt(second[k, j] / (1 - BETA_2**t)) + EPSILON)
            parameters[k, j] = shrink(parameters[k, j], rate * prices[0, k, j])


@register_jitable(**FLAGS)
def _coast(state: State, lr: float, t: int, l1: np.ndarray) -> None:
    """The first moment holds where the last step landed, and the second the streak."""
    parameters, gradient, landed, streak = state
    outputs, size = parameters.shape
    onward = 0.0
    for k in range(outputs):
        for j in range(size):
            start = parameters[k, j]
            if t == 1:
                landed[k, j] = start
            by = lr * l1[k, j] if j + 1 < size else 0.0
            parameters[k, j] = shrink(start - lr * gradient[k, j], by)
            onward += (parameters[k, j] - start) * (parameters[k, j] - landed[k, j])
    streak[0, 0] = (streak[0, 0] + 1) * (onward > 0)
    for k in range(outputs):
        for j in range(size):
            travel, landed[k, j] = parameters[k, j] - landed[k, j], parameters[k, j]
            parameters[k, j] += streak[0, 0] / (streak[0, 0] + 3) * travel * (landed[k, j] != 0)
