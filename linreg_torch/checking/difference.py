"""The distance between a hand-written gradient and autograd's, on the rows of a real batch."""

import torch
from torch import Tensor, nn

from linreg_torch.gradients import Backward, autograd_backward
from linreg_torch.losses import Loss, as_columns, error_of, weighted


def gradient_difference(
    by_hand: Backward,
    model: nn.Module,
    loss: Loss,
    x: Tensor,
    y: Tensor,
    row_weight: Tensor | None = None,
    *,
    by_autograd: Backward = autograd_backward,
) -> Tensor:
    """How far a hand-written gradient is from autograd's at the model's present weights.

    A gradient is a sum of one term per row, and at the optimum the terms cancel. So the
    difference is measured against the size of the terms, not against their sum.
    """
    gradients = []
    for backward in (by_hand, by_autograd):
        model.zero_grad()
        backward(model, loss, x, y, row_weight)
        gradients.append(flat_gradient(model))
    manual, autograd = gradients
    with torch.no_grad():
        # An error that is mere rounding of y depends on the order of the sums, so it is floored.
        floor = as_columns(y).abs() * torch.finfo(y.dtype).eps ** 0.5
        error = error_of(model(x), y)
        error = error.abs().maximum(floor).copysign(error)
        slope = weighted(loss.slope(error), row_weight).abs() / error.numel()
        size = torch.cat([(slope.T @ x.abs()).flatten(), slope.sum(0), autograd.abs()]).max()
    return (manual - autograd).abs().max() / size.clamp(min=torch.finfo(x.dtype).tiny)


def flat_gradient(model: nn.Module) -> Tensor:
    grads = [p.grad.to_dense().flatten() for p in model.parameters() if p.grad is not None]
    return torch.cat(grads)
