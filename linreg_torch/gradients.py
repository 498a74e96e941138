"""The gradient of the loss, two ways. Both fill `.grad`, so any optimizer serves either.

Shapes: n rows, d features, k outputs.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from linreg_torch.losses import Loss, error_of, mean_loss, weighted
from linreg_torch.model import LinearRegression
from linreg_torch.penalties import Penalty

Backward = Callable[..., Tensor]


def autograd_backward(
    model: nn.Module, loss: Loss, x: Tensor, y: Tensor, row_weight: Tensor | None = None
) -> Tensor:
    value = mean_loss(loss, error_of(model(x), y), row_weight)
    value.backward()
    return value.detach()


@torch.no_grad()
def manual_backward(
    model: LinearRegression, loss: Loss, x: Tensor, y: Tensor, row_weight: Tensor | None = None
) -> Tensor:
    error = error_of(model(x), y)  # (n, k)
    slope = weighted(loss.slope(error), row_weight) / error.numel()  # (n, k)  dJ / d prediction
    linear_gradient(model, slope, x)
    return mean_loss(loss, error, row_weight)


def linear_gradient(line: LinearRegression, slope: Tensor, x: Tensor) -> None:
    """From the slope of J in a line's predictions, to its slope in the line's parameters."""
    if line.weight.requires_grad:
        line.weight.grad = slope.T @ x  # (k, d)  a prediction moves by x per unit of weight
    if line.bias is not None and line.bias.requires_grad:
        line.bias.grad = slope.sum(0)  # (k,)  and by 1 per unit of bias


# An L2 penalty is smooth, so its gradient is added to the loss's. For L1, see proximal.py.
def autograd_l2(model: LinearRegression, penalty: Penalty) -> None:
    penalty.l2_value(model.weight).sum().backward()


@torch.no_grad()
def manual_l2(model: LinearRegression, penalty: Penalty) -> None:
    model.weight.grad += penalty.l2_slope(model.weight)
