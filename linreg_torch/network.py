"""A neural net is lines stacked with a bend between them. Backpropagation walks down the stack.

Shapes: n rows, k outputs, and for each layer i inputs and o outputs.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from linreg_torch.errors import InputError
from linreg_torch.gradients import linear_gradient
from linreg_torch.losses import Loss, error_of, mean_loss, weighted
from linreg_torch.model import LinearRegression


class ReLU:
    def value(self, z: Tensor) -> Tensor:
        return z.relu()

    def slope(self, value: Tensor) -> Tensor:
        return value.sign()  # 1 where the unit is on, and 0 where it is off


class Tanh:
    def value(self, z: Tensor) -> Tensor:
        return z.tanh()

    def slope(self, value: Tensor) -> Tensor:
        return 1 - value * value


ACTIVATIONS: dict[str, ReLU | Tanh] = {"relu": ReLU(), "tanh": Tanh()}


class MLP(nn.Module):
    """A multilayer perceptron. With `hidden=[]` it is linear regression."""

    def __init__(
        self,
        n_features: int,
        hidden: Sequence[int],
        n_outputs: int = 1,
        activation: str = "relu",
        bias: bool = True,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        if activation not in ACTIVATIONS:
            raise InputError(f"activation is {activation!r}. It must be relu or tanh.")
        if not isinstance(hidden, Sequence) or not all(width > 0 for width in hidden):
            raise InputError(
                f"hidden is {hidden!r}. It must be a list of widths, such as [64, 64]."
            )
        self.activation = ACTIVATIONS[activation]
        widths = [n_features, *hidden, n_outputs]
        self.layers: Any = nn.Sequential(
            *(LinearRegression(i, o, bias) for i, o in pairwise(widths))
        )
        # Units that start equal get equal gradients and stay equal, so they start at random.
        for layer, inputs in zip(self.layers, widths, strict=False):
            for parameter in layer.parameters():
                nn.init.uniform_(parameter, -(inputs**-0.5), inputs**-0.5, generator)

    def forward(self, x: Tensor) -> Tensor:
        return self.flow(x)[-1]

    def flow(self, x: Tensor) -> list[Tensor]:
        """What each layer takes in, and then the prediction."""
        *hidden, last = self.layers
        values = [x]
        for layer in hidden:
            values.append(self.activation.value(layer(values[-1])))  # (n, i) -> (n, o)
        return [*values, last(values[-1])]


@torch.no_grad()
def backpropagate(
    model: MLP, loss: Loss, x: Tensor, y: Tensor, row_weight: Tensor | None = None
) -> Tensor:
    *inputs, prediction = model.flow(x)
    error = error_of(prediction, y)  # (n, k)
    slope = weighted(loss.slope(error), row_weight) / error.numel()  # (n, k)  dJ / d prediction
    for layer in reversed(list(model.layers)):
        below = inputs.pop()  # (n, i)
        linear_gradient(layer, slope, below)  # for the last layer, this is all of manual_backward
        if inputs:  # the chain rule: back through the weights, and then through the bend
            slope = (slope @ layer.weight) * model.activation.slope(below)  # (n, o) -> (n, i)
    return mean_loss(loss, error, row_weight)
