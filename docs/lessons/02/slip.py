"""A gradient for one feature, with a slip in it."""

from torch import Tensor


def grad(x: Tensor, y: Tensor, w: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    x = x[:, 0]  # the only column
    error = w * x + b - y
    return (error * x).mean(), error.mean()
