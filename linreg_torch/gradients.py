"""The gradient of the loss, two ways. Both fill `.grad`, so any optimizer serves either.

Shapes: n rows, d features, k outputs.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from linreg_torch.losses import Loss, error_of, mean_loss, weighted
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
    if model.weight.requires_grad:
        model.weight.grad = slope.T @ x  # (k, d)  a prediction moves by x per unit of weight
    if model.bias is not None and model.bias.requires_grad:
        model.bias.grad = slope.sum(0)  # (k,)  and by 1 per unit of bias
    return mean_loss(loss, error, row_weight)


BACKWARDS: dict[str, Backward] = {"manual": manual_backward, "autograd": autograd_backward}


def gradient_difference(
    model: LinearRegression, loss: Loss, x: Tensor, y: Tensor, row_weight: Tensor | None = None
) -> Tensor:
    """How far the two gradients differ at the model's present weights.

    A gradient is a sum of one term per row, and at the optimum the terms cancel. So the
    difference is measured against the size of the terms, not against their sum.
    """
    gradients = []
    for backward in BACKWARDS.values():
        model.zero_grad()
        backward(model, loss, x, y, row_weight)
        gradients.append(flat_gradient(model))
    with torch.no_grad():
        error = error_of(model(x), y)
        slope = weighted(loss.slope(error), row_weight).abs() / error.numel()
        term_size = torch.cat([(slope.T @ x.abs()).flatten(), slope.sum(0)]).max()
    manual, autograd = gradients
    return (manual - autograd).abs().max() / term_size.clamp(min=torch.finfo(x.dtype).tiny)


def flat_gradient(model: nn.Module) -> Tensor:
    grads = [p.grad.to_dense().flatten() for p in model.parameters() if p.grad is not None]
    return torch.cat(grads)
