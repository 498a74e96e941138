"""The model: a weighted sum of the features, plus a bias."""

import torch
from torch import Tensor, nn

from linreg_torch.errors import InputError


class LinearRegression(nn.Module):
    """`prediction = x @ weight.T + bias`, laid out like `nn.Linear` and starting from zero.

    A neural net needs a random start to tell its units apart. A line does not: its loss is one
    bowl, and every start leads to the same bottom.
    """

    bias: nn.Parameter | None

    def __init__(
        self,
        n_features: int,
        n_outputs: int = 1,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.n_features, self.n_outputs = n_features, n_outputs
        # nn.Parameter marks a tensor as one that autograd tracks and an optimizer updates.
        self.weight = nn.Parameter(torch.zeros(n_outputs, n_features, device=device, dtype=dtype))
        self.bias = nn.Parameter(self.weight.new_zeros(n_outputs)) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[1:] != (self.n_features,):
            raise InputError(
                f"x has shape {tuple(x.shape)}, but this model takes (rows, {self.n_features}). "
                f"A single feature or a single row needs x.reshape(-1, {self.n_features})."
            )
        return nn.functional.linear(x, self.weight, self.bias)  # (n, d) -> (n, k)

    def extra_repr(self) -> str:
        return f"{self.n_features}, n_outputs={self.n_outputs}, bias={self.bias is not None}"
