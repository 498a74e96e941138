"""How wrong a prediction is. A loss acts on each error alone and knows nothing of `x`."""

from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from linreg_torch.errors import InputError


class Loss(Protocol):
    def value(self, error: Tensor) -> Tensor:
        """The cost of each error."""

    def slope(self, error: Tensor) -> Tensor:
        """d value / d error, derived by hand."""


@dataclass(frozen=True)
class MSE:
    """The squared error, with no one half. Its mean over the rows is the mean squared error."""

    def value(self, error: Tensor) -> Tensor:
        return error * error

    def slope(self, error: Tensor) -> Tensor:
        return 2 * error


LOSSES: dict[str, Loss] = {"mse": MSE()}


def error_of(prediction: Tensor, y: Tensor) -> Tensor:
    """`prediction - y`, of shape (n, k).

    Subtracting (n,) from (n, 1) would silently give (n, n), so both become columns first.
    """
    prediction, y = as_columns(prediction), as_columns(y)
    if prediction.shape != y.shape:
        raise InputError(
            f"The model predicts shape {tuple(prediction.shape)}, but y has shape "
            f"{tuple(y.shape)}. Give the model one output for each column of y."
        )
    return prediction - y


def weighted(terms: Tensor, row_weight: Tensor | None) -> Tensor:
    """Multiply each row of `terms` (n, k) by its weight (n,), if rows have weights."""
    return terms if row_weight is None else terms * row_weight.reshape(len(terms), 1)


def mean_loss(loss: Loss, error: Tensor, row_weight: Tensor | None = None) -> Tensor:
    """J, the one number that training lowers."""
    return weighted(loss.value(error), row_weight).mean()


def as_columns(values: Tensor) -> Tensor:
    return values if values.ndim == 2 else values.reshape(len(values) if values.ndim else 1, -1)
