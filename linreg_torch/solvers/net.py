"""A trained net in the data's own units. Like a line, it predicts without torch."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from linreg_torch.solvers.line import Line

if TYPE_CHECKING:
    from linreg_torch.network import MLP

BENDS = {"relu": lambda z: np.maximum(z, 0, out=z), "tanh": lambda z: np.tanh(z, out=z)}
CACHED_CELLS, FEWEST_ROWS = 1 << 16, 256  # rows go through in parts that stay in the cache


class Net(NamedTuple):
    layers: list[Line]
    activation: str

    @property
    def widths(self) -> list[int]:
        """The inputs, each hidden layer, and the outputs."""
        return [self.layers[0].coefficients.shape[1], *(len(bias) for _, bias in self.layers)]

    def predict(self, x: np.ndarray) -> np.ndarray:
        prediction = np.empty((len(x), self.widths[-1]))
        size = max(CACHED_CELLS // max(self.widths), FEWEST_ROWS)
        for start in range(0, len(x), size):
            values = x[start : start + size]
            for depth, (weight, bias) in enumerate(self.layers):
                values = (BENDS[self.activation](values) if depth else values) @ weight.T
                values += bias
            prediction[start : start + size] = values
        return prediction

    def module(self, bias: bool) -> "MLP":
        """The same net as a float64 torch module."""
        import torch

        from linreg_torch.network import MLP

        n_features, *hidden, n_outputs = self.widths
        module = MLP(n_features, hidden, n_outputs, self.activation, bias, torch.Generator())
        module.layers = torch.nn.ModuleList(layer.module(bias) for layer in self.layers)
        return module
