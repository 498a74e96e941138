"""The gradient of the loss, two ways. Both fill `.grad`, so any optimizer serves either.

Shapes: n rows, d features, k outputs.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from linreg_torch.losses import Loss, as_columns, error_of, mean_loss, weighted
from linreg_torch.model import LinearRegression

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


def linear_gradient(line: Any, slope: Tensor, x: Tensor) -> None:
    """From the slope of J in a line's predictions, to its slope in the line's parameters."""
    if line.weight.requires_grad:
        line.weight.grad = slope.T @ x  # (k, d)  a prediction moves by x per unit of weight
    if line.bias is not None and line.bias.requires_grad:
        line.bias.grad = slope.sum(0)  # (k,)  and by 1 per unit of bias


def gradient_difference(
    by_hand: Backward,
    model: nn.Module,
    loss: Loss,
    x: Tensor,
    y: Tensor,
    row_weight: Tensor | None = None,
) -> Tensor:
    """How far a hand-written gradient is from autograd's at the model's present weights.

    A gradient is a sum of one term per row, and at the optimum the terms cancel. So the
    difference is measured against the size of the terms, not against their sum.
    """
    gradients = []
    for backward in (by_hand, autograd_backward):
        model.zero_grad()
        backward(model, loss, x, y, row_weight)
        gradients.append(flat_gradient(model))
    manual, autograd = gradients
    with torch.no_grad():
        # An error that is mere rounding of y depends on the order of the sums, so it is floored.
        floor = as_columns(y).abs() * torch.finfo(y.dtype).eps ** 0.5
        error = error_of(model(x), y).abs().maximum(floor)
        slope = weighted(loss.slope(error), row_weight).abs() / error.numel()
        size = torch.cat([(slope.T @ x.abs()).flatten(), slope.sum(0), autograd.abs()]).max()
    return (manual - autograd).abs().max() / size.clamp(min=torch.finfo(x.dtype).tiny)


def flat_gradient(model: nn.Module) -> Tensor:
    grads = [p.grad.to_dense().flatten() for p in model.parameters() if p.grad is not None]
    return torch.cat(grads)
