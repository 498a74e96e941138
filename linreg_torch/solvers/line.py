"""A fitted line in the data's own units."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from linreg_torch.model import LinearRegression


class Line(NamedTuple):
    coefficients: np.ndarray  # (k, d)
    intercept: np.ndarray  # (k,)

    @classmethod
    def of(cls, module: Any) -> "Line":
        """The weights of a torch module, in float64."""
        weight = module.weight.numpy(force=True).astype(float)
        bias = np.zeros(len(weight)) if module.bias is None else module.bias.numpy(force=True)
        return cls(weight, bias.astype(float))

    @classmethod
    def stacked(cls, lines: Iterable["Line"]) -> "Line":
        """With one more axis in front, such as the strengths of a path."""
        return cls(*map(np.array, zip(*lines, strict=True)))

    @property
    def flat(self) -> np.ndarray:
        """Of one output: its coefficients, and then its intercept."""
        return np.append(self.coefficients, self.intercept)

    def at(self, index: int) -> "Line":
        """One place along the first axis."""
        return Line(self.coefficients[index], self.intercept[index])

    def predict(self, x: np.ndarray) -> np.ndarray:
        # Unlike a matrix product, einsum rounds a contiguous row alike, alone or among many.
        prediction = np.einsum("nd,kd->nk", x, self.coefficients)
        prediction += self.intercept
        return prediction

    def module(self, bias: bool) -> "LinearRegression":
        """The same line as a float64 torch module."""
        import torch  # exact fits and predictions never need it, and it takes a second to load

        from linreg_torch.model import LinearRegression

        n_outputs, n_features = self.coefficients.shape
        module = LinearRegression(n_features, n_outputs, bias, dtype=torch.float64)
        with torch.no_grad():
            for parameter, values in zip(module.parameters(), self, strict=False):
                parameter.copy_(torch.tensor(values))
        return module
