"""A neural net is lines stacked with a bend between them. Backpropagation walks down the stack.

Shapes: n rows, k outputs, and for each layer i inputs and o outputs.
"""

from collections.abc import Sequence
from itertools import pairwise
from numbers import Integral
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

    def slope(self, output: Tensor) -> Tensor:
        """d output / d z. It follows from the output, so z need not be kept."""
        return output > 0  # 1 where the unit is on, and 0 where it is off


class Tanh:
    def value(self, z: Tensor) -> Tensor:
        return z.tanh()

    def slope(self, output: Tensor) -> Tensor:
        return 1 - output * output


ACTIVATIONS: dict[str, ReLU | Tanh] = {"relu": ReLU(), "tanh": Tanh()}


class MLP(nn.Module):
    """A multilayer perceptron. With `hidden=[]` it is linear regression."""

    layers: Any  # each a LinearRegression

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
        _check(n_features, hidden, activation)
        self.activation = ACTIVATIONS[activation]
        widths = [n_features, *hidden, n_outputs]
        self.layers = nn.ModuleList(LinearRegression(i, o, bias) for i, o in pairwise(widths))
        # Units that start equal get equal gradients and stay equal, so they start at random.
        for layer in self.layers:
            for parameter in layer.parameters():
                reach = layer.n_features**-0.5
                nn.init.uniform_(parameter, -reach, reach, generator)

    def forward(self, x: Tensor) -> Tensor:
        return self.flow(x)[-1]

    def flow(self, x: Tensor) -> list[Tensor]:
        """What each layer takes in, and then the prediction."""
        *hidden_layers, last_layer = self.layers
        inputs = [x]
        for layer in hidden_layers:
            inputs.append(self.activation.value(layer(inputs[-1])))  # (n, i) -> (n, o)
        return [*inputs, last_layer(inputs[-1])]


@torch.no_grad()
def backpropagate(
    model: MLP, loss: Loss, x: Tensor, y: Tensor, row_weight: Tensor | None = None
) -> Tensor:
    *inputs, prediction = model.flow(x)
    error = error_of(prediction, y)  # (n, k)
    slope = weighted(loss.slope(error), row_weight) / error.numel()  # (n, k)  dJ / d prediction
    for depth, layer in reversed(list(enumerate(model.layers))):
        linear_gradient(layer, slope, inputs[depth])  # for the last layer, just manual_backward
        if depth > 0:  # the chain rule: back through the weights, and then through the bend
            slope = slope @ layer.weight * model.activation.slope(inputs[depth])  # (n, o) -> (n, i)
    return mean_loss(loss, error, row_weight)


def _check(n_features: int, hidden: Sequence[int], activation: str) -> None:
    if activation not in ACTIVATIONS:
        raise InputError(f"activation is {activation!r}. It must be relu or tanh.")
    widths = [n_features, *hidden] if isinstance(hidden, Sequence) else [None]
    if not all(isinstance(width, Integral) and int(width) > 0 for width in widths):
        raise InputError(
            f"MLP({n_features!r}, {hidden!r}) needs a number of features and a list of widths, all "
            "whole and above 0, as in MLP(10, [64, 64])."
        )
